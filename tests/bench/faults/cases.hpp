// What the benchmark measures, and the target for each routing mode. Every run has five brokers of
// its own, so no mode gains from the probing of another.
#pragma once

#include <functional>

#include "faults/testbed.hpp"
#include "lab/recorder.hpp"

namespace plait::faults {

struct Finding {
  /// From the fault on.
  lab::Punctuality punctuality;
  Duration longest_late_run{};
  /// Nothing was lost, doubled or out of order.
  bool intact = true;
  /// Nothing if the mode has no target in this case.
  std::optional<bool> target_met;
  std::string remark;
};

struct Case {
  std::string_view name;
  std::string_view summary;
  Setup setup;
  std::function<Finding(Testbed&, const Setup&)> run;
  std::vector<std::string> routings{"best", "reactive", "multipath", "adaptive"};
};

std::vector<Case> all_cases();

}  // namespace plait::faults
