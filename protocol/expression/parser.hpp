// The grammar of expressions, for filters and for any statement that embeds them.
#pragma once

#include "protocol/expression/lexer.hpp"
#include "protocol/expression/syntax.hpp"

namespace plait::protocol {

/// Reads one expression and stops at the first token that cannot continue it.
/// Throws ExpressionError, also past max_filter_depth.
Syntax parse_expression(Lexer& lexer);

}  // namespace plait::protocol
