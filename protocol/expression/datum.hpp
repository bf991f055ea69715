// The values that expressions compute with, and the rules by which they convert and compare.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "protocol/value.hpp"

namespace plait::protocol {

/// Has at most max_integer_digits.
__extension__ using Integer = __int128;
inline constexpr std::size_t max_integer_digits = 38;

/// A JSON object or array, or a NaN: not NULL, but unlike every value.
struct Opaque {
  /// Borrowed, and empty unless a query has read it.
  std::string_view json{};
};

/// Text is borrowed, and valid UTF-8.
using Datum = std::variant<Null, bool, Integer, double, std::string_view, Opaque>;
/// A datum that owns its text.
using Constant = std::variant<Null, bool, Integer, double, std::string, Opaque>;

Datum borrow(const Constant& constant);
Constant own(const Datum& datum);
Datum from_attribute(const Value& value);

inline bool is_null(const Datum& datum) {
  return std::holds_alternative<Null>(datum);
}
inline bool is_text(const Datum& datum) {
  return std::holds_alternative<std::string_view>(datum);
}
inline bool is_number(const Datum& datum) {
  return std::holds_alternative<Integer>(datum) || std::holds_alternative<double>(datum);
}

/// An integer if it has few enough digits, else the nearest float.
Datum make_integer(Integer value);
/// NULL unless finite.
Datum make_real(double value);
inline Datum make_truth(std::optional<bool> truth) {
  return truth ? Datum(*truth) : Datum();
}

/// A number, or the number that text spells in decimal, else NULL.
Datum as_number(const Datum& datum);
/// The same as a long double, which holds every float and every integer of 64 bits.
std::optional<long double> as_exact(const Datum& datum);
/// As as_number, but a boolean is 1 or 0. For arithmetic and sums.
Datum as_quantity(const Datum& datum);
/// A boolean, or text that spells one in any letter case.
std::optional<bool> as_truth(const Datum& datum);

/// Unordered where SQL says NULL. Text against text goes by time if both spell a date, and
/// otherwise by code points.
std::partial_ordering compare(const Datum& a, const Datum& b);

}  // namespace plait::protocol
