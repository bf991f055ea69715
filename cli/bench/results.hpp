// A benchmark's results, for people and as one line of JSON.
#pragma once

#include "cli/bench/comparison.hpp"

namespace plait::cli {

std::string load_text(const Workload& workload, const LoadResult& result);
std::string load_json(const Workload& workload, const LoadResult& result);

std::string comparison_text(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison);

}  // namespace plait::cli
