#include "protocol/expression/number_text.hpp"

#include <array>
#include <charconv>

#include "protocol/base/characters.hpp"

namespace plait::protocol {
namespace {

constexpr std::string_view minus_sign = "\u2212";
constexpr auto group_marks =
    std::to_array<std::string_view>({",", ".", " ", "'", "\u2019", "\u00A0", "\u2009", "\u202F"});

template <class Number>
bool converts(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && end == text.end();
}

std::string_view leading_digits(std::string_view text) {
  return {text.begin(), std::ranges::find_if_not(text, is_ascii_digit)};
}

/// As C writes one.
Datum plain_number(std::string_view text) {
  if (std::int64_t small = 0; converts(text, small)) return Integer(small);
  const bool negative = text.starts_with('-');
  if (const std::string_view digits = text.substr(negative ? 1 : 0);
      digits.size() <= max_integer_digits && spells_integer(text)) {
    Integer size = 0;
    for (const char digit : digits) size = (size * 10) + (digit - '0');
    return negative ? -size : size;
  }
  if (double real = 0; converts(text, real)) return make_real(real);
  return {};
}

/// Digits in groups of three, a fraction after a comma, or both. `plain` has the sign.
Datum punctuated_number(std::string plain, std::string_view rest) {
  const std::string_view first = leading_digits(rest);
  if (first.empty()) return {};
  rest.remove_prefix(first.size());
  plain += first;

  const auto next_is_group = [&](std::string_view mark) {
    return rest.starts_with(mark) && leading_digits(rest.substr(mark.size())).size() == 3;
  };
  const auto* const found = std::ranges::find_if(group_marks, next_is_group);
  const bool grouped = found != group_marks.end() && first.size() <= 3 && first[0] != '0';
  const std::string_view mark = grouped ? *found : "";
  std::size_t groups = 0;
  for (; grouped && next_is_group(mark); ++groups) {
    plain += rest.substr(mark.size(), 3);
    rest.remove_prefix(mark.size() + 3);
  }

  if (rest.empty()) {
    // These could be a fraction, an IP address or a telephone number.
    const bool ambiguous = (mark == "," && groups == 1) || mark == "." || mark == " ";
    return ambiguous ? Datum() : plain_number(plain);
  }
  const std::string_view point = rest.substr(0, 1);
  if ((point != "." && point != ",") || point == mark || leading_digits(rest.substr(1)).empty())
    return {};
  return plain_number(plain.append(".").append(rest.substr(1)));
}

}  // namespace

bool spells_integer(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && std::ranges::all_of(text, is_ascii_digit);
}

Datum spelled_number(std::string_view text) {
  text = without_blanks(text);
  if (text.empty() || !(is_ascii_digit(text.back()) || text.back() == '.')) return {};
  if (const Datum number = plain_number(text); !is_null(number)) return number;

  const bool negative = text.starts_with('-') || text.starts_with(minus_sign);
  if (negative || text.starts_with('+')) {
    text = skip_characters(text, 1);
    if (text.starts_with('-')) return {};
    const Datum number = plain_number(negative ? "-" + std::string(text) : std::string(text));
    if (!is_null(number)) return number;
  }
  return punctuated_number(negative ? "-" : "", text);
}

}  // namespace plait::protocol
