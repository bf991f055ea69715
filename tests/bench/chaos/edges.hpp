// Adds edges to a seed's overlay.
#pragma once

#include <fmt/format.h>

#include "config/role.hpp"
#include "lab/sim/simulation.hpp"

namespace plait::chaos {

/// One to four edges, each of which dials up to `most_hubs` brokers of the core by `link`.
template <class Link>
void add_edges(lab::sim::Simulation& sim, protocol::Random& random, std::size_t most_hubs,
               const Link& link) {
  const std::size_t core = sim.brokers().size();
  for (std::size_t left = 1 + random.below(4); left > 0; --left) {
    lab::sim::Broker& edge = sim.add_broker(fmt::format("e{}", left));
    config::apply_role({.edge = true}, edge.options);
    edge.options.qos.policies.clear();
    const std::size_t first = random.below(core);
    for (std::size_t hubs = std::min(core, 1 + random.below(most_hubs)); hubs > 0; --hubs)
      link(edge, sim.brokers()[(first + hubs) % core]);
  }
}

}  // namespace plait::chaos
