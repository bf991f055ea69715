// What a frame with a budget asks of the link that it is about to cross.
#pragma once

#include <wire_generated.h>

#include "protocol/base/time.hpp"

namespace plait::overlay {

struct Urgency {
  /// How much later than its path's latency it may arrive. Zero if the path is too slow anyway.
  Duration slack{};
  wire::Duty duty = wire::Duty::copy;

  /// A copy only races its original, and what is late anyway gains nothing from repair ahead.
  [[nodiscard]] bool wants_repair() const { return duty != wire::Duty::copy && slack > 0s; }

  /// How long its acknowledgement may wait for others.
  [[nodiscard]] Duration answer_within() const {
    constexpr Duration longest = 25ms;
    return wants_repair() ? std::clamp<Duration>(slack / 3, 2ms, longest) : longest;
  }

  /// What serves both.
  [[nodiscard]] Urgency with(const Urgency& other) const {
    if (wants_repair() != other.wants_repair()) return wants_repair() ? *this : other;
    return {std::min(slack, other.slack), std::min(duty, other.duty)};
  }
};

}  // namespace plait::overlay
