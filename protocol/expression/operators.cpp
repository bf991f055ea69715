#include "protocol/expression/operators.hpp"

#include <cmath>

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

Datum integer_arithmetic(Integer a, Operator op, Integer b) {
  if (op == Operator::add) return make_integer(a + b);
  if (op == Operator::subtract) return make_integer(a - b);
  if (op == Operator::remainder) return b == 0 ? Datum() : Datum(a % b);
  if (Integer product = 0; op == Operator::multiply && !__builtin_mul_overflow(a, b, &product)) {
    return make_integer(product);
  }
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

}  // namespace

Datum operate(const Datum& left, Operator op, const Datum& right) {
  if (op >= Operator::add) return arithmetic(as_number(left), op, as_number(right));
  const std::partial_ordering order = compare(left, right);
  return order == std::partial_ordering::unordered ? Datum() : Datum(satisfies(order, op));
}

}  // namespace plait::protocol
