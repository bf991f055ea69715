// Names a lane anywhere in the overlay.
#pragma once

#include <compare>

#include "protocol/base/ids.hpp"

namespace plait::qos {

/// A lane and its side lanes (lanes/side_lanes.hpp) have ids that differ only in these bits.
inline constexpr std::uint64_t side_lane_bits = 0x3F;

inline LaneId family_of(LaneId lane) {
  return LaneId{static_cast<std::uint64_t>(lane) & ~side_lane_bits};
}

struct LaneKey {
  Incarnation origin;
  LaneId lane;

  auto operator<=>(const LaneKey&) const = default;
};

}  // namespace plait::qos
