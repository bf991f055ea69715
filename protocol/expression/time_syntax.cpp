#include "protocol/expression/time_syntax.hpp"

#include <cmath>
#include <utility>

#include "protocol/base/text.hpp"
#include "protocol/expression/functions.hpp"

namespace plait::protocol {
namespace {

constexpr long double longest_interval_us = 36'500 * 86'400e6L;

bool is_written_as_time(const Syntax& node, bool in_query) {
  if (node.form == Form::field && in_query && !node.field.path.empty()) {
    const auto* name = std::get_if<std::string>(&node.field.path.back());
    return name != nullptr &&
           (*name == "window_start" || *name == "window_end" || *name == "window_time");
  }
  return node.calls("ADD_MICROS") || node.calls("TO_TIMESTAMP") || node.calls("DATE_TRUNC") ||
         node.calls(now_call);
}

bool is_written_as_number(const Syntax& node) {
  if (node.form == Form::chain) return std::ranges::all_of(node.operands, is_written_as_number);
  return node.form == Form::constant && is_number(borrow(node.constant));
}

/// Some databases would take the number for days, and others for seconds.
void refuse_number_added_to_time(const Syntax& sum, const Lexer& lexer) {
  const Syntax& first = sum.operands[0];
  const Syntax& second = sum.operands[1];
  if (second.joined_by != Operator::add && second.joined_by != Operator::subtract) return;
  for (const auto& [time, number] : {std::pair(&first, &second), std::pair(&second, &first)}) {
    if (is_written_as_time(*time, false) && is_written_as_number(*number))
      lexer.fail(number->offset, "beside a time this needs a unit, as in INTERVAL '10' SECOND");
  }
}

}  // namespace

Micros parse_unit(Lexer& lexer) {
  const std::optional<Micros> unit = length_of_unit(lexer.peek().spelling);
  if (!unit) lexer.fail_expecting("MILLISECOND, SECOND, MINUTE, HOUR, DAY or WEEK");
  lexer.take();
  return *unit;
}

Syntax parse_interval(Lexer& lexer, std::size_t offset) {
  const Token amount = lexer.take();
  const std::optional<long double> count = as_exact(Datum(amount.content()));
  if (!count) {
    lexer.fail(amount.offset,
               quote(amount.content()) + " is not a number; write as in INTERVAL '10' SECOND");
  }
  const long double micros = *count * parse_unit(lexer).count();
  if (std::abs(micros) > longest_interval_us) lexer.fail(offset, "an interval may last 100 years");
  return make_call(interval_call, offset, make_constant(offset, Integer(std::llround(micros))));
}

std::optional<Micros> interval_of(const Syntax& node) {
  if (!node.calls(interval_call)) return std::nullopt;
  return Micros(std::get<Integer>(node.operands[0].constant));
}

std::optional<Syntax> parse_current_time(Lexer& lexer, const Token& name) {
  const bool called = lexer.peek().is("(");
  const bool date = name.is("CURRENT_DATE");
  // In small letters these are the names of fields in many feeds.
  const auto is_capital = [&](std::string_view word) {
    return called ? name.is(word) : name.spelling == word;
  };
  const bool clock = is_capital("CURRENT_TIME") || is_capital("LOCALTIME");
  const bool timestamp = name.is("CURRENT_TIMESTAMP") || name.is("LOCALTIMESTAMP") ||
                         is_capital("SYSDATE") ||
                         (called && (name.is("NOW") || name.is("CURRENT_ROW_TIMESTAMP")));
  if ((!date && !clock && !timestamp) || lexer.peek().is(".") || lexer.peek().is("["))
    return std::nullopt;
  if (lexer.accept("(")) lexer.expect(")");

  const std::size_t at = name.offset;
  Syntax now = make_call(now_call, at,
                         Syntax{.form = Form::field, .offset = at, .field = {Field::Source::time}});
  if (date) return make_call("DATE_TRUNC", at, make_constant(at, std::string("day")), now);
  if (!clock) return now;
  // The 03:04:05.000 of 2026-01-02T03:04:05.000Z.
  return make_call("SUBSTRING", at, now, make_constant(at, Integer(12)),
                   make_constant(at, Integer(12)));
}

Syntax add_intervals(Syntax sum, const Lexer& lexer) {
  if (sum.form == Form::chain) refuse_number_added_to_time(sum, lexer);
  const auto is_interval = [](const Syntax& node) { return node.calls(interval_call); };
  if (sum.form != Form::chain || std::ranges::none_of(sum.operands, is_interval)) return sum;
  constexpr std::string_view misuse = "intervals can only be added to one time, or taken from it";
  sum.operands[0].joined_by = Operator::add;
  Integer micros = 0;
  std::optional<Syntax> time;
  for (Syntax& operand : sum.operands) {
    const bool added = operand.joined_by == Operator::add;
    if (is_interval(operand) && (added || operand.joined_by == Operator::subtract)) {
      micros += (added ? 1 : -1) * interval_of(operand)->count();
    } else if (!time && added) {
      time = std::move(operand);
    } else {
      lexer.fail(operand.offset, misuse);
    }
  }
  if (!time) lexer.fail(sum.offset, misuse);
  return make_call("ADD_MICROS", sum.offset, std::move(*time),
                   make_constant(sum.offset, own(make_integer(micros))));
}

Syntax compare_as_times(Syntax comparison, bool in_query) {
  const auto is_time = [&](const Syntax& node) { return is_written_as_time(node, in_query); };
  if (std::ranges::none_of(comparison.operands, is_time)) return comparison;
  for (Syntax& operand : comparison.operands) {
    const std::size_t offset = operand.offset;
    Syntax inner = std::exchange(operand, {});
    const Operator joined_by = inner.joined_by;
    operand = make_call("UNIX_MICROS", offset, std::move(inner));
    operand.joined_by = joined_by;
  }
  return comparison;
}

}  // namespace plait::protocol
