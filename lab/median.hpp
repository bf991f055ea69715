// The figure that a benchmark reports of its repeats.
#pragma once

#include <algorithm>
#include <vector>

namespace plait::lab {

/// There is at least one value.
inline double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace plait::lab
