// Dates and times as programs and people write them.
#pragma once

#include "protocol/base/characters.hpp"
#include "protocol/expression/times.hpp"

namespace plait::protocol {

struct SpelledTime {
  EventTime time;
  /// Beyond the microsecond. Times that differ only there are still unequal.
  int nanos = 0;

  auto operator<=>(const SpelledTime&) const = default;
};

/// Turns most other text away at a glance. A date starts with a digit, or its first word ends soon.
inline bool may_spell_time(std::string_view text) {
  return text.size() >= std::string_view("2024-3-5").size() &&
         (is_ascii_digit(text[0]) || text.substr(0, 11).find(' ') != std::string_view::npos);
}

/// A date that starts with its year (ISO 8601 and its like) or names its month (RFC 5322, HTTP,
/// asctime, web servers' logs), with or without a time of day. Nothing for a number, or for what
/// has two readings, such as "03/05/2024" or the zone "IST".
std::optional<SpelledTime> spelled_time(std::string_view text);

}  // namespace plait::protocol
