#include "query_layer/sql/relation.hpp"

namespace plait::query_layer {

void Relation::qualify(Syntax& field) const {
  auto& path = field.field.path;
  if (path.size() < 2 || head_of(field) != alias_ ||
      !std::holds_alternative<std::string>(path[1])) {
    return;
  }
  path.erase(path.begin());
  if (protocol::equal_ignoring_case(head_of(field), protocol::payload_name)) {
    field.field.source = protocol::Field::Source::payload;
    path.front() = std::string(protocol::payload_name);
  }
  const bool topic = protocol::equal_ignoring_case(head_of(field), "$topic");
  if (path.size() == 1 && (topic || protocol::equal_ignoring_case(head_of(field), "$time"))) {
    field.field = {topic ? protocol::Field::Source::topic : protocol::Field::Source::time};
  }
}

std::vector<Syntax> conjuncts_of(Syntax condition) {
  std::vector<Syntax> conjuncts;
  walk(condition, [&](Syntax& node) {
    if (node.form == protocol::Form::all) return false;
    conjuncts.push_back(std::move(node));
    return true;
  });
  return conjuncts;
}

std::optional<Syntax> conjunction_of(std::vector<Syntax> conjuncts) {
  if (conjuncts.empty()) return std::nullopt;
  if (conjuncts.size() == 1) return std::move(conjuncts.front());
  Syntax all = protocol::make_node(protocol::Form::all, conjuncts.front().offset);
  all.operands = std::move(conjuncts);
  return all;
}

const std::string& head_of(const Syntax& node) {
  static const std::string none;
  const auto& path = node.field.path;
  const auto* key = path.empty() ? nullptr : std::get_if<std::string>(&path.front());
  return key != nullptr ? *key : none;
}

Syntax column_reference(Column column, std::size_t offset) {
  return {.form = protocol::Form::field, .offset = offset, .field = {.path = {column}}};
}

std::optional<Column> referenced_column(const Syntax& node) {
  const auto& path = node.field.path;
  const auto* column = path.empty() ? nullptr : std::get_if<Column>(&path.front());
  return column != nullptr ? std::optional(*column) : std::nullopt;
}

}  // namespace plait::query_layer
