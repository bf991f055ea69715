#include "protocol/expression/times.hpp"

#include <array>
#include <cmath>

#include <fmt/format.h>

#include "protocol/base/characters.hpp"
#include "protocol/expression/time_text.hpp"

namespace plait::protocol {
namespace {

using namespace std::chrono_literals;

constexpr EventTime earliest_time = std::chrono::sys_days(1y / 1 / 1);
constexpr EventTime latest_time = std::chrono::sys_days(10'000y / 1 / 1) - 1us;

std::optional<EventTime> if_in_range(EventTime time) {
  if (time < earliest_time || time > latest_time) return std::nullopt;
  return time;
}

/// Guesses the unit by magnitude: 10^11 is the year 5138 in seconds, and 1973 in milliseconds.
EventTime unix_time(const Datum& number) {
  if (const auto* whole = std::get_if<Integer>(&number)) {
    const Integer size = *whole < 0 ? -*whole : *whole;
    if (size > Integer(latest_time.time_since_epoch().count()) * 1000) return EventTime::max();
    if (size >= 100'000'000'000'000'000) return EventTime(Micros(*whole / 1000));
    const int scale = size < 100'000'000'000 ? 1'000'000 : size < 100'000'000'000'000 ? 1000 : 1;
    return EventTime(Micros(*whole * scale));
  }
  const double real = std::get<double>(number);
  const double size = std::abs(real);
  if (size >= 1e20) return EventTime::max();
  const double scale = size < 1e11 ? 1e6 : size < 1e14 ? 1e3 : size < 1e17 ? 1 : 1e-3;
  return EventTime(Micros(std::llround(real * scale)));
}

}  // namespace

std::optional<EventTime> as_time(const Datum& datum) {
  if (const auto* text = std::get_if<std::string_view>(&datum)) {
    const std::optional<SpelledTime> spelled = spelled_time(*text);
    return spelled ? if_in_range(spelled->time) : as_time(as_number(datum));
  }
  return is_number(datum) ? if_in_range(unix_time(datum)) : std::nullopt;
}

std::optional<EventTime> as_evident_time(const Datum& datum) {
  const std::optional<long double> number = as_exact(datum);
  return number && *number < 1e8L ? std::nullopt : as_time(datum);
}

Micros window_origin(Micros slide) {
  return slide % std::chrono::weeks(1) == 0us ? std::chrono::days(4) : 0us;
}

EventTime window_floor(EventTime time, Micros slide) {
  const Micros past = (time.time_since_epoch() - window_origin(slide)) % slide;
  return time - (past < 0us ? past + slide : past);
}

std::string format_time(EventTime time) {
  const auto day = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(time - day);
  const std::int64_t micros = clock.subseconds().count();
  const bool fine = micros % 1000 != 0;
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:0{}}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     fine ? micros : micros / 1000, fine ? 6 : 3);
}

std::optional<Micros> length_of_unit(std::string_view unit) {
  constexpr auto units = std::to_array<std::pair<std::string_view, Micros>>({{"MICROSECOND", 1us},
                                                                             {"MILLISECOND", 1ms},
                                                                             {"SECOND", 1s},
                                                                             {"MINUTE", 1min},
                                                                             {"HOUR", 1h},
                                                                             {"DAY", 24h},
                                                                             {"WEEK", 168h}});
  if (unit.ends_with('s') || unit.ends_with('S')) unit.remove_suffix(1);
  for (const auto& [name, length] : units) {
    if (equal_ignoring_case(name, unit)) return length;
  }
  return std::nullopt;
}

}  // namespace plait::protocol
