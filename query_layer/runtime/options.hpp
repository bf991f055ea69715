// What a broker's settings say of its queries.
#pragma once

#include "protocol/limits.hpp"

namespace plait::query_layer {

struct RuntimeOptions {
  /// One more task than this may be out, if it is short: it should not wait behind long ones.
  std::size_t workers = 1;
  /// For the state of one query.
  std::size_t memory_limit = 256 * MiB;

  bool operator==(const RuntimeOptions&) const = default;
};

}  // namespace plait::query_layer
