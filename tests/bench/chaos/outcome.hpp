// What one run found.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace plait::chaos {

struct Seed {
  std::uint64_t number;
  /// The overlay has edges, with clients.
  bool edges = false;
  bool verbose = false;
};

struct Outcome {
  /// One line each.
  std::vector<std::string> violations;
  /// How many of them, from the first on, are each of a different kind.
  std::size_t kinds = 1;
  /// What happened how often: the evidence that the faults bit.
  std::map<std::string, std::uint64_t> totals;
  std::uint64_t digest = 0;
};

/// A random overlay under random load and faults, which then heals.
Outcome run_seed(const Seed& seed);

/// Queries on a random overlay, once undisturbed and once under faults.
Outcome run_query_seed(const Seed& seed);

/// Brokers with stores, and MQTT and SDK clients, under faults of processes, disks and clocks.
Outcome run_kept_seed(const Seed& seed);

/// Heavy flows to slow, paused and dead consumers, and light ones beside them.
Outcome run_flow_seed(const Seed& seed);

/// A work queue with bad jobs, under deaths of members and brokers, and partitions.
Outcome run_queue_seed(const Seed& seed);

/// That many edges on 20 hubs exchange messages, come and go, and rejoin a hub.
Outcome run_edge_scale(std::size_t size, std::uint64_t seed);

/// That many brokers with about eight links each start, exchange messages and survive a crash.
Outcome run_scale(std::size_t size, std::uint64_t seed);

}  // namespace plait::chaos
