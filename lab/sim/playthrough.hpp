// One run of a trial: a broker at each site, a publisher for each flow, a subscriber for each of
// its sites, and the scenario's faults. It judges by what the subscribers got.
#pragma once

#include "lab/sim/workload.hpp"

namespace plait::lab::sim {

Outcome play_through(const Trial& trial, const Timeline& timeline, std::span<const Stream> streams,
                     Mode mode);

}  // namespace plait::lab::sim
