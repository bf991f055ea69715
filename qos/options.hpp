// The settings of the quality-of-service layer.
#pragma once

#include <vector>

#include "protocol/limits.hpp"
#include "qos/policy.hpp"

namespace plait::qos {

struct Options {
  /// For messages published at this broker.
  std::vector<Policy> policies;

  /// Unconsumed bytes of one lane to one broker, beyond which its publishers wait.
  std::size_t lane_window = 8 * MiB;
  /// Kept for one destination over all lanes. Beyond it the oldest are dropped, and it gets a gap.
  std::size_t destination_buffer = 64 * MiB;
  /// Messages waiting for one link. Beyond it they are dropped, and their origin sends them again.
  std::size_t link_queue = 64 * MiB;
  /// Bytes a second. A consumer that takes fewer stops slowing its publishers.
  std::size_t minimum_pace = 64 * KiB;
};

}  // namespace plait::qos
