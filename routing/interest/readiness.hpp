// Decides when a starting broker knows enough of the overlay to take publishes and to confirm
// subscriptions. Before that, a message would match no summary and vanish.
//
// One neighbour that was already part of the overlay has every summary, those of unreachable
// brokers included. Failing that, the broker waits a bounded time for whoever may be about to dial
// it.
#pragma once

#include "routing/interest/summary_exchange.hpp"

namespace plait::routing {

class Readiness {
 public:
  Readiness(const overlay::Options& options, overlay::Overlay& overlay,
            const SummaryExchange& summaries);

  /// Once ready, it stays so.
  void advance(Instant now);
  [[nodiscard]] bool ready() const { return deadline_ == never; }
  /// How long a broker that meets nobody takes to be ready.
  [[nodiscard]] Duration wait() const { return wait_until_ - overlay_.self().started.steady; }
  [[nodiscard]] Instant next_deadline() const { return deadline_; }

 private:
  overlay::Overlay& overlay_;
  const SummaryExchange& summaries_;
  Instant wait_until_;
  Instant give_up_at_;
  Instant deadline_;
};

}  // namespace plait::routing
