// One SELECT, bound: a subquery to the relation around it, or the top of a plan.
#pragma once

#include "query_layer/sql/projection.hpp"

namespace plait::query_layer {

class SelectRelation final : public Relation {
 public:
  /// `items` are over `rows`' input.
  SelectRelation(Projection rows, std::vector<SelectItem> items, bool limited);

  [[nodiscard]] std::optional<bool> has(const std::string& name) const override;
  Column column(const Syntax& field) override;
  TimeColumn time(const Syntax& expression) override;
  std::vector<OutputColumn> star(const std::string& alias, std::size_t offset) override;
  bool absorb(const Syntax& condition) override;
  void read_retained() override { rows_.input().read_retained(); }
  bool take_any_order() override { return rows_.input().take_any_order(); }
  [[nodiscard]] bool windowed() const override { return rows_.input().windowed(); }
  StepPtr finish() override { return rows_.finish(); }

  /// Makes this the top of the plan, whose one column is each row's JSON.
  void make_output() { rows_.set_output(star({}, 0)); }

 private:
  /// What a field of this relation is over the input.
  [[nodiscard]] Syntax definition_of(const Syntax& field) const;
  /// The same for an expression, unless it names a computed column: copies of those would multiply.
  [[nodiscard]] std::optional<Syntax> translate(Syntax expression) const;

  Projection rows_;
  std::vector<SelectItem> items_;
  std::map<std::string, const SelectItem*> named_;
  std::map<protocol::Field, Column> columns_;
  bool limited_;
};

}  // namespace plait::query_layer
