// The messages of a trial: when each is published, and the least that each delivery could take.
#pragma once

#include "lab/sim/timeline.hpp"
#include "lab/sim/trial.hpp"

namespace plait::lab::sim {

struct Stream {
  Site from = 0;
  /// Every other site that subscribes to its topic, through this flow or another.
  std::vector<Site> to;
  /// Each falls at random within its own slot, so that none is in step with a fault or a probe.
  std::vector<Duration> times;
  /// By message, then by position in `to`.
  std::vector<std::optional<Duration>> least;
};

std::vector<Site> audience_of(const Topology& topology, const Topology::Flow& flow);
/// At least one.
std::size_t message_count(const Topology::Flow& flow, Duration duration);

/// One for each flow.
std::vector<Stream> make_streams(const Trial& trial, const Timeline& timeline);

}  // namespace plait::lab::sim
