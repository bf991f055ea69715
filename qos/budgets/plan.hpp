// Chooses the paths of one lane to one destination: the routing modes.
//
// The first route is the `best` one whenever that fits the budget and has not lately been in
// trouble. A detour is kept for as long as it fits, so that jitter does not move it about.
#pragma once

#include "qos/budgets/policy.hpp"
#include "qos/terms.hpp"
#include "routing/paths/router.hpp"

namespace plait::qos {

struct Route {
  routing::Path path;
  Duration latency{};
  /// Each hop's share of the budget. Empty where no hop is watched, or the path cannot fit anyway.
  std::vector<Duration> shares;
  wire::Duty duty = wire::Duty::first;
};

struct Plan {
  Terms terms;
  /// The first is acknowledged, and the others carry copies or stripes. None if there is no way.
  std::vector<Route> routes;
  /// Hedging (Dean and Barroso, 2013): a copy goes only if the acknowledgement is this late.
  std::optional<Duration> hedge_after;
  /// If not 0, messages are cut into so many stripes, one for each route. A further route carries
  /// their parity.
  std::size_t stripes = 0;
  /// How long an acknowledgement may wait at each hop for a packet to ride with.
  Duration ack_wait{};
  /// A publisher waits for the acknowledgement, as an edge's second copy is in the core.
  bool awaited = false;
  /// For `plait route`.
  std::string_view reason;
  std::string_view copies_reason;

  [[nodiscard]] const routing::Path& path(std::size_t route) const;
};

/// `current` is the plan in use, or an empty one. A `detour` goes before the best path.
/// `usual_size` is that of the lane's frames, or 0 where they are shared with other destinations.
Plan make_plan(routing::Router& router, const Policy& policy, Terms terms, BrokerId destination,
               const Plan& current, const routing::Path& detour, std::size_t usual_size);

}  // namespace plait::qos
