#include "protocol/expression/operators.hpp"

#include <cmath>

#include "protocol/expression/times.hpp"

namespace plait::protocol {
namespace {

bool satisfies(std::partial_ordering order, Operator op) {
  if (std::is_eq(order)) {
    return op == Operator::equal || op == Operator::at_most || op == Operator::at_least;
  }
  if (op == Operator::unequal) return true;
  if (std::is_lt(order)) return op == Operator::less || op == Operator::at_most;
  return op == Operator::greater || op == Operator::at_least;
}

Datum real_arithmetic(double a, Operator op, double b) {
  switch (op) {
    case Operator::add:
      return make_real(a + b);
    case Operator::subtract:
      return make_real(a - b);
    case Operator::multiply:
      return make_real(a * b);
    case Operator::divide:
      return b == 0 ? Datum() : make_real(a / b);
    default:
      return make_real(std::fmod(a, b));
  }
}

/// A float, unless that has too few digits for the whole part. Rounding never changes that part.
Datum integer_quotient(Integer a, Integer b) {
  if (b == 0) return {};
  constexpr Integer exact = Integer(1) << 53;
  if (a > -exact && a < exact) return static_cast<double>(a) / static_cast<double>(b);
  const Integer whole = a / b;
  if (whole <= -exact || whole >= exact) return whole;
  const auto truncated = static_cast<double>(whole);
  const auto quotient =
      static_cast<double>(static_cast<long double>(a) / static_cast<long double>(b));
  return std::trunc(quotient) == truncated ? quotient : std::nextafter(quotient, truncated);
}

Datum integer_arithmetic(Integer a, Operator op, Integer b) {
  if (op == Operator::divide) return integer_quotient(a, b);
  if (op == Operator::remainder) return b == 0 ? Datum() : Datum(a % b);
  Integer result = 0;
  const bool overflows = op == Operator::add        ? __builtin_add_overflow(a, b, &result)
                         : op == Operator::subtract ? __builtin_sub_overflow(a, b, &result)
                                                    : __builtin_mul_overflow(a, b, &result);
  if (!overflows) return make_integer(result);
  return real_arithmetic(static_cast<double>(a), op, static_cast<double>(b));
}

Datum arithmetic(const Datum& a, Operator op, const Datum& b) {
  if (std::holds_alternative<Integer>(a) && std::holds_alternative<Integer>(b)) {
    return integer_arithmetic(std::get<Integer>(a), op, std::get<Integer>(b));
  }
  const auto x = as_exact(a);
  const auto y = as_exact(b);
  return x && y ? real_arithmetic(static_cast<double>(*x), op, static_cast<double>(*y)) : Datum();
}

Datum seconds_between(const Datum& earlier, const Datum& later) {
  const std::optional<EventTime> from = as_time(earlier);
  const std::optional<EventTime> to = as_time(later);
  if (!from || !to) return {};
  const Micros length = *to - *from;
  const auto whole = std::chrono::duration_cast<std::chrono::seconds>(length);
  if (whole == length) return Integer(whole.count());
  return std::chrono::duration<double>(length).count();
}

}  // namespace

Datum operate(const Datum& left, Operator op, const Datum& right) {
  if (op >= Operator::add) {
    if (is_number(left) && is_number(right)) return arithmetic(left, op, right);
    const Datum a = as_quantity(left);
    const Datum b = as_quantity(right);
    if (op == Operator::subtract && (is_null(a) || is_null(b))) return seconds_between(right, left);
    return arithmetic(a, op, b);
  }
  const std::partial_ordering order = compare(left, right);
  return order == std::partial_ordering::unordered ? Datum() : Datum(satisfies(order, op));
}

}  // namespace plait::protocol
