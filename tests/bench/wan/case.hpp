// One measurement of the benchmark, and its target.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "protocol/base/time.hpp"

namespace plait::wan_bench {

/// How one case is run, on one system.
struct Run {
  /// "plait", "nats" or "srt".
  std::string system;
  Duration span{};
  std::uint64_t seed = 1;
  /// Empty for the one that was built with the benchmark.
  std::filesystem::path executable;
  /// Prints each broker's status and log at the end.
  bool verbose = false;
};

struct Finding {
  bool target_met = false;
  std::string figures;
};

struct Case {
  std::string name;
  std::string summary;
  std::function<Finding(const Run&)> run;
  /// It takes little CPU, so others may run beside it.
  bool light = true;
  std::vector<std::string> systems{"plait"};
};

/// Time enough, after the links are up, for the traffic of the start to end.
inline constexpr Duration settling_time = 1s;

/// A budgeted stream on each of several networks.
std::vector<Case> stream_cases();
/// The same beside bulk traffic at a bottleneck.
std::vector<Case> bulk_cases();
/// What links cost, and how routes hold, when little or nothing happens.
std::vector<Case> quiet_cases();
/// Messages a second.
std::vector<Case> speed_cases();

}  // namespace plait::wan_bench
