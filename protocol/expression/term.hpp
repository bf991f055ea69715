// An expression ready to run: fields are numbered columns, functions are looked up and constant
// parts are already computed.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "protocol/expression/constant_set.hpp"
#include "protocol/expression/error.hpp"
#include "protocol/expression/functions.hpp"
#include "protocol/expression/syntax.hpp"

namespace plait::protocol {

struct Term {
  Form form = Form::constant;
  Operator joined_by = Operator::equal;
  std::uint32_t column = 0;
  const Function* function = nullptr;
  /// The list of an IN if it is constant. The subject is then the only operand.
  std::unique_ptr<const ConstantSet> set;
  std::vector<Term> operands;
  Constant constant;
};

/// Gives the column that a field's node stands for, the same one for equal fields, or throws.
using ColumnResolver = std::function<std::uint32_t(const Syntax&)>;

/// Throws ExpressionError on an unknown function, a wrong count of arguments or a bad pattern.
Term bind_term(const Syntax& syntax, const SourceText& source, const ColumnResolver& resolve);

}  // namespace plait::protocol
