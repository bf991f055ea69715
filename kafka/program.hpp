// plait-kafka, the bridge that docs/kafka.md describes. Each route has a thread, a Plait client and
// a librdkafka handle of its own, so one that has to wait delays no other.
#pragma once

#include <string_view>
#include <vector>

namespace plait::kafka {

/// The exit status is as plait's: 0 when told to stop, 1 on failure, and 2 for wrong input.
int run_program(const std::vector<std::string_view>& arguments);

}  // namespace plait::kafka
