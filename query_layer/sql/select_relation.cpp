#include "query_layer/sql/select_relation.hpp"

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "query_layer/sql/spelling.hpp"

namespace plait::query_layer {

SelectRelation::SelectRelation(Projection rows, std::vector<SelectItem> items, bool limited)
    : Relation(rows.input().source()),
      rows_(std::move(rows)),
      items_(std::move(items)),
      limited_(limited) {
  for (const SelectItem& item : items_) {
    const std::size_t offset = item.expression.offset;
    if (!item.star) {
      rows_.add(item.expression);
      if (!named_.emplace(item.name, &item).second) {
        fail(offset, fmt::format("two columns are called {}; rename one with AS",
                                 protocol::quote(item.name)));
      }
    } else if (!item.name.empty() && !rows_.input().is_called(item.name)) {
      fail(offset, fmt::format("nothing in FROM is called {}", protocol::quote(item.name)));
    }
  }
}

std::optional<bool> SelectRelation::has(const std::string& name) const {
  if (named_.contains(name)) return true;
  return named_.size() < items_.size() ? rows_.input().has(name) : false;
}

Syntax SelectRelation::definition_of(const Syntax& field) const {
  const auto& path = field.field.path;
  if (const auto named = named_.find(head_of(field)); named != named_.end() && !path.empty()) {
    Syntax definition = named->second->expression;
    definition.offset = field.offset;
    if (path.size() == 1) return definition;
    const protocol::Field::Source source = definition.field.source;
    if (head_of(definition).empty() || (source != protocol::Field::Source::message &&
                                        source != protocol::Field::Source::payload)) {
      fail(field.offset,
           protocol::quote(named->first) + " is computed, so a path cannot lead into it");
    }
    definition.field.path.insert(definition.field.path.end(), path.begin() + 1, path.end());
    return definition;
  }
  if (const auto builtin = named_.find(spell(field.field));
      builtin != named_.end() && path.empty()) {
    return builtin->second->expression;
  }

  const auto is_star = [](const SelectItem& item) { return item.star; };
  const auto first_star = std::ranges::find_if(items_, is_star);
  if (first_star == items_.end()) {
    if (field.field.source == protocol::Field::Source::time) {
      fail(field.offset,
           R"(the subquery has no column "$time", which CURRENT_TIMESTAMP needs too)");
    }
    std::vector<std::string_view> known;
    known.reserve(items_.size());
    for (const SelectItem& item : items_) known.push_back(item.name);
    const std::string name = path.empty() ? spell(field.field) : head_of(field);
    fail(field.offset, fmt::format("the subquery has no column {}{}", protocol::quote(name),
                                   protocol::printable(protocol::suggestion(name, known))));
  }
  Syntax definition = field;
  if (!first_star->name.empty() && !path.empty() && std::ranges::count_if(items_, is_star) == 1) {
    definition.field.path.insert(definition.field.path.begin(), first_star->name);
  }
  rows_.input().qualify(definition);
  return definition;
}

std::optional<Syntax> SelectRelation::translate(Syntax expression) const {
  bool plain = true;
  for_each_field(expression, [&](Syntax& field) {
    if (plain) field.replace_by(definition_of(field));
    plain = plain && field.form == protocol::Form::field;
  });
  return plain ? std::optional(std::move(expression)) : std::nullopt;
}

Column SelectRelation::column(const Syntax& field) {
  // Without memoizing, each level of subqueries would multiply the work.
  if (const auto known = columns_.find(field.field); known != columns_.end()) return known->second;
  const Column added = rows_.add(definition_of(field));
  return columns_[field.field] = added;
}

TimeColumn SelectRelation::time(const Syntax& expression) {
  const std::optional<Syntax> inner =
      expression.form == protocol::Form::field ? definition_of(expression) : translate(expression);
  if (!inner)
    fail(expression.offset, "compute this time in the subquery, and name its column here");
  const TimeColumn time = rows_.input().time(*inner);
  if (time.shift == Micros(0)) return {rows_.pass(time.column), time.timing};
  Syntax shift = protocol::make_constant(0, protocol::Integer(time.shift.count()));
  shift.joined_by = protocol::Operator::add;
  return {rows_.add(protocol::make_node(protocol::Form::chain, 0, column_reference(time.column),
                                        std::move(shift))),
          time.timing};
}

std::vector<OutputColumn> SelectRelation::star(const std::string& /*alias*/,
                                               std::size_t /*offset*/) {
  std::vector<OutputColumn> columns;
  for (const SelectItem& item : items_) {
    if (!item.star) {
      columns.push_back({rows_.add(item.expression), item.name});
      continue;
    }
    for (OutputColumn& each : rows_.pass_star(item.name, item.expression.offset)) {
      if (each.spread || !named_.contains(each.name)) columns.push_back(std::move(each));
    }
    if (columns.size() > 2 * max_list_size) {
      fail(item.expression.offset,
           fmt::format("this makes more than {} columns", 2 * max_list_size));
    }
  }
  return columns;
}

bool SelectRelation::absorb(const Syntax& condition) {
  std::optional<Syntax> inner = limited_ ? std::nullopt : translate(condition);
  if (inner) rows_.filter(std::move(*inner));
  return inner.has_value();
}

}  // namespace plait::query_layer
