// An expression as it was written, with names not yet looked up. A run of one operator is one
// node, so only real nesting makes the tree deep.
#pragma once

#include <string>
#include <vector>

#include "protocol/expression/datum.hpp"
#include "protocol/expression/field.hpp"
#include "protocol/expression/operators.hpp"

namespace plait::protocol {

/// What a node does with its operands.
enum class Form : std::uint8_t {
  constant,
  field,
  /// AND.
  all,
  /// OR.
  any,
  /// Left to right, each operand after the first joined by its own operator.
  chain,
  /// Subject, low, high.
  between,
  /// Subject, then the list.
  in,
  /// Subject, then each WHEN and its THEN, then ELSE. The subject of `CASE WHEN` is TRUE.
  choice,
  /// A function. NOT, LIKE, IS, CAST and || are calls too, under names that no word can spell.
  call,
};

struct Syntax {
  Form form = Form::constant;
  /// Where it is an operand of a chain.
  Operator joined_by = Operator::equal;
  std::size_t offset = 0;
  Constant constant;
  Field field;
  std::string function;
  std::vector<Syntax> operands;
};

}  // namespace plait::protocol
