#include "query_layer/sql/time_bounds.hpp"

#include <map>

#include "query_layer/sql/spelling.hpp"

namespace plait::query_layer {
namespace {

using protocol::Operator;

/// Far beyond any two times, and far within the range of a duration.
constexpr protocol::Integer longest_shift = 4'000'000'000'000'000;

struct Shifted {
  const Syntax* time;
  protocol::Integer shift = 0;
};

Shifted unshift(const Syntax& operand) {
  Shifted value{&operand};
  if (operand.calls("UNIX_MICROS") && operand.operands.size() == 1)
    value.time = operand.operands.data();
  while (value.time->calls("ADD_MICROS") && value.time->operands.size() == 2) {
    const auto* micros = std::get_if<protocol::Integer>(&value.time->operands[1].constant);
    if (micros == nullptr || *micros < INT64_MIN || *micros > UINT64_MAX) break;
    value = {value.time->operands.data(), value.shift + *micros};
  }
  return value;
}

/// What the comparisons say about one pair of expressions.
struct Evidence {
  std::array<const Syntax*, 2> times{};
  std::optional<protocol::Integer> lower;
  std::optional<protocol::Integer> upper;
  /// One of them compares the two as times.
  bool temporal = false;
  std::vector<std::size_t> conjuncts;

  /// The right less the left stands in that relation to `difference`.
  void add(Operator op, protocol::Integer difference) {
    if (op != Operator::less && op != Operator::at_most) {
      const protocol::Integer bound = difference + (op == Operator::greater ? 1 : 0);
      lower = std::max(lower.value_or(bound), bound);
    }
    if (op != Operator::greater && op != Operator::at_least) {
      const protocol::Integer bound = difference - (op == Operator::less ? 1 : 0);
      upper = std::min(upper.value_or(bound), bound);
    }
  }
};

Operator mirrored(Operator op) {
  switch (op) {
    case Operator::less:
      return Operator::greater;
    case Operator::at_most:
      return Operator::at_least;
    case Operator::greater:
      return Operator::less;
    case Operator::at_least:
      return Operator::at_most;
    default:
      return op;
  }
}

void split_betweens(std::vector<Syntax>& conjuncts) {
  for (Syntax& conjunct : std::exchange(conjuncts, {})) {
    if (conjunct.form != protocol::Form::between) {
      conjuncts.push_back(std::move(conjunct));
      continue;
    }
    conjunct.operands[1].joined_by = Operator::at_least;
    conjunct.operands[2].joined_by = Operator::at_most;
    for (const std::size_t bound : {1, 2}) {
      conjuncts.push_back(protocol::make_node(protocol::Form::chain, conjunct.offset,
                                              conjunct.operands[0], conjunct.operands[bound]));
    }
  }
}

}  // namespace

std::optional<TimeBounds> take_time_bounds(std::vector<Syntax>& conjuncts, const SideOf& side_of) {
  split_betweens(conjuncts);
  std::map<std::pair<std::string, std::string>, Evidence> pairs;
  for (std::size_t at = 0; at < conjuncts.size(); ++at) {
    const std::vector<Syntax>& operands = conjuncts[at].operands;
    if (conjuncts[at].form != protocol::Form::chain) continue;
    Operator op = operands[1].joined_by;
    const auto first = side_of(operands[0]);
    if (op == Operator::unequal || op >= Operator::add || !first ||
        side_of(operands[1]) != 1 - *first)
      continue;
    const Shifted left = unshift(operands[*first]);
    const Shifted right = unshift(operands[1 - *first]);
    if (*first == 0) op = mirrored(op);

    Evidence& evidence = pairs[{spell(*left.time), spell(*right.time)}];
    evidence.times = {left.time, right.time};
    evidence.add(op, std::clamp(left.shift - right.shift, -longest_shift, longest_shift));
    evidence.temporal = evidence.temporal || operands[0].calls("UNIX_MICROS");
    evidence.conjuncts.insert(evidence.conjuncts.begin(), at);
  }
  for (const auto& [texts, evidence] : pairs) {
    if (!evidence.temporal || !evidence.lower || !evidence.upper) continue;
    TimeBounds bounds{
        {*evidence.times[0], *evidence.times[1]}, Micros(*evidence.lower), Micros(*evidence.upper)};
    for (const std::size_t at : evidence.conjuncts)
      conjuncts.erase(conjuncts.begin() + static_cast<std::ptrdiff_t>(at));
    return bounds;
  }
  return std::nullopt;
}

}  // namespace plait::query_layer
