// Adds edges to a seed's overlay.
#pragma once

#include <fmt/format.h>

#include "config/role.hpp"
#include "lab/sim/simulation.hpp"

namespace plait::chaos {

inline void make_edge(lab::sim::Broker& broker) {
  config::apply_role({.edge = true}, broker.options);
  broker.options.qos.policies.clear();
}

/// One to four edges, each of which dials up to `most_hubs` of the first `core` brokers by `link`.
template <class Link>
void attach_edges(lab::sim::Simulation& sim, protocol::Random& random, std::size_t most_hubs,
                  std::size_t core, const Link& link) {
  for (std::size_t left = 1 + random.below(4); left > 0; --left) {
    lab::sim::Broker& edge = sim.add_broker(fmt::format("e{}", left));
    make_edge(edge);
    const std::size_t first = random.below(core);
    for (std::size_t hubs = std::min(core, 1 + random.below(most_hubs)); hubs > 0; --hubs)
      link(edge, sim.brokers()[(first + hubs) % core]);
  }
}

}  // namespace plait::chaos
