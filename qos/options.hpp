// The settings of the quality-of-service layer.
#pragma once

#include <optional>
#include <vector>

#include "protocol/base/limits.hpp"
#include "qos/budgets/policy.hpp"
#include "qos/load/flow_cache.hpp"

namespace plait::qos {

struct Options {
  /// For messages published at this broker.
  std::vector<Policy> policies;

  /// The most of one lane that is on its way to one broker.
  std::size_t lane_window = 8 * MiB;
  /// Kept for one destination over all lanes. Beyond it, its publishers wait.
  std::size_t destination_buffer = 64 * MiB;
  /// Messages waiting for one link. Beyond it they are dropped, and their origin sends them again.
  std::size_t link_queue = 64 * MiB;
  /// Kept in the store for one client or destination, besides its buffer.
  std::size_t spill = 1024 * MiB;
  /// Nobody waits for a consumer that has taken nothing for this long...
  Duration stuck_after = 30s;
  /// ...or fewer bytes a second than this, unless it is 0.
  std::size_t minimum_pace = 0;
  /// Of the whole broker. The shell fills it in from the machine, unless the settings have it.
  std::optional<std::size_t> memory{};

  /// What is kept of another broker's frames: the lanes, what waits in them all, and fragments.
  std::size_t inbound_lanes = 1'000'000;
  std::size_t inbound_bytes = SIZE_MAX / 4;
  std::size_t fragments = 512 * MiB;
  /// The lanes join an edge and its hub. Thin traffic is acknowledged late there, to spare packets.
  /// No durable message is dropped from them: whoever feeds them sees to their room.
  bool edge_lanes = false;
};

/// The most of one lane that is on its way between an edge and its hub.
inline constexpr std::size_t edge_lane_window = 2 * MiB;
/// The most of one lane that a hub has not acknowledged as consumed. What waits there for a slow
/// consumer takes no room in the window, so the lane's other topics go on.
inline constexpr std::size_t edge_lane_custody = 3 * edge_lane_window;

struct OffloadOptions {
  bool enabled = true;
  /// The broker is kept in reserve.
  bool standby = false;
  /// MQTT 5 clients are told to use another server.
  bool redirect_mqtt = false;
  float threshold = FlowCache::default_threshold;
  /// As HOST:PORT, where clients that are handed over reach this broker. Empty for nowhere.
  std::string address;
  std::string mqtt_address;

  bool operator==(const OffloadOptions&) const = default;
};

}  // namespace plait::qos
