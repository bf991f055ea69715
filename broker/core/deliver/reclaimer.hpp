// Keeps a broker within its memory (qos/memory.hpp) when slowing publishers is not enough. The
// largest backlogs go to the store first. Then the largest of those that nobody waits for become
// gaps, and at last the largest query fails.
#pragma once

#include "broker/core/deliver/spill.hpp"
#include "qos/lanes/outbound.hpp"

namespace plait::broker {

class Reclaimer {
 public:
  /// `fail_query` stops the query with the most state, if that has at least so many bytes.
  Reclaimer(const qos::Memory& memory, Subscriptions& subscriptions, Spill& spill,
            qos::Outbound& outbound, overlay::Overlay& overlay,
            std::function<bool(std::size_t)> fail_query)
      : memory_(memory),
        subscriptions_(subscriptions),
        spill_(spill),
        outbound_(outbound),
        overlay_(overlay),
        fail_query_(std::move(fail_query)) {}

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return memory_.tight() ? due_at_ : never; }

 private:
  /// Heaps of the sessions by their bytes in memory.
  using Ranking = std::vector<std::pair<std::size_t, PublisherId>>;

  /// Goes on with the ranking, or begins a new one if that is due.
  void rank(Instant now);
  /// Applies `reduce` to the largest, which stays in the ranking if that returns true.
  void reduce_largest(Ranking& ranking, const std::function<bool(Session&)>& reduce);
  /// Returns false if nothing is idle.
  bool evict(Instant now);

  const qos::Memory& memory_;
  Subscriptions& subscriptions_;
  Spill& spill_;
  qos::Outbound& outbound_;
  overlay::Overlay& overlay_;
  std::function<bool(std::size_t)> fail_query_;

  Ranking all_;
  Ranking idle_;
  /// The next session to rank, while a ranking is under way.
  std::optional<PublisherId> next_;
  Instant rank_at_;
  Instant due_at_;
  Instant quiet_until_;
  Instant fail_at_;
};

}  // namespace plait::broker
