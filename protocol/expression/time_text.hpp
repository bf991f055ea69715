// Dates and times as programs and people write them.
#pragma once

#include "protocol/expression/times.hpp"

namespace plait::protocol {

struct SpelledTime {
  EventTime time;
  /// Beyond the microsecond. Times that differ only there are still unequal.
  int nanos = 0;

  auto operator<=>(const SpelledTime&) const = default;
};

/// A date that starts with its year (ISO 8601 and its like) or names its month (RFC 5322, HTTP,
/// asctime, web servers' logs), with or without a time of day. Nothing for a number, or for what
/// has two readings, such as "03/05/2024" or the zone "IST".
std::optional<SpelledTime> spelled_time(std::string_view text);

}  // namespace plait::protocol
