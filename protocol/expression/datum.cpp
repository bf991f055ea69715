#include "protocol/expression/datum.hpp"

#include <cmath>
#include <limits>

#include "protocol/base/characters.hpp"
#include "protocol/expression/number_text.hpp"
#include "protocol/expression/time_text.hpp"

namespace plait::protocol {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "64-bit integers must stay exact");

constexpr Integer integer_limit = [] {
  Integer limit = 1;
  for (std::size_t digit = 0; digit < max_integer_digits; ++digit) limit *= 10;
  return limit;
}();

std::partial_ordering compare_texts(std::string_view a, std::string_view b) {
  if (!may_spell_time(a) || !may_spell_time(b)) return a <=> b;
  if (const std::optional<SpelledTime> second = spelled_time(b)) {
    if (const std::optional<SpelledTime> first = spelled_time(a)) return *first <=> *second;
  }
  return a <=> b;
}

std::partial_ordering compare_numbers(const Datum& a, const Datum& b) {
  const std::optional<long double> x = as_exact(a);
  const std::optional<long double> y = as_exact(b);
  if (!x || !y) return std::partial_ordering::unordered;
  if (*x != *y || std::abs(*x) < 0x1p64L || std::abs(*x) >= 0x1p127L) return *x <=> *y;
  // At this size an integer has been rounded, and a float is whole.
  const auto whole = [](const Datum& number) {
    const auto* real = std::get_if<double>(&number);
    return real != nullptr ? static_cast<Integer>(*real) : std::get<Integer>(number);
  };
  return whole(as_number(a)) <=> whole(as_number(b));
}

template <class To, class FromText, class ToText, class From>
To convert_text(const From& from) {
  return std::visit(
      []<class T>(const T& value) -> To {
        if constexpr (std::is_same_v<T, FromText>) {
          return ToText(value);
        } else {
          return value;
        }
      },
      from);
}

}  // namespace

Datum borrow(const Constant& constant) {
  return convert_text<Datum, std::string, std::string_view>(constant);
}

Constant own(const Datum& datum) {
  return convert_text<Constant, std::string_view, std::string>(datum);
}

Datum from_attribute(const Value& value) {
  if (const auto* real = std::get_if<double>(&value); real != nullptr && std::isnan(*real)) {
    return Opaque{};
  }
  return std::visit([](auto alternative) -> Datum { return alternative; }, value);
}

Datum make_integer(Integer value) {
  if (value > -integer_limit && value < integer_limit) return value;
  return static_cast<double>(value);
}

Datum make_real(double value) {
  return std::isfinite(value) ? Datum(value) : Datum();
}

Datum as_number(const Datum& datum) {
  if (const auto* text = std::get_if<std::string_view>(&datum)) return spelled_number(*text);
  return is_number(datum) ? datum : Datum();
}

std::optional<long double> as_exact(const Datum& datum) {
  if (is_text(datum)) return as_exact(as_number(datum));
  if (const auto* real = std::get_if<double>(&datum)) return *real;
  const auto* integer = std::get_if<Integer>(&datum);
  if (integer == nullptr) return std::nullopt;
  // Converting all 128 bits is a library call.
  if (const auto narrow = static_cast<std::int64_t>(*integer); narrow == *integer) return narrow;
  return static_cast<long double>(*integer);
}

Datum as_quantity(const Datum& datum) {
  if (const Datum number = as_number(datum); !is_null(number)) return number;
  const std::optional<bool> truth = as_truth(datum);
  return truth ? Datum(Integer(*truth ? 1 : 0)) : Datum();
}

std::optional<bool> as_truth(const Datum& datum) {
  if (const auto* truth = std::get_if<bool>(&datum)) return *truth;
  if (const auto* text = std::get_if<std::string_view>(&datum)) {
    if (equal_ignoring_case(*text, "true")) return true;
    if (equal_ignoring_case(*text, "false")) return false;
  }
  return std::nullopt;
}

std::partial_ordering compare(const Datum& a, const Datum& b) {
  if (is_text(a) && is_text(b))
    return compare_texts(std::get<std::string_view>(a), std::get<std::string_view>(b));
  if (std::holds_alternative<Integer>(a) && std::holds_alternative<Integer>(b))
    return std::get<Integer>(a) <=> std::get<Integer>(b);
  if (is_number(a) || is_number(b)) return compare_numbers(a, b);
  const std::optional<bool> x = as_truth(a);
  const std::optional<bool> y = as_truth(b);
  return x && y ? *x <=> *y : std::partial_ordering::unordered;
}

}  // namespace plait::protocol
