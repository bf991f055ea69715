// Times as expressions see them. There is no type for one: any value that spells a time is one, and
// functions give times as ISO 8601 text in UTC.
#pragma once

#include <chrono>

#include "protocol/expression/datum.hpp"

namespace plait::protocol {

using Micros = std::chrono::microseconds;
using EventTime = std::chrono::sys_time<Micros>;

/// Text that spells a date, or a Unix time whose unit follows from its size. Nothing outside the
/// years 1 to 9999.
std::optional<EventTime> as_time(const Datum& datum);

/// The same, but nothing for a number too small to be plainly a time: one before March 1973.
std::optional<EventTime> as_evident_time(const Datum& datum);

/// How long after the start of 1970 windows are counted from: its first Monday if the slide is a
/// whole number of weeks.
Micros window_origin(Micros slide);
/// The start of the window that holds `time`, where one starts every `slide`.
EventTime window_floor(EventTime time, Micros slide);

/// As 2026-01-02T03:04:05.000Z, with three more digits if it needs them.
std::string format_time(EventTime time);

/// The length of a MICROSECOND, MILLISECOND, SECOND, MINUTE, HOUR, DAY or WEEK, in any letter case
/// and also in the plural.
std::optional<Micros> length_of_unit(std::string_view unit);

}  // namespace plait::protocol
