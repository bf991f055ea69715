// The grammar's rules for times. A value is taken for a time by how it is written: with an
// INTERVAL, as a TIMESTAMP, or by a function that gives one. Whatever is compared with such a value
// is read as a time too, so that text in any zone and Unix times in any unit compare rightly.
#pragma once

#include "protocol/expression/lexer.hpp"
#include "protocol/expression/syntax.hpp"
#include "protocol/expression/times.hpp"

namespace plait::protocol {

/// The name of a call whose one operand is an interval's microseconds. It cannot be evaluated.
inline constexpr std::string_view interval_call = "(interval)";

/// Reads what follows the word INTERVAL.
Syntax parse_interval(Lexer& lexer, std::size_t offset);
/// Reads a word such as SECOND.
Micros parse_unit(Lexer& lexer);
std::optional<Micros> interval_of(const Syntax& node);

/// CURRENT_TIMESTAMP and its kin, if `name`, which has been taken, starts one. They stand for the
/// message's `$time`, so that a replay gives the same results.
std::optional<Syntax> parse_current_time(Lexer& lexer, const Token& name);

/// Turns a sum that holds intervals into ADD_MICROS. Refuses to add a number to a time.
Syntax add_intervals(Syntax sum, const Lexer& lexer);
/// Wraps a comparison's operands in UNIX_MICROS if one of them is a time. In a query the names
/// window_start, window_end and window_time are times as well.
Syntax compare_as_times(Syntax comparison, bool in_query);

}  // namespace plait::protocol
