// The grammar of expressions, for filters and for any statement that embeds them.
#pragma once

#include "protocol/expression/lexer.hpp"
#include "protocol/expression/syntax.hpp"

namespace plait::protocol {

/// Reads one expression and stops at the first token that cannot continue it.
/// Throws ExpressionError, also past max_filter_depth.
Syntax parse_expression(Lexer& lexer);

/// The name of a call whose operands are a function, the list of its PARTITION BY and that of its
/// ORDER BY.
inline constexpr std::string_view over_call = "(over)";

/// Also takes OVER, COUNT(*) as COUNT(TRUE), and COUNT(DISTINCT x) as COUNT_DISTINCT(x).
Syntax parse_query_expression(Lexer& lexer);

}  // namespace plait::protocol
