#include "protocol/expression/evaluator.hpp"

#include <boost/container/small_vector.hpp>

namespace plait::protocol {
namespace {

/// Gathers the operands of an AND, which one FALSE decides, or of an OR, which one TRUE decides.
class Verdict {
 public:
  explicit Verdict(bool decisive) : decisive_(decisive), result_(!decisive) {}

  /// Returns whether no further operand can matter.
  bool add(const Datum& operand) {
    const auto truth = as_truth(operand);
    if (truth != !decisive_) result_ = truth;
    return truth == decisive_;
  }
  [[nodiscard]] Datum result() const { return make_truth(result_); }

 private:
  bool decisive_;
  std::optional<bool> result_;
};

class Evaluation {
 public:
  Evaluation(Row& row, Scratch& scratch) : row_(row), scratch_(scratch) {}

  Datum of(const Term& term) {
    const std::size_t mark = scratch_.mark();
    const Datum result = dispatch(term);
    if (scratch_.mark() != mark && !is_text(result)) scratch_.release(mark);
    return result;
  }

 private:
  using Operands = std::span<const Term>;

  Datum dispatch(const Term& term) {
    switch (term.form) {
      case Form::constant:
        return borrow(term.constant);
      case Form::field:
        return row_.column(term.column);
      case Form::all:
      case Form::any:
        return junction(term.operands, term.form == Form::any);
      case Form::chain:
        return chain(term.operands);
      case Form::between:
        return between(term.operands);
      case Form::in:
        return term.set ? make_truth(term.set->contains(of(term.operands[0]))) : in(term.operands);
      case Form::choice:
        return choice(term.operands);
      case Form::call:
        return call(*term.function, term.operands);
    }
    return {};
  }

  Datum junction(Operands operands, bool decisive) {
    Verdict verdict(decisive);
    for (const Term& operand : operands) {
      if (verdict.add(of(operand))) break;
    }
    return verdict.result();
  }

  Datum chain(Operands operands) {
    Datum result = of(operands[0]);
    for (const Term& next : operands.subspan(1)) result = operate(result, next.joined_by, of(next));
    return result;
  }

  Datum between(Operands operands) {
    const Datum subject = of(operands[0]);
    Verdict verdict(false);
    if (!verdict.add(operate(subject, Operator::at_least, of(operands[1])))) {
      verdict.add(operate(subject, Operator::at_most, of(operands[2])));
    }
    return verdict.result();
  }

  Datum in(Operands operands) {
    const Datum subject = of(operands[0]);
    Verdict verdict(true);
    for (const Term& member : operands.subspan(1)) {
      if (verdict.add(equals(subject, member))) break;
    }
    return verdict.result();
  }

  Datum choice(Operands operands) {
    const Datum subject = of(operands[0]);
    for (std::size_t i = 1; i + 1 < operands.size(); i += 2) {
      if (as_truth(equals(subject, operands[i])) == true) return of(operands[i + 1]);
    }
    return of(operands.back());
  }

  /// Frees the other's text at once, as a list may be long.
  Datum equals(const Datum& subject, const Term& other) {
    const std::size_t mark = scratch_.mark();
    const Datum result = operate(subject, Operator::equal, of(other));
    scratch_.release(mark);
    return result;
  }

  Datum call(const Function& function, Operands operands) {
    boost::container::small_vector<Datum, 3> arguments;
    for (const Term& operand : operands) arguments.push_back(of(operand));
    return function.body({arguments.data(), arguments.size()}, scratch_);
  }

  Row& row_;
  Scratch& scratch_;
};

}  // namespace

Datum evaluate(const Term& term, Row& row, Scratch& scratch) {
  return Evaluation(row, scratch).of(term);
}

}  // namespace plait::protocol
