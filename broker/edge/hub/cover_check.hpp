// Whether a hub that stands by could take an edge over with nothing lost. It gets only what origins
// have sent since they heard of the edge's subscriptions there. All earlier messages have to reach
// the edge through the hub that serves, which finds that out with a barrier.
#pragma once

#include "qos/control/barriers.hpp"

namespace plait::broker::edge {

class CoverCheck {
 public:
  /// What the serving hub knows of the core.
  struct Core {
    overlay::LinkStateDatabase& link_state;
    const routing::RemoteSummaries& summaries;
    qos::Barriers& barriers;
  };

  /// Nothing if this hub is not in touch with that one.
  static std::optional<CoverCheck> begin(const Core& core, BrokerId standby, Instant now);

  /// The names of the origins whose earlier messages may never come. Nothing while others still
  /// may.
  [[nodiscard]] std::optional<std::vector<std::string>> result(const Core& core, Instant now);
  [[nodiscard]] Instant next_deadline() const { return review_at_; }

 private:
  CoverCheck(qos::Instance standby, std::uint64_t barrier, Instant now)
      : standby_(standby), barrier_(barrier), began_(now), review_at_(now) {}

  qos::Instance standby_;
  std::uint64_t barrier_;
  Instant began_;
  Instant review_at_;
};

}  // namespace plait::broker::edge
