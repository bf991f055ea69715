#include <array>
#include <cmath>

#include "protocol/base/characters.hpp"
#include "protocol/expression/functions.hpp"
#include "protocol/expression/times.hpp"

namespace plait::protocol {
namespace {

using std::chrono::year_month_day;

std::chrono::sys_days day_of(EventTime time) {
  return std::chrono::floor<std::chrono::days>(time);
}

/// Reads the first argument as a time, and gives the integer that `Part` extracts from it.
template <auto Part>
Datum part_of_time(Function::Arguments arguments, Scratch&) {
  const auto time = as_time(arguments[0]);
  return time ? Datum(Integer(Part(*time))) : Datum();
}

template <class Unit>
constexpr auto unix_count = part_of_time<[](EventTime time) {
  return std::chrono::floor<Unit>(time).time_since_epoch().count();
}>;

template <class Unit, int Cycle>
constexpr auto clock_part =
    part_of_time<[](EventTime time) { return (time - day_of(time)) / Unit(1) % Cycle; }>;

Datum to_timestamp(Function::Arguments arguments, Scratch& scratch) {
  const auto time = as_time(arguments[0]);
  return time ? scratch.keep(format_time(*time)) : Datum();
}

/// Text that spells a date is left as it is, and so is what is no time.
Datum date_of_unix_time(Function::Arguments arguments, Scratch& scratch) {
  const auto time = as_exact(arguments[0]) ? as_evident_time(arguments[0]) : std::nullopt;
  return time ? scratch.keep(format_time(*time)) : arguments[0];
}

Datum start_of_window(Function::Arguments arguments, Scratch& scratch) {
  const auto time = as_time(arguments[0]);
  const auto micros = as_exact(arguments[1]);
  if (!time || !micros || *micros < 1 || *micros > 1e17L) return {};
  return scratch.keep(format_time(window_floor(*time, Micros(std::llround(*micros)))));
}

Datum add_micros(Function::Arguments arguments, Scratch& scratch) {
  const auto time = as_time(arguments[0]);
  const auto micros = as_exact(arguments[1]);
  if (!time || !micros || std::abs(*micros) > 1e17L) return {};
  return scratch.keep(format_time(*time + Micros(std::llround(*micros))));
}

/// Whole units from the first time to the second.
Datum units_between(Function::Arguments arguments, Scratch&) {
  const auto unit = is_text(arguments[0]) ? length_of_unit(std::get<std::string_view>(arguments[0]))
                                          : std::nullopt;
  const auto from = as_time(arguments[1]);
  const auto to = as_time(arguments[2]);
  return unit && from && to ? Datum(Integer((*to - *from) / *unit)) : Datum();
}

Datum truncate_time(Function::Arguments arguments, Scratch& scratch) {
  const auto time = as_time(arguments[1]);
  if (!time || !is_text(arguments[0])) return {};
  const auto unit = std::get<std::string_view>(arguments[0]);
  if (const bool year = equal_ignoring_case(unit, "YEAR");
      year || equal_ignoring_case(unit, "MONTH")) {
    const year_month_day date(day_of(*time));
    return scratch.keep(format_time(
        std::chrono::sys_days(date.year() / (year ? std::chrono::January : date.month()) / 1)));
  }
  const auto length = length_of_unit(unit);
  if (!length) return {};
  constexpr std::chrono::sys_days first_monday(std::chrono::year(1) / 1 / 1);
  return scratch.keep(format_time(*time - (*time - first_monday) % *length));
}

constexpr auto time_function_table = std::to_array<Function>({
    {now_call, 1, 1, to_timestamp},
    {dated_call, 1, 1, date_of_unix_time},
    {"WINDOW_FLOOR", 2, 2, start_of_window},
    {"TO_TIMESTAMP", 1, 1, to_timestamp},
    {"ADD_MICROS", 2, 2, add_micros},
    {"TIMESTAMPDIFF", 3, 3, units_between},
    {"DATE_TRUNC", 2, 2, truncate_time},
    {"UNIX_SECONDS", 1, 1, unix_count<std::chrono::seconds>},
    {"UNIX_MILLIS", 1, 1, unix_count<std::chrono::milliseconds>},
    {"UNIX_MICROS", 1, 1, unix_count<Micros>},
    {"YEAR", 1, 1, part_of_time<[](EventTime time) {
       return static_cast<int>(year_month_day(day_of(time)).year());
     }>},
    {"MONTH", 1, 1, part_of_time<[](EventTime time) {
       return static_cast<unsigned>(year_month_day(day_of(time)).month());
     }>},
    {"DAY", 1, 1, part_of_time<[](EventTime time) {
       return static_cast<unsigned>(year_month_day(day_of(time)).day());
     }>},
    {"DAYOFWEEK", 1, 1, part_of_time<[](EventTime time) {
       return std::chrono::weekday(day_of(time)).c_encoding() + 1;
     }>},
    {"HOUR", 1, 1, clock_part<std::chrono::hours, 24>},
    {"MINUTE", 1, 1, clock_part<std::chrono::minutes, 60>},
    {"SECOND", 1, 1, clock_part<std::chrono::seconds, 60>},
});

}  // namespace

std::span<const Function> time_functions() {
  return time_function_table;
}

}  // namespace plait::protocol
