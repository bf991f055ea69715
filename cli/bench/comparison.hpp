// Plait beside NATS under the same load, through one server and through two. The measure is
// deliveries per CPU second of the servers, which neither the clients' speed nor the number of
// cores sets. The two take turns, so that a change in the machine's load hits both.
#pragma once

#include <string>
#include <vector>

#include "cli/bench/load.hpp"

namespace plait::cli {

/// An entry for each repeat.
struct Samples {
  std::vector<double> per_cpu_second;
  std::vector<double> per_second;
  std::vector<double> idle_mib;
};

struct Contest {
  std::size_t servers = 1;
  Samples plait;
  Samples nats;
};

struct Comparison {
  Workload workload;
  std::string nats_version;
  std::vector<Contest> contests;
};

/// Throws if either side loses, doubles or reorders a message.
Comparison compare_with_nats(Workload workload, std::size_t repeats);

}  // namespace plait::cli
