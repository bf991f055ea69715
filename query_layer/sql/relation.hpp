// What a FROM clause offers to the expressions above it. Messages have no schema, so binding works
// by demand: a relation gains a column whenever one is asked for, and becomes a step only at the
// end. Every function throws ExpressionError.
#pragma once

#include "query_layer/sql/plan.hpp"
#include "query_layer/sql/statement.hpp"

namespace plait::query_layer {

struct TimeColumn {
  /// In microseconds.
  Column column;
  Timing timing;
  /// What has yet to be added to the column. A subquery does that for the grouping within it.
  Micros shift{};
};

class Relation {
 public:
  explicit Relation(const protocol::SourceText& source) : source_(source) {}
  Relation(const Relation&) = delete;
  Relation& operator=(const Relation&) = delete;
  virtual ~Relation() = default;

  /// What it is called in a FROM clause.
  void set_alias(std::string alias) { alias_ = std::move(alias); }
  [[nodiscard]] virtual bool is_called(std::string_view alias) const { return alias == alias_; }
  /// Gives a field the one spelling that the functions below expect.
  virtual void qualify(Syntax& field) const;
  /// Whether it has a column of that name; nothing if only its messages can tell.
  [[nodiscard]] virtual std::optional<bool> has(const std::string& name) const = 0;

  virtual Column column(const Syntax& field) = 0;
  /// Makes the expression the event time of the rows, if it can be.
  virtual TimeColumn time(const Syntax& expression) = 0;
  /// What `alias.*` stands for, or `*` if that is empty.
  virtual std::vector<OutputColumn> star(const std::string& alias, std::size_t offset) = 0;
  /// Returns true if it will apply the condition itself, nearer to the sources.
  virtual bool absorb(const Syntax& /*condition*/) { return false; }
  /// Its topics are to start with their retained messages.
  virtual void read_retained() {}
  /// Its time only puts its rows in order. Returns whether it then takes any value as one.
  virtual bool take_any_order() { return false; }
  /// Its rows are the results of windows of one size, and each window's come together.
  [[nodiscard]] virtual bool windowed() const { return false; }

  /// Turns the relation into a step. No other call may follow.
  virtual StepPtr finish() = 0;

  [[nodiscard]] const protocol::SourceText& source() const { return source_; }
  [[noreturn]] void fail(std::size_t offset, std::string_view cause) const {
    throw protocol::ExpressionError(source_, offset, cause);
  }

 protected:
  [[nodiscard]] const std::string& alias() const { return alias_; }

 private:
  protocol::SourceText source_;
  std::string alias_;
};

using RelationPtr = std::unique_ptr<Relation>;

/// The object itself is not const, so that plan_part may narrow a plan before anybody shares it.
inline StepPtr make_step(Step step) {
  return std::make_shared<Step>(std::move(step));
}

RelationPtr make_topic(const protocol::SourceText& source, const TableReference& table);
RelationPtr make_join(RelationPtr left, RelationPtr right, JoinClause& clause);

/// Calls `visit` on the nodes from the top down, and leaves out those below one for which it is
/// true.
template <class Node, class Visit>
void walk(Node& node, const Visit& visit) {
  if (visit(node)) return;
  for (Node& operand : node.operands) walk(operand, visit);
}

template <class Node, class Visit>
void for_each_field(Node& root, const Visit& visit) {
  walk(root, [&](Node& node) {
    if (node.form != protocol::Form::field) return false;
    visit(node);
    return true;
  });
}

/// The operands of its ANDs.
std::vector<Syntax> conjuncts_of(Syntax condition);
std::optional<Syntax> conjunction_of(std::vector<Syntax> conjuncts);

/// The first key of a field; empty for any other node.
const std::string& head_of(const Syntax& node);

/// A field that no text can spell, and that stands for a column by its number.
Syntax column_reference(Column column, std::size_t offset = 0);
std::optional<Column> referenced_column(const Syntax& node);

}  // namespace plait::query_layer
