// The time types. Nothing here reads a clock: the core is told the time with every event.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>

namespace plait {

using namespace std::chrono_literals;

using Duration = std::chrono::nanoseconds;
using Instant = std::chrono::time_point<std::chrono::steady_clock, Duration>;
using WallTime = std::chrono::sys_time<Duration>;

/// The deadline of a timer that is not set.
inline constexpr Instant never = Instant::max();

/// Timers run on `steady`. `wall` only stamps messages and registry writes, and may step.
struct Now {
  Instant steady;
  WallTime wall;
};

namespace protocol {

/// A duration as the wire's unsigned microseconds, which saturate at 71 minutes.
constexpr std::uint32_t to_micros(Duration duration) {
  return static_cast<std::uint32_t>(
      std::clamp<std::int64_t>(duration / 1us, 0, std::numeric_limits<std::uint32_t>::max()));
}

constexpr Duration from_micros(std::uint32_t micros) {
  return std::chrono::microseconds(micros);
}

/// For a number from the wire. It goes back ten years at most.
constexpr Instant micros_before(Instant time, std::uint64_t micros) {
  constexpr std::uint64_t longest = std::chrono::microseconds(24h * 3650).count();
  return time - std::chrono::microseconds(std::min(micros, longest));
}

constexpr double to_seconds(Duration duration) {
  return std::chrono::duration<double>(duration).count();
}

/// For reports.
constexpr double to_millis(Duration duration) {
  return static_cast<double>(duration / 1us) / 1000;
}

}  // namespace protocol
}  // namespace plait
