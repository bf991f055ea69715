// The binary operators. Each is defined for all values, with NULL where it makes no sense.
#pragma once

#include "protocol/expression/datum.hpp"

namespace plait::protocol {

enum class Operator : std::uint8_t {
  equal,
  unequal,
  less,
  at_most,
  greater,
  at_least,
  add,
  subtract,
  multiply,
  divide,
  remainder,
};

/// Integers that outgrow their digits become floats. If one side of a subtraction spells a date,
/// the result is the seconds between the two times.
Datum operate(const Datum& left, Operator op, const Datum& right);

}  // namespace plait::protocol
