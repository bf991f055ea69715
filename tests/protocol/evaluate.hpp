// Runs an expression on a message and spells the result as SQL would write it.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include "loaded_message.hpp"
#include "protocol/expression/evaluator.hpp"
#include "protocol/expression/filter.hpp"

namespace plait::protocol {

using testing::LoadedMessage;

/// A float always has a point or an exponent, which tells it from an integer.
inline std::string spelled(const Datum& value) {
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "TRUE" : "FALSE";
  if (const auto* whole = std::get_if<Integer>(&value)) return fmt::format("{}", *whole);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{:#}", *real);
  if (const auto* text = std::get_if<std::string_view>(&value)) return fmt::format("'{}'", *text);
  return is_null(value) ? "NULL" : "opaque";
}

inline std::string value_of(std::string_view expression, LoadedMessage&& message) {
  struct Columns : Row {
    Datum column(std::uint32_t index) override { return values[index]; }
    std::vector<Datum> values;
  } row;
  const Filter filter(expression);
  for (const Field& field : filter.fields()) row.values.push_back(message.fields.read(field));
  Scratch scratch;
  return spelled(evaluate(filter.condition(), row, scratch));
}

inline std::string value_of(std::string_view expression, const Bytes& payload = "{}") {
  return value_of(expression, LoadedMessage(payload));
}

inline bool delivers(std::string_view filter, const Bytes& payload) {
  LoadedMessage message(payload);
  return Filter(filter).accepts(message.fields);
}

using Examples = std::initializer_list<std::pair<std::string, std::string>>;

/// Each example is an expression and its value.
inline void check_values(const Bytes& payload, Examples examples) {
  for (const auto& example : examples) {
    CAPTURE(example.first);
    CHECK(value_of(example.first, payload) == example.second);
  }
}

inline std::string repeated(std::string_view text, std::size_t times) {
  std::string result;
  for (std::size_t i = 0; i < times; ++i) result += text;
  return result;
}

}  // namespace plait::protocol
