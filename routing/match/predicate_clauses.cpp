#include "routing/match/predicate_clauses.hpp"

#include "protocol/expression/like.hpp"
#include "protocol/expression/term.hpp"

namespace plait::routing {
namespace {

using Clauses = std::vector<Clause>;

constexpr std::size_t max_clause_tests = 16;
/// An AND of several ORs is multiplied out only this far.
constexpr std::size_t max_multiplied_clauses = 16;

Clauses passing_everything() {
  return Clauses(1);
}

/// Fills an open end of a range from another range of its field. Where both have that end either
/// is safe to keep.
bool merge_ranges(FieldTest& into, const FieldTest& test) {
  if (!into.is_range() || !test.is_range() || into.field != test.field ||
      into.is_text_range() != test.is_text_range() || into.prefix || test.prefix) {
    return false;
  }
  if (protocol::is_null(into.low)) into.low = test.low;
  if (protocol::is_null(into.high)) into.high = test.high;
  return true;
}

void conjoin(Clause& clause, const Clause& more) {
  for (const FieldTest& test : more) {
    const bool merged =
        std::ranges::any_of(clause, [&](FieldTest& other) { return merge_ranges(other, test); });
    if (!merged && clause.size() < max_clause_tests) clause.push_back(test);
  }
}

Clauses multiply_out(const Clauses& left, const Clauses& right) {
  Clauses product;
  for (const Clause& first : left) {
    for (const Clause& second : right) conjoin(product.emplace_back(first), second);
  }
  return product;
}

/// What is compared with a date. The index of a range of dates reads Unix times itself.
const protocol::Term& undated(const protocol::Term& term) {
  const bool dated = term.function != nullptr && term.function->name == protocol::dated_call;
  return dated ? term.operands[0] : term;
}
const protocol::Term& undated(protocol::Term&& term) = delete;

class ClauseFinder {
  using Term = protocol::Term;
  using Form = protocol::Form;
  using Operator = protocol::Operator;

 public:
  explicit ClauseFinder(const protocol::Filter& filter) : fields_(filter.fields()) {}

  [[nodiscard]] Clauses of(const Term& term) const {
    if (term.form == Form::all) return of_all(term.operands);
    if (term.form == Form::any) return of_any(term.operands);
    return {tests_of(term)};
  }

 private:
  [[nodiscard]] Clauses of_all(std::span<const Term> operands) const {
    Clauses common = passing_everything();
    Clauses choices = passing_everything();
    for (const Term& operand : operands) {
      Clauses next = of(operand);
      if (next.size() == 1) {
        conjoin(common[0], next[0]);
      } else if (choices.size() * next.size() <= max_multiplied_clauses) {
        choices = multiply_out(choices, next);
      } else if (choices.size() == 1) {
        choices = std::move(next);
      }
    }
    return multiply_out(common, choices);
  }

  [[nodiscard]] Clauses of_any(std::span<const Term> operands) const {
    Clauses clauses;
    for (const Term& operand : operands) {
      for (Clause& clause : of(operand)) {
        if (clause.empty()) return passing_everything();
        clauses.push_back(std::move(clause));
      }
    }
    return clauses;
  }

  [[nodiscard]] Clause tests_of(const Term& term) const {
    static const protocol::Constant truth = true;
    const std::vector<Term>& operands = term.operands;
    if (term.form == Form::field) return {{&fields_[term.column], {&truth, 1}}};
    if (term.form == Form::chain)
      return comparison(operands[0], operands[1].joined_by, operands[1]);
    if (term.set) return equality(operands[0], term.set->members());
    if (operands.empty() || undated(operands[0]).form != Form::field) return {};

    const protocol::Field* field = &fields_[undated(operands[0]).column];
    if (term.form == Form::between) {
      Clause clause = comparison(operands[0], Operator::at_least, operands[1]);
      conjoin(clause, comparison(operands[0], Operator::at_most, operands[2]));
      return clause;
    }
    if (term.form == Form::call && term.function->name == "(like)") return like(field, operands[1]);
    return {};
  }

  [[nodiscard]] Clause equality(const Term& subject,
                                std::span<const protocol::Constant> values) const {
    if (values.empty()) return {};
    if (subject.form == Form::field) return {{&fields_[subject.column], values}};
    return {{.values = values, .formula = &subject}};
  }

  [[nodiscard]] Clause comparison(const Term& left, Operator op, const Term& right) const {
    const bool mirrored = left.form == Form::constant;
    const Term& name = mirrored ? right : left;
    const Term& value = mirrored ? left : right;
    if (value.form != Form::constant) return {};
    if (op == Operator::equal) return equality(name, {&value.constant, 1});
    if (undated(name).form != Form::field) return {};
    FieldTest test{&fields_[undated(name).column]};

    const bool below = op == Operator::less || op == Operator::at_most;
    const bool above = op == Operator::greater || op == Operator::at_least;
    const protocol::Datum bound = protocol::borrow(value.constant);
    // There is no index on the order of booleans.
    if ((!below && !above) || protocol::is_null(bound) || protocol::as_truth(bound)) return {};
    (below != mirrored ? test.high : test.low) = bound;
    return {test};
  }

  static Clause like(const protocol::Field* field, const Term& pattern) {
    const auto* compiled = std::get_if<std::string>(&pattern.constant);
    if (compiled == nullptr) return {};
    const std::string_view prefix = protocol::like_prefix(*compiled);
    if (prefix.empty()) return {};
    return {{.field = field, .low = prefix, .high = prefix, .prefix = true}};
  }

  const std::vector<protocol::Field>& fields_;
};

}  // namespace

std::vector<Clause> clauses_of(const protocol::Filter& filter) {
  return ClauseFinder(filter).of(filter.condition());
}

}  // namespace plait::routing
