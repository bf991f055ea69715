// What libFuzzer runs, and what the test suite runs on seeded mutations.
#pragma once

#include <array>
#include <vector>

#include "protocol/base/bytes.hpp"

namespace plait::testing {

struct FuzzTarget {
  std::string_view name;
  /// Returns whether the input was taken. Throws, or trips a sanitizer, on a fault.
  bool (*run)(ByteView input);
  /// Inputs that are taken.
  std::vector<Bytes> (*seeds)();
};

extern const std::array<FuzzTarget, 6> fuzz_targets;

}  // namespace plait::testing
