#include "records/column_numbers.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/text.hpp"
#include "records/line_reader.hpp"

namespace plait::records {
namespace {

constexpr std::string_view state_the_mark = "give --decimal point or --decimal comma";

bool is_plain(std::string_view cell, DecimalMark mark) {
  return json_number(cell, mark).has_value();
}

/// Such as "n/a" or "#DIV/0!", which says nothing of its column.
bool stands_for_no_value(std::string_view cell) {
  constexpr std::size_t longest = 4;
  return cell.starts_with('#') ||
         (cell.size() <= longest && cell.find_first_of("0123456789") == std::string_view::npos);
}

double value_of(std::string_view json) {
  double value = 0;
  std::from_chars(json.begin(), json.end(), value);
  return value;
}

}  // namespace

ColumnNumbers::ColumnNumbers(std::size_t columns, std::span<const Row> sample, char separator,
                             std::optional<DecimalMark> stated)
    : columns_(columns), separator_(separator), stated_(stated) {
  for (std::size_t at = 0; at < columns; ++at) {
    Column& column = columns_[at];
    std::vector<std::pair<std::string_view, CellNumber>> numbers;
    std::size_t texts = 0;
    bool several_units = false;
    for (const Row& row : sample) {
      const std::string_view cell = trimmed(row.cells[at]);
      CellNumber number = read_number(cell);
      if (!number.any()) {
        texts += stands_for_no_value(cell) ? 0 : 1;
        continue;
      }
      if (column.unit.empty()) column.unit = number.unit;
      several_units |= !number.unit.empty() && number.unit != column.unit;
      numbers.emplace_back(cell, std::move(number));
    }
    column.mostly_text = several_units || texts > numbers.size();
    for (const auto& [cell, number] : numbers) learn(column, cell, number);
  }
}

void ColumnNumbers::learn(Column& column, std::string_view cell, const CellNumber& number) {
  column.has_number |= !number.may_be_label;
  const std::optional<DecimalMark> mark = number.shown_mark();
  if (mark == DecimalMark::point) {
    column.point = true;
    has_points_ |= !column.mostly_text;
  } else if (mark == DecimalMark::comma) {
    column.comma = true;
    column.sure_comma = column.sure_comma || !is_plain(cell, DecimalMark::comma);
  }
}

/// Semicolons are the sign of a country that writes decimal commas. Elsewhere, beside 2.5 or
/// between commas, the cell 1,2 is more likely a list.
bool ColumnNumbers::has_decimal_commas(const Column& column) const {
  return column.sure_comma ||
         (column.comma && (separator_ == ';' || (separator_ != ',' && !has_points_)));
}

std::optional<DecimalMark> ColumnNumbers::mark_of_table(std::string_view cell) const {
  const bool has_commas = std::ranges::any_of(columns_, [&](const Column& column) {
    return !column.mostly_text && has_decimal_commas(column);
  });
  if (has_points_ != has_commas) return has_points_ ? DecimalMark::point : DecimalMark::comma;
  const bool usual =
      separator_ == ',' || (separator_ != ';' && cell.find(',') == std::string_view::npos);
  return usual && !has_commas ? std::optional(DecimalMark::point) : std::nullopt;
}

std::optional<DecimalMark> ColumnNumbers::mark_for(Column& column, std::string_view cell,
                                                   const CellNumber& number) {
  if (stated_ || number.with_point == number.with_comma)
    return stated_.value_or(DecimalMark::point);
  const bool commas = has_decimal_commas(column);
  if (const std::optional<DecimalMark> shown = number.shown_mark()) {
    if (shown == DecimalMark::comma && !commas) return std::nullopt;
    if (column.assumed && column.assumed != shown && !column.mostly_text) {
      throw protocol::InputError(
          fmt::format("{} has another decimal mark than the cells above were read with; {}",
                      protocol::quote(cell), state_the_mark));
    }
    return shown;
  }
  if (column.comma && !commas && cell.find(',') != std::string_view::npos) return std::nullopt;
  if (column.point != commas) return commas ? DecimalMark::comma : DecimalMark::point;
  if (!commas && !column.assumed) column.assumed = mark_of_table(cell);
  if (!commas && column.assumed) return column.assumed;
  if (column.mostly_text) return std::nullopt;
  throw protocol::InputError(fmt::format("{} could be a fraction or thousands; {}",
                                         protocol::quote(cell), state_the_mark));
}

ColumnNumbers::Reading ColumnNumbers::read(std::size_t at, std::string_view cell) {
  Column& column = columns_[at];
  const CellNumber number = read_number(cell);
  if (!number.any()) return {};
  learn(column, cell, number);
  const std::optional<DecimalMark> mark = mark_for(column, cell, number);
  Reading reading{mark ? number.with(*mark) : std::nullopt};
  if (column.mostly_text && !(reading.number && is_plain(cell, *mark))) return {};
  if (!reading.number)
    return {.remark = "stay text, as the decimal mark is another (see --decimal)"};
  if (number.may_be_label && !column.has_number)
    return {.remark = "stay text, as no other cell shows that they are negative numbers"};

  if (!number.unit.empty()) {
    if (column.unit.empty()) column.unit = number.unit;
    if (number.unit != column.unit) {
      throw protocol::InputError(
          fmt::format("{} has another unit than the {} above; --text keeps a column as text",
                      protocol::quote(cell), protocol::quote(column.unit)));
    }
    reading.remark = "are read as numbers, without the unit (--text keeps a column as text)";
  } else if (!stated_ && !has_points_ && mark == DecimalMark::point && number.with_comma &&
             number.with_point != number.with_comma && !is_plain(cell, *mark)) {
    reading.remark = "are read as thousands (see --decimal)";
  }
  column.sum += value_of(*reading.number);
  ++column.numbers;
  return reading;
}

bool ColumnNumbers::is_sum(std::size_t at, std::string_view cell) const {
  const Column& column = columns_[at];
  const CellNumber number = read_number(cell);
  const auto fits = [&](const std::optional<std::string>& json) {
    if (!json) return false;
    // The cells are shown rounded, and were added before that.
    const std::size_t point = json->find('.');
    const double last_digit = point == std::string::npos
                                  ? 0
                                  : std::pow(0.1, static_cast<double>(json->size() - point - 1));
    return std::abs(value_of(*json) - column.sum) <=
           last_digit * std::sqrt(static_cast<double>(column.numbers)) +
               std::abs(column.sum) * 1e-9;
  };
  return column.numbers > 1 && (fits(number.with_point) || fits(number.with_comma));
}

}  // namespace plait::records
