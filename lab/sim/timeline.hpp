// The true state of every link and site at every moment of a scenario. The simulated network
// follows it and the oracle reads it; no broker sees it.
#pragma once

#include <vector>

#include "lab/scenario.hpp"
#include "lab/sim/channel.hpp"

namespace plait::lab::sim {

/// A position in Topology::sites.
using Site = std::size_t;

Site site_of(const Topology& topology, std::string_view name);

struct Timeline {
  /// Lasts until the next one starts.
  struct Phase {
    Duration start{};
    Shape shape;
    /// It has failed, or loses every packet.
    bool silent = false;
    /// The broker at one end or the other is dead.
    bool orphaned = false;
  };

  /// One direction of one link. Its first phase is the topology's, from before the scenario.
  struct Track {
    Site from = 0;
    Site to = 0;
    std::vector<Phase> phases;
  };

  Timeline(const Topology& topology, const Scenario& scenario);

  std::size_t sites;
  /// By site.
  std::vector<config::Role> roles;
  /// Each link's forward direction, then its backward one.
  std::vector<Track> tracks;
};

}  // namespace plait::lab::sim
