// Draws ranks from 0 by Zipf's law, with an exponent of 1.
#pragma once

#include <algorithm>
#include <vector>

#include "protocol/base/random.hpp"

namespace plait::experiments {

class Zipf {
 public:
  explicit Zipf(std::size_t size) : sums_(size) {
    double sum = 0;
    for (std::size_t rank = 0; rank < size; ++rank)
      sums_[rank] = sum += 1 / static_cast<double>(rank + 1);
  }

  std::size_t draw(protocol::Random& random) const {
    return static_cast<std::size_t>(
        std::ranges::lower_bound(sums_, random.fraction() * sums_.back()) - sums_.begin());
  }

 private:
  std::vector<double> sums_;
};

}  // namespace plait::experiments
