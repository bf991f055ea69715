// The coordinator tree. Nobody holds all of it: a coordinator is told the sites below it and splits
// them by its own map, so brokers need not agree on latencies.
#pragma once

#include "query_layer/placement/atlas.hpp"

namespace plait::query_layer::placement {

/// The most processors, or clusters of them, directly below a coordinator.
inline constexpr std::size_t fan_out = 16;

struct Branches {
  /// Each child is one site that speaks for itself, not a cluster with a coordinator.
  bool bottom = true;
  std::vector<Sites> children;
};

/// A site that hosts nothing goes with its nearest processor.
Branches split(const Atlas& atlas, const Sites& members);

/// The processor with the least id, or the first site if there is none.
Site coordinator_of(const Atlas& atlas, const Sites& members);

/// From the nearest to the root. One broker may be there for several levels.
Sites coordinators_above(const Atlas& atlas, Site site);

}  // namespace plait::query_layer::placement
