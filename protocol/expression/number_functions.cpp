#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "protocol/expression/functions.hpp"
#include "protocol/expression/operators.hpp"

namespace plait::protocol {
namespace {

template <auto Formula>
Datum of_one_real(Function::Arguments arguments, Scratch&) {
  const auto x = as_exact(arguments[0]);
  return x ? make_real(Formula(static_cast<double>(*x))) : Datum();
}

template <auto Formula>
Datum of_two_reals(Function::Arguments arguments, Scratch&) {
  const auto x = as_exact(arguments[0]);
  const auto y = as_exact(arguments[1]);
  return x && y ? make_real(Formula(static_cast<double>(*x), static_cast<double>(*y))) : Datum();
}

/// NULL if it does not fit 64 bits.
Datum whole_number(long double whole) {
  return whole >= -0x1p63L && whole < 0x1p64L ? Datum(static_cast<Integer>(whole)) : Datum();
}

template <auto Rounding>
Datum to_whole(Function::Arguments arguments, Scratch&) {
  const Datum number = as_number(arguments[0]);
  const auto* real = std::get_if<double>(&number);
  if (real == nullptr) return number;
  const Datum whole = whole_number(Rounding(*real));
  return is_null(whole) ? number : whole;
}

/// Halves go away from zero.
Datum round_to_power_of_ten(Integer number, long double exponent) {
  if (exponent > max_integer_digits) return Integer(0);
  Integer unit = 1;
  for (int left = static_cast<int>(exponent); left > 0; --left) unit *= 10;
  const Integer rest = number % unit;
  const Integer size = rest < 0 ? -rest : rest;
  return make_integer(number - rest + (size < unit - size ? 0 : number < 0 ? -unit : unit));
}

Datum round_to_digits(Function::Arguments arguments, Scratch& scratch) {
  if (arguments.size() == 1) {
    return to_whole<[](long double x) { return std::round(x); }>(arguments, scratch);
  }
  const Datum number = as_number(arguments[0]);
  const auto x = as_exact(number);
  const auto digits = as_exact(arguments[1]);
  if (!x || !digits) return {};
  if (const auto* whole = std::get_if<Integer>(&number))
    return *digits >= 0 ? number : round_to_power_of_ten(*whole, -*digits);
  const long double scale = std::pow(10.0L, std::min(std::trunc(std::abs(*digits)), 400.0L));
  if (*digits < 0) return make_real(static_cast<double>(std::round(*x / scale) * scale));
  return make_real(static_cast<double>(std::round(*x * scale) / scale));
}

Datum minus(Function::Arguments arguments, Scratch&) {
  return operate(Integer(0), Operator::subtract, as_quantity(arguments[0]));
}

Datum absolute(Function::Arguments arguments, Scratch& scratch) {
  const Datum number = as_number(arguments[0]);
  return std::is_lt(compare(number, Integer(0))) ? minus(arguments, scratch) : number;
}

Datum sign(Function::Arguments arguments, Scratch&) {
  const auto x = as_exact(arguments[0]);
  if (!x) return {};
  return *x < 0 ? Integer(-1) : Integer(*x > 0);
}

Datum modulo(Function::Arguments arguments, Scratch&) {
  return operate(arguments[0], Operator::remainder, arguments[1]);
}

Datum cast_to_number(Function::Arguments arguments, Scratch&) {
  return as_number(arguments[0]);
}

Datum cast_to_integer(Function::Arguments arguments, Scratch&) {
  const Datum number = as_quantity(arguments[0]);
  const auto* real = std::get_if<double>(&number);
  return real != nullptr ? whole_number(std::trunc(*real)) : number;
}

Datum cast_to_real(Function::Arguments arguments, Scratch&) {
  const auto x = as_exact(as_quantity(arguments[0]));
  return x ? Datum(static_cast<double>(*x)) : Datum();
}

constexpr auto floor_of = to_whole<[](long double x) { return std::floor(x); }>;
constexpr auto ceiling_of = to_whole<[](long double x) { return std::ceil(x); }>;
constexpr auto power_of = of_two_reals<[](double x, double y) { return std::pow(x, y); }>;

constexpr auto number_function_table = std::to_array<Function>({
    {"(minus)", 1, 1, minus},
    {"(number)", 1, 1, cast_to_number},
    {"(integer)", 1, 1, cast_to_integer},
    {"(real)", 1, 1, cast_to_real},
    {"ABS", 1, 1, absolute},
    {"SIGN", 1, 1, sign},
    {"MOD", 2, 2, modulo},
    {"ROUND", 1, 2, round_to_digits},
    {"FLOOR", 1, 1, floor_of},
    {"CEIL", 1, 1, ceiling_of},
    {"CEILING", 1, 1, ceiling_of},
    {"POWER", 2, 2, power_of},
    {"POW", 2, 2, power_of},
    {"SQRT", 1, 1, of_one_real<[](double x) { return std::sqrt(x); }>},
    {"EXP", 1, 1, of_one_real<[](double x) { return std::exp(x); }>},
    {"LN", 1, 1, of_one_real<[](double x) { return std::log(x); }>},
    {"LOG10", 1, 1, of_one_real<[](double x) { return std::log10(x); }>},
    {"SIN", 1, 1, of_one_real<[](double x) { return std::sin(x); }>},
    {"COS", 1, 1, of_one_real<[](double x) { return std::cos(x); }>},
    {"TAN", 1, 1, of_one_real<[](double x) { return std::tan(x); }>},
    {"ASIN", 1, 1, of_one_real<[](double x) { return std::asin(x); }>},
    {"ACOS", 1, 1, of_one_real<[](double x) { return std::acos(x); }>},
    {"ATAN", 1, 1, of_one_real<[](double x) { return std::atan(x); }>},
    {"ATAN2", 2, 2, of_two_reals<[](double y, double x) { return std::atan2(y, x); }>},
    {"RADIANS", 1, 1, of_one_real<[](double x) { return x * (std::numbers::pi / 180); }>},
    {"DEGREES", 1, 1, of_one_real<[](double x) { return x * (180 / std::numbers::pi); }>},
    {"PI", 0, 0, [](Function::Arguments, Scratch&) -> Datum { return std::numbers::pi; }},
});

}  // namespace

std::span<const Function> number_functions() {
  return number_function_table;
}

}  // namespace plait::protocol
