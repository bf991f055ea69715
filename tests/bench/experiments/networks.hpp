// The networks that experiments run on, each as a trial that has yet to get its flows.
#pragma once

#include "experiment.hpp"

namespace plait::experiments {

/// A full mesh of sites named 0, 1, 2 and so on.
lab::Topology mesh(std::size_t sites, Duration delay);

/// Replays a from,to,rtt_ms,t table among the first 20 sites that it names, holding each time slice
/// for `period`. A direction without a row keeps its delay. If the options name no file that is
/// there, it says that this part is skipped and gives none.
std::optional<lab::sim::Trial> replay(const Options& options, Duration period,
                                      std::size_t default_slices);

/// Each site publishes a topic of its own to all the others.
void add_flows_between_all(lab::Topology& topology, double rate);

}  // namespace plait::experiments
