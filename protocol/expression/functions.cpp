#include "protocol/expression/functions.hpp"

#include <array>
#include <bit>

#include <fmt/format.h>

#include "protocol/base/characters.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/expression/number_text.hpp"
#include "protocol/expression/time_text.hpp"

namespace plait::protocol {
namespace {

Datum logical_not(Function::Arguments arguments, Scratch&) {
  const auto truth = as_truth(arguments[0]);
  return truth ? Datum(!*truth) : Datum();
}

Datum test_null(Function::Arguments arguments, Scratch&) {
  return is_null(arguments[0]);
}

template <bool Wanted>
Datum test_truth(Function::Arguments arguments, Scratch&) {
  return as_truth(arguments[0]) == Wanted;
}

Datum cast_to_boolean(Function::Arguments arguments, Scratch&) {
  if (const auto number = as_exact(arguments[0])) return *number != 0;
  return make_truth(as_truth(arguments[0]));
}

Datum coalesce(Function::Arguments arguments, Scratch&) {
  const auto found = std::ranges::find_if_not(arguments, is_null);
  return found == arguments.end() ? Datum() : *found;
}

Datum null_if(Function::Arguments arguments, Scratch&) {
  return std::is_eq(compare(arguments[0], arguments[1])) ? Datum() : arguments[0];
}

template <bool Greatest>
Datum extreme(Function::Arguments arguments, Scratch&) {
  Datum best = arguments[0];
  for (const Datum& next : arguments) {
    const std::partial_ordering order = compare(next, best);
    if (order == std::partial_ordering::unordered) return {};
    if (Greatest ? std::is_gt(order) : std::is_lt(order)) best = next;
  }
  return best;
}

std::uint64_t hash_of(const Datum& value) {
  if (const std::optional<long double> number = as_exact(value))
    return std::bit_cast<std::uint64_t>(static_cast<double>(*number) + 0.0);
  if (const std::optional<bool> truth = as_truth(value)) return *truth ? 1 : 2;
  return is_text(value) ? stable_hash(std::get<std::string_view>(value)) : 0;
}

Datum partition(Function::Arguments arguments, Scratch&) {
  return Integer(partition_of(arguments));
}

Datum key_for_join(Function::Arguments arguments, Scratch& scratch) {
  return join_key(arguments[0], scratch);
}

constexpr auto general_functions = std::to_array<Function>({
    {"(not)", 1, 1, logical_not},
    {"(is null)", 1, 1, test_null},
    {"(is true)", 1, 1, test_truth<true>},
    {"(is false)", 1, 1, test_truth<false>},
    {"(boolean)", 1, 1, cast_to_boolean},
    {"COALESCE", 1, Function::unlimited, coalesce},
    {"IFNULL", 2, 2, coalesce},
    {"NULLIF", 2, 2, null_if},
    {"LEAST", 1, Function::unlimited, extreme<false>},
    {"GREATEST", 1, Function::unlimited, extreme<true>},
    {"JOIN_KEY", 1, 1, key_for_join},
    {"PARTITION_OF", 1, Function::unlimited, partition},
});

std::array<std::span<const Function>, 4> function_tables() {
  return {general_functions, text_functions(), number_functions(), time_functions()};
}

}  // namespace

Datum join_key(const Datum& value, Scratch& scratch) {
  const Datum number = as_number(value);
  if (const auto* whole = std::get_if<Integer>(&number)) {
    // Beyond 64 bits a key tells a float from the integer that it equals.
    if (*whole >= INT64_MIN && *whole <= UINT64_MAX) return number;
    const Datum real = static_cast<double>(*whole);
    return std::is_eq(compare(real, number)) ? real : number;
  }
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr || spells_integer(*text)) return value;
  if (!is_null(number)) return number;
  if (const std::optional<bool> truth = as_truth(value)) return *truth;
  const std::optional<SpelledTime> time = spelled_time(*text);
  if (!time) return value;
  return scratch.keep(format_time(time->time) +
                      (time->nanos == 0 ? "" : fmt::format(" and {} ns", time->nanos)));
}

std::uint8_t partition_of(Function::Arguments key) {
  std::uint64_t hash = 0;
  for (const Datum& value : key) {
    hash ^= hash_of(value);
    hash = (hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15;
    hash = (hash ^ (hash >> 29U)) * 0xbf58476d1ce4e5b9;
  }
  return (hash >> 32U) % partitions;
}

Datum Scratch::keep(std::string text) {
  if (text.empty()) return std::string_view("");
  if (!has_room(text.size())) return {};
  size_ += text.size();
  return std::string_view(texts_.emplace_front(std::move(text)));
}

void Scratch::release(std::size_t mark) {
  for (; size_ > mark; texts_.pop_front()) size_ -= texts_.front().size();
}

const Function* find_function(std::string_view name) {
  for (const auto table : function_tables()) {
    for (const Function& function : table) {
      if (equal_ignoring_case(function.name, name)) return &function;
    }
  }
  return nullptr;
}

std::vector<std::string_view> function_names() {
  std::vector<std::string_view> names;
  for (const auto table : function_tables()) {
    for (const Function& function : table) {
      if (!function.name.starts_with('(')) names.push_back(function.name);
    }
  }
  return names;
}

}  // namespace plait::protocol
