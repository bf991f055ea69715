// The publishers and subscribers of one run, on one thread. Every subscriber checks that it gets
// every message of every publisher once and in order.
#pragma once

#include "servers.hpp"

namespace plait::peers {

struct Sample {
  std::uint64_t deliveries = 0;
  Duration elapsed{};
  Duration cpu{};
  Duration main_thread{};
  std::size_t resident = 0;
  /// From the time at which each message was due, for a workload with a rate.
  Duration median_latency{};
};

/// Publishes for that long, and waits for the rest. Throws if anything is lost.
Sample take_sample(Side side, const Workload& workload, Duration span);

}  // namespace plait::peers
