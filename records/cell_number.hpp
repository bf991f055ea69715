// What number one cell of a table can be. It is one only if JSON can hold its very digits and a
// reader gets them back: 007, +49, 12E3 and a 20-digit account number are text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace plait::records {

enum class DecimalMark : std::uint8_t { point, comma };

/// The cell spelled as a JSON number, if it has nothing but digits, a '-', that mark and an
/// exponent.
std::optional<std::string> json_number(std::string_view cell, DecimalMark mark);

/// The readings of a cell that may also have grouped digits, any minus sign, and a unit.
struct CellNumber {
  /// As a JSON number, under each decimal mark. 1,234 has both, and they differ.
  std::optional<std::string> with_point{};
  std::optional<std::string> with_comma{};
  /// A currency sign before or after it, or a unit after it.
  std::string unit{};
  /// A whole number that is negative as accountants write it, (5) or 5-, but may be a label.
  bool may_be_label = false;

  [[nodiscard]] bool any() const { return with_point || with_comma; }
  [[nodiscard]] const std::optional<std::string>& with(DecimalMark mark) const {
    return mark == DecimalMark::point ? with_point : with_comma;
  }
  /// The mark, if it is a number with only that one.
  [[nodiscard]] std::optional<DecimalMark> shown_mark() const {
    if (with_point.has_value() == with_comma.has_value()) return std::nullopt;
    return with_point ? DecimalMark::point : DecimalMark::comma;
  }
};

CellNumber read_number(std::string_view cell);

/// A currency sign, or the symbol of a common unit of measurement.
bool is_unit(std::string_view text);

}  // namespace plait::records
