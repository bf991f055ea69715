// The memory and file descriptors of the spared brokers, at the quiet points between faults.
#pragma once

#include "sites.hpp"

namespace plait::soak {

class Levels {
 public:
  /// A shorter run is all warm-up, and gets no verdict on memory.
  static constexpr Duration shortest_for_memory = 10min;

  explicit Levels(Sites& sites) : sites_(sites) {}

  /// Returns the levels in words.
  std::string sample();
  /// Prints the early and the late levels. Growth beyond the tolerance is a breach.
  void judge(bool with_memory) const;

 private:
  struct Series {
    std::vector<double> mebibytes;
    std::vector<double> descriptors;
  };

  Sites& sites_;
  std::map<std::string_view, Series> series_;
};

}  // namespace plait::soak
