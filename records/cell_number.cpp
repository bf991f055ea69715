#include "records/cell_number.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <span>
#include <vector>

namespace plait::records {
namespace {

using Spellings = std::span<const std::string_view>;

/// The hyphen, the minus of typesetters, and the dashes and wide forms that stand in for it.
constexpr auto minus_signs = std::to_array<std::string_view>(
    {"-", "\u2212", "\u2010", "\u2011", "\u2012", "\u2013", "\uFE63"});
constexpr auto blanks = std::to_array<std::string_view>({" ", "\u00A0", "\u202F", "\u2009"});
constexpr auto apostrophes = std::to_array<std::string_view>({"'", "\u2019"});
constexpr auto currencies = std::to_array<std::string_view>(
    {"$", "€", "£", "¥", "₹", "₩", "₽", "₺", "R$", "US$", "CHF", "EUR", "USD", "GBP", "zł", "kr"});
/// Single letters are left out, as 12A is more often a seat and 5m may be minutes or millions.
constexpr auto measures = std::to_array<std::string_view>(
    {"%",   "°",   "°C",   "°F",  "℃",   "mm", "cm", "km",  "ft",  "mi",  "m²",
     "m³",  "mg",  "kg",   "lb",  "lbs", "oz", "ml", "mL",  "ns",  "µs",  "ms",
     "sec", "min", "km/h", "m/s", "mph", "kt", "Hz", "kHz", "MHz", "rpm", "Pa",
     "hPa", "kPa", "bar",  "psi", "mV",  "kV", "mA", "kW",  "MW",  "Wh",  "kWh",
     "MWh", "dB",  "dBm",  "ppm", "kB",  "KB", "MB", "GB",  "pcs"});
/// These count when a space sets them apart.
constexpr std::string_view one_letter_measures = "mgtlLshAVWKN";

bool take_one_of(std::string_view& text, std::string_view characters) {
  if (text.empty() || characters.find(text.front()) == std::string_view::npos) return false;
  text.remove_prefix(1);
  return true;
}

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_digit(char each) {
  return each >= '0' && each <= '9';
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

template <class Number>
bool fits_in(std::string_view text) {
  Number number{};
  return std::from_chars(text.begin(), text.end(), number).ec == std::errc{};
}

std::size_t significant_digits(std::string_view whole, std::string_view fraction) {
  const std::string digits = std::string(whole).append(fraction);
  const std::size_t first = digits.find_first_not_of('0');
  return first == std::string::npos ? 0 : digits.find_last_not_of('0') + 1 - first;
}

/// Takes the first of them that the text starts with, and gives it.
std::string_view take_any(std::string_view& text, Spellings spellings) {
  for (const std::string_view each : spellings) {
    if (text.starts_with(each.front()) && take(text, each)) return each;
  }
  return {};
}

/// With ASCII for the full-width digits and signs of East Asian keyboards, U+FF01 to U+FF1F.
std::string narrowed(std::string_view text) {
  std::string narrow;
  while (!text.empty()) {
    const bool wide = text.size() > 2 && text.starts_with("\xEF\xBC") &&
                      static_cast<unsigned char>(text[2]) < 0xA0;
    narrow += wide ? static_cast<char>(static_cast<unsigned char>(text[2]) - 0x60) : text.front();
    text.remove_prefix(wide ? 3 : 1);
  }
  return narrow;
}

/// Threes, or India's twos before a last three.
bool is_grouping(const std::vector<std::string_view>& groups, bool commas) {
  const std::span<const std::string_view> middle = std::span(groups).subspan(1, groups.size() - 2);
  const auto are = [&](std::size_t size) {
    return groups.front().size() <= size &&
           std::ranges::all_of(middle, [=](std::string_view each) { return each.size() == size; });
  };
  return !groups.front().starts_with('0') && groups.back().size() == 3 &&
         (are(3) || (commas && are(2)));
}

bool is_ip_address(const std::vector<std::string_view>& groups) {
  return groups.size() == 4 && std::ranges::all_of(groups, [](std::string_view each) {
           return each.size() < 3 || each <= "255";
         });
}

std::optional<std::string> ungrouped(std::string_view text, bool negative, DecimalMark mark) {
  std::vector<std::string_view> groups{take_digits(text)};
  const std::string_view other_mark = mark == DecimalMark::point ? "," : ".";
  std::string_view ahead = text;
  std::string_view separator = text.starts_with(other_mark) ? other_mark : take_any(ahead, blanks);
  if (separator.empty()) separator = take_any(ahead, apostrophes);
  while (!separator.empty() && take(text, separator)) groups.push_back(take_digits(text));
  if (groups.size() > 1 && (!is_grouping(groups, separator == ",") ||
                            (separator == "." && text.empty() && is_ip_address(groups))))
    return std::nullopt;
  std::string plain = negative ? "-" : "";
  for (const std::string_view group : groups) plain += group;
  while (!text.empty()) {
    // An exponent has the same minus as the number.
    if (!take_any(text, minus_signs).empty()) {
      plain += '-';
    } else {
      plain += text.front();
      text.remove_prefix(1);
    }
  }
  return json_number(plain, mark);
}

/// The quick way for most cells: digits, perhaps with a '-' before them and one mark among them.
std::optional<CellNumber> usual_number(std::string_view cell) {
  std::string_view rest = cell;
  take(rest, "-");
  const std::string_view whole = take_digits(rest);
  if (rest.empty()) {
    const std::optional<std::string> number = json_number(cell, DecimalMark::point);
    return CellNumber{number, number};
  }
  const bool point = rest.front() == '.';
  if (whole.empty() || !take_one_of(rest, ".,")) return std::nullopt;
  const std::string_view fraction = take_digits(rest);
  if (!rest.empty()) return std::nullopt;
  CellNumber number{json_number(cell, point ? DecimalMark::point : DecimalMark::comma)};
  if (whole.size() <= 3 && whole.front() != '0' && fraction.size() == 3)
    number.with_comma = std::string(cell).erase(cell.size() - 4, 1);
  if (!point) std::swap(number.with_point, number.with_comma);
  return number;
}

}  // namespace

std::optional<std::string> json_number(std::string_view cell, DecimalMark mark) {
  std::string_view rest = cell;
  take_one_of(rest, "-");
  const std::string_view whole = take_digits(rest);
  if (whole.empty() || (whole.size() > 1 && whole.front() == '0')) return std::nullopt;
  if (rest.empty()) {
    return fits_in<std::int64_t>(cell) ? std::optional<std::string>(cell) : std::nullopt;
  }

  std::string_view fraction;
  if (take_one_of(rest, mark == DecimalMark::point ? "." : ",")) {
    fraction = take_digits(rest);
    if (fraction.empty()) return std::nullopt;
  }
  if (take_one_of(rest, "eE")) {
    const bool has_sign = take_one_of(rest, "+-");
    if (take_digits(rest).empty() || (!has_sign && fraction.empty())) return std::nullopt;
  }
  if (!rest.empty() ||
      significant_digits(whole, fraction) > std::numeric_limits<double>::max_digits10) {
    return std::nullopt;
  }
  std::string number(cell);
  std::ranges::replace(number, ',', '.');
  if (!fits_in<double>(number)) return std::nullopt;
  return number;
}

CellNumber read_number(std::string_view cell) {
  constexpr std::size_t longest = 128;
  if (cell.size() > longest || cell.find(':') != std::string_view::npos) return {};
  if (std::optional<CellNumber> usual = usual_number(cell)) return std::move(*usual);
  const std::string narrow = narrowed(cell);
  std::string_view rest = narrow;
  CellNumber number;

  bool accountants = rest.ends_with(')') && take(rest, "(");
  if (accountants) rest.remove_suffix(1);
  bool negative = accountants || !take_any(rest, minus_signs).empty();
  number.unit = take_any(rest, currencies);
  if (!number.unit.empty()) {
    take_any(rest, blanks);
    negative = negative || !take_any(rest, minus_signs).empty();
  }
  const std::size_t last_digit = rest.find_last_of("0123456789");
  if (last_digit == std::string_view::npos || !is_digit(rest.front())) return {};
  const std::string_view digits = rest.substr(0, last_digit + 1);
  rest.remove_prefix(digits.size());
  if (!negative && !take_any(rest, minus_signs).empty()) negative = accountants = true;
  if (!rest.empty()) {
    const bool apart = !take_any(rest, blanks).empty();
    if (!number.unit.empty() || !is_unit(rest)) return {};
    if (!apart && rest.size() == 1 && one_letter_measures.find(rest) != std::string_view::npos)
      return {};
    number.unit = rest;
  }

  number.with_point = ungrouped(digits, negative, DecimalMark::point);
  number.with_comma = ungrouped(digits, negative, DecimalMark::comma);
  number.may_be_label = accountants && number.unit.empty() &&
                        digits.find_first_not_of("0123456789") == std::string_view::npos;
  return number;
}

bool is_unit(std::string_view text) {
  return std::ranges::count(currencies, text) > 0 || std::ranges::count(measures, text) > 0 ||
         (text.size() == 1 && one_letter_measures.find(text) != std::string_view::npos);
}

}  // namespace plait::records
