#include "query_layer/sql/parts.hpp"

#include <fmt/ranges.h>

#include "query_layer/sql/spelling.hpp"

namespace plait::query_layer {
namespace {

/// The field that a term over the input of this selection merely passes on.
std::optional<std::string> field_behind(const Step& step, const Term& term) {
  if (term.form == protocol::Form::constant &&
      std::holds_alternative<protocol::Null>(term.constant))
    return "NULL";
  if (term.form != protocol::Form::field) return std::nullopt;
  const Step& input = *step.inputs[0];
  if (const auto* select = std::get_if<Select>(&input.work))
    return field_behind(input, select->columns[term.column]);
  const auto* scan = std::get_if<Scan>(&input.work);
  if (scan == nullptr || term.column == 0) return std::nullopt;
  const protocol::Field& field = scan->fields[term.column - 1];
  const bool whole = field.source == protocol::Field::Source::message && field.path.empty();
  return whole ? std::nullopt : std::optional(spell(field));
}

/// As the arguments of PARTITION_OF; empty if a key is not a field.
std::string keys_of(const Step& keying) {
  std::vector<std::string> fields;
  for (const Term& key : std::get<Select>(keying.work).keys) {
    const std::optional<std::string> field = field_behind(keying, key);
    if (!field) return {};
    fields.push_back(std::get<Select>(keying.work).keys_join ? "JOIN_KEY(" + *field + ")" : *field);
  }
  return fmt::format("{}", fmt::join(fields, ", "));
}

/// Null unless nothing after it looks across keys.
const Step* last_with_state(const Step& plan) {
  const auto* select = std::get_if<Select>(&plan.work);
  if (select == nullptr) return plan.partitioned ? &plan : nullptr;
  return select->limit || !select->order.empty() ? nullptr : last_with_state(*plan.inputs[0]);
}

/// The plan has just been made by make_step, and nobody else has seen it.
Step& writable(const Step& step) {
  return const_cast<Step&>(step);  // NOLINT(cppcoreguidelines-pro-type-const-cast)
}

void narrow(const Step& keying, Part part) {
  const Step* bottom = &keying;
  while (!bottom->inputs.empty()) bottom = bottom->inputs[0].get();
  Step& step = writable(*bottom);
  FilterPtr& filter = std::get<Scan>(step.work).filter;
  const std::string own =
      fmt::format("PARTITION_OF({}) % {} = {}", keys_of(keying), part.of, part.index);
  filter =
      protocol::Filter::compile(filter ? fmt::format("({}) AND {}", filter->text(), own) : own);
  std::get<Scan>(step.work).tells_unreadable = part.index == 0;
  step.signature += " of " + own;
}

}  // namespace

bool is_stateless(const Step& plan) {
  return std::holds_alternative<Scan>(plan.work) ||
         (std::holds_alternative<Select>(plan.work) && is_stateless(*plan.inputs[0]));
}

bool can_split(const Step& plan) {
  const Step* keyed = last_with_state(plan);
  return keyed != nullptr && std::ranges::none_of(keyed->inputs, [](const StepPtr& input) {
           return keys_of(*input).empty();
         });
}

StepPtr plan_part(std::string_view sql, Part part) {
  StepPtr plan = plan_query(sql);
  if (part.of == 1) return plan;
  if (!part.valid() || !can_split(*plan)) {
    throw protocol::InputError(
        "only a query with one keyed step can be spread; its keys have to be plain fields, and it "
        "cannot have ORDER BY or LIMIT");
  }
  Step& keyed = writable(*last_with_state(*plan));
  keyed.part = part;
  for (const StepPtr& input : keyed.inputs) narrow(*input, part);
  return plan;
}

}  // namespace plait::query_layer
