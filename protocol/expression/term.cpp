#include "protocol/expression/term.hpp"

#include <map>

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/expression/evaluator.hpp"
#include "protocol/expression/like.hpp"
#include "protocol/expression/time_syntax.hpp"
#include "protocol/expression/time_text.hpp"

namespace plait::protocol {
namespace {

bool is_constant_term(const Term& term) {
  return term.form == Form::constant;
}

std::string describe_arity(const Function& function) {
  const std::size_t least = function.least_arguments;
  const std::size_t most = function.most_arguments;
  const std::string_view noun = least == 1 ? "argument" : "arguments";
  if (most == Function::unlimited) return fmt::format("at least {} {}", least, noun);
  if (most == least) return fmt::format("{} {}", least, noun);
  return fmt::format("{} or {} arguments", least, most);
}

const Function& called_function(const Syntax& call, const SourceText& source) {
  if (call.calls(interval_call)) {
    throw ExpressionError(
        source, call.offset,
        "an interval can only be added to a time, or taken from it; the "
        "difference of two times is a number, as from TIMESTAMPDIFF(SECOND, a, b)");
  }
  const Function* function = find_function(call.function);
  if (function == nullptr) {
    throw ExpressionError(source, call.offset,
                          fmt::format("unknown function {}{}", quote(call.function),
                                      suggestion(call.function, function_names())));
  }
  const std::size_t count = call.operands.size();
  if (count < function->least_arguments || count > function->most_arguments) {
    throw ExpressionError(
        source, call.offset,
        fmt::format("{} takes {}, not {}", function->name, describe_arity(*function), count));
  }
  return *function;
}

/// A pattern that comes from a message just gives NULL, but a written one deserves a reason.
void check_like_pattern(const Term& call, std::size_t offset, const SourceText& source) {
  const auto refuse = [&](std::string_view cause) { throw ExpressionError(source, offset, cause); };
  std::vector<std::string_view> texts;
  for (const Term& operand : call.operands) {
    if (std::holds_alternative<Null>(operand.constant)) return;
    const auto* text = std::get_if<std::string>(&operand.constant);
    if (text == nullptr) return refuse("LIKE takes a pattern in single quotes");
    texts.push_back(*text);
  }
  const auto escape = texts.size() == 2 ? std::optional(texts[1]) : std::nullopt;
  if (compile_like(texts[0], escape)) return;
  if (!compile_like("", escape)) refuse("ESCAPE takes one character");
  if (compile_like(std::string(texts[0]) + '.', escape)) {
    refuse("the pattern ends in its escape character");
  }
  refuse(
      fmt::format(R"(between two "%", a stretch with a "_" may take {} bytes)", max_like_stretch));
}

void fold_constant(Term& term) {
  class NoColumns : public Row {
    Datum column(std::uint32_t) override { return {}; }
  } row;
  Scratch scratch;
  Constant result = own(evaluate(term, row, scratch));
  term = Term{.joined_by = term.joined_by, .constant = std::move(result)};
}

void index_list(Term& in) {
  const auto list = std::span(in.operands).subspan(1);
  if (!std::ranges::all_of(list, is_constant_term)) return;
  std::vector<Constant> members;
  members.reserve(list.size());
  for (Term& member : list) members.push_back(std::move(member.constant));
  in.set = std::make_unique<ConstantSet>(std::move(members));
  in.operands.resize(1);
  in.operands.shrink_to_fit();
}

bool is_equality_with_constant(const Term& term) {
  return term.form == Form::chain && term.operands[1].joined_by == Operator::equal &&
         term.operands[0].form == Form::field && is_constant_term(term.operands[1]);
}

/// Turns `x = 1 OR x = 2 OR ...` into `x IN (1, 2, ...)`, which costs one search.
void gather_equalities(Term& any) {
  std::map<std::uint32_t, std::size_t> list_of_column;
  std::vector<Term> alternatives;
  for (Term& term : any.operands) {
    if (is_equality_with_constant(term)) {
      const auto [list, first] =
          list_of_column.try_emplace(term.operands[0].column, alternatives.size());
      if (!first) {
        alternatives[list->second].form = Form::in;
        alternatives[list->second].operands.push_back(std::move(term.operands[1]));
        continue;
      }
    }
    alternatives.push_back(std::move(term));
  }
  for (const auto& [column, at] : list_of_column) {
    if (alternatives[at].form == Form::in) index_list(alternatives[at]);
  }
  any.operands = std::move(alternatives);
}

/// Lets a Unix time compare with written dates. No other value's comparison changes by it.
void admit_unix_times(Term& term) {
  const bool compares = term.form == Form::between || term.form == Form::in ||
                        (term.form == Form::chain && term.operands[1].joined_by < Operator::add);
  if (!compares) return;
  Term* subject = nullptr;
  bool dated = false;
  for (Term& operand : term.operands) {
    if (!is_constant_term(operand)) {
      if (subject != nullptr) return;
      subject = &operand;
    } else if (as_exact(borrow(operand.constant))) {
      return;
    } else if (const auto* text = std::get_if<std::string>(&operand.constant)) {
      dated = dated || spelled_time(*text).has_value();
    }
  }
  if (!dated || subject == nullptr) return;
  Term call{
      .form = Form::call, .joined_by = subject->joined_by, .function = find_function(dated_call)};
  call.operands.push_back(std::move(*subject));
  *subject = std::move(call);
}

/// REPLACE is the one function whose result can dwarf the text of the expression.
bool is_foldable(const Term& term) {
  if (term.form == Form::constant || term.form == Form::field) return false;
  if (term.function != nullptr && term.function->name == "REPLACE") return false;
  return std::ranges::all_of(term.operands, is_constant_term);
}

}  // namespace

Term bind_term(const Syntax& syntax, const SourceText& source, const ColumnResolver& resolve) {
  Term term{.form = syntax.form, .joined_by = syntax.joined_by, .constant = syntax.constant};
  if (syntax.form == Form::field) term.column = resolve(syntax);
  if (syntax.form == Form::call) term.function = &called_function(syntax, source);
  term.operands.reserve(syntax.operands.size());
  for (const Syntax& operand : syntax.operands) {
    term.operands.push_back(bind_term(operand, source, resolve));
  }

  admit_unix_times(term);
  if (is_foldable(term)) {
    if (syntax.function == "(pattern)") check_like_pattern(term, syntax.offset, source);
    fold_constant(term);
  } else if (term.form == Form::in) {
    index_list(term);
  } else if (term.form == Form::any) {
    gather_equalities(term);
  }
  return term;
}

}  // namespace plait::protocol
