// Binds a statement clause by clause, in the order in which SQL applies them.

#include <set>

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/expression/parser.hpp"
#include "protocol/topic.hpp"
#include "query_layer/sql/grouping.hpp"
#include "query_layer/sql/select_relation.hpp"
#include "query_layer/sql/spelling.hpp"
#include "query_layer/sql/window_columns.hpp"

namespace plait::query_layer {
namespace {

constexpr std::string_view statement_kind = "query";
/// A name of a column that is used again is replaced by a copy of its expression.
constexpr std::size_t max_copied_nodes = 100'000;

template <class Test>
const Syntax* find_node(std::span<Syntax* const> expressions, Test test) {
  const Syntax* found = nullptr;
  for (const Syntax* expression : expressions) {
    walk(*expression, [&](const Syntax& node) {
      if (found == nullptr && test(node)) found = &node;
      return found != nullptr || node.calls(protocol::over_call);
    });
  }
  return found;
}

class Planner {
 public:
  explicit Planner(const protocol::SourceText& source) : source_(source) {}

  std::unique_ptr<SelectRelation> select(Statement& statement) {
    lower_window_table(statement, source_);
    refuse_current_time_in_join(statement);
    RelationPtr input = from(statement);
    refuse_early_aliases(statement, *input);
    std::vector<std::string> order_shown;
    order_shown.reserve(statement.order.size());
    for (const SortItem& item : statement.order) order_shown.push_back(spell(item.expression));
    const std::vector<Syntax*> expressions = resolve_names(statement, *input);

    const bool grouped = std::ranges::any_of(statement.groups, is_window);
    if (grouped) {
      input = make_grouping(std::move(input), std::exchange(statement.where, {}),
                            std::move(statement.groups), expressions);
    } else {
      refuse_unbounded_groups(statement, expressions);
      if (find_node(expressions, [](const Syntax& node) {
            return node.calls(protocol::over_call);
          }) != nullptr) {
        input = make_lag(std::move(input), std::exchange(statement.where, {}), expressions);
      }
    }
    if ((statement.limit || !statement.order.empty()) && !input->windowed()) {
      fail(statement.order_offset,
           "a stream never ends, so ORDER BY and LIMIT work within each window; add GROUP BY with "
           "TUMBLE or HOP");
    }

    Projection rows(std::move(input));
    if (auto& condition = grouped ? statement.having : statement.where)
      rows.filter(std::move(*condition));
    for (std::size_t at = 0; at < statement.order.size(); ++at)
      rows.add_order(statement.order[at], order_shown[at]);
    rows.set_limit(statement.limit);
    return std::make_unique<SelectRelation>(std::move(rows), std::move(statement.items),
                                            statement.limit.has_value());
  }

 private:
  RelationPtr from(Statement& statement) {
    if (statement.from.as_of)
      fail(statement.from.offset, "FOR SYSTEM_TIME belongs to the right side of a join");
    RelationPtr relation = table(statement.from);
    for (JoinClause& clause : statement.joins)
      relation = make_join(std::move(relation), table(clause.table), clause);
    return relation;
  }

  RelationPtr table(TableReference& reference) {
    RelationPtr relation =
        reference.subquery ? select(*reference.subquery) : make_topic(source_, reference);
    relation->set_alias(reference.alias);
    return relation;
  }

  void refuse_current_time_in_join(const Statement& statement) const {
    if (statement.joins.empty()) return;
    const auto refuse_in = [&](const Syntax& expression) {
      walk(expression, [&](const Syntax& node) {
        if (!node.calls(protocol::now_call)) return false;
        fail(node.offset,
             "the current time is a message's $time, and a joined row has two; "
             "name one, as in TO_TIMESTAMP(a.$time)");
      });
    };
    for (const JoinClause& join : statement.joins) refuse_in(join.condition);
    if (statement.where) refuse_in(*statement.where);
    if (!statement.groups.empty()) return;
    for (const SelectItem& item : statement.items) refuse_in(item.expression);
  }

  /// In WHERE and in the SELECT list, a name is a field. Messages have no schema to say that there
  /// is none, so a column's name would be NULL there. A name that is selected as a field is one.
  void refuse_early_aliases(const Statement& statement, const Relation& input) const {
    std::set<std::string> aliases;
    std::set<protocol::Field::Step> fields;
    const auto check = [&](const Syntax& field) {
      const std::string& name = head_of(field);
      if (!aliases.contains(name) || fields.contains(name) || input.has(name).has_value() ||
          (field.field.path.size() > 1 && input.is_called(name))) {
        return;
      }
      fail(field.offset,
           fmt::format("{} is a name from AS, which is not known here; repeat its expression, or "
                       "use HAVING or a subquery. For a field of that name, put the table's alias "
                       "before it",
                       protocol::quote(name)));
    };
    for (const SelectItem& item : statement.items) {
      if (item.star) continue;
      if (statement.groups.empty() && item.expression.form != protocol::Form::field)
        for_each_field(item.expression, check);
      for_each_field(item.expression, [&](const Syntax& field) {
        const auto& path = field.field.path;
        const bool aliased = path.size() > 1 && input.is_called(head_of(field));
        if (!path.empty()) fields.insert(path[aliased ? 1 : 0]);
      });
      const auto& path = item.expression.field.path;
      if (path.empty() || path.back() != protocol::Field::Step(item.name))
        aliases.insert(item.name);
    }
    if (statement.where) for_each_field(*statement.where, check);
  }

  /// Returns the expressions that come after any grouping.
  std::vector<Syntax*> resolve_names(Statement& statement, const Relation& input) {
    std::vector<Syntax*> late;
    late.reserve(statement.order.size());
    for (SortItem& item : statement.order) late.push_back(&item.expression);
    for (Syntax* expression : late) {
      if (!use_position(*expression, statement.items)) use_aliases(*expression, statement.items);
    }
    if (statement.having) use_aliases(*late.emplace_back(&*statement.having), statement.items);
    for (Syntax& group : statement.groups) {
      if (!use_position(group, statement.items) && !is_window(group))
        use_aliases(group, statement.items, true);
    }
    for (SelectItem& item : statement.items) {
      if (!item.star) late.push_back(&item.expression);
    }

    std::vector<Syntax*> all = late;
    for (Syntax& group : statement.groups) all.push_back(&group);
    if (std::ranges::any_of(statement.groups, is_window)) {
      for (Syntax* expression : all) mark_window_bounds(*expression);
    }
    if (statement.where) all.push_back(&*statement.where);
    for (Syntax* expression : all)
      for_each_field(*expression, [&](Syntax& field) { input.qualify(field); });
    return late;
  }

  /// As in ORDER BY 2.
  bool use_position(Syntax& expression, const std::vector<SelectItem>& items) {
    const auto* position = std::get_if<protocol::Integer>(&expression.constant);
    if (position == nullptr) return false;
    if (*position < 1 || *position > items.size() ||
        items[static_cast<std::size_t>(*position - 1)].star) {
      fail(expression.offset, "the SELECT list has no such column");
    }
    copy(items[static_cast<std::size_t>(*position - 1)].expression, expression);
    return true;
  }

  /// With `fields_first`, a name that its own column is computed from stays the field of that name.
  void use_aliases(Syntax& expression, const std::vector<SelectItem>& items,
                   bool fields_first = false) {
    walk(expression, [&](Syntax& node) {
      if (node.field.path.size() != 1) return is_aggregate(node);
      const auto item = std::ranges::find(items, head_of(node), &SelectItem::name);
      if (item == items.end() || item->star) return true;
      bool hides = false;
      for_each_field(item->expression, [&](const Syntax& field) {
        hides = hides ||
                (!field.field.path.empty() && field.field.path.back() == node.field.path.back());
      });
      if (!hides || !fields_first) copy(item->expression, node);
      return true;
    });
  }

  void copy(const Syntax& from, Syntax& to) {
    walk(from, [&](const Syntax& /*node*/) {
      if (++copied_ > max_copied_nodes)
        fail(to.offset, "long columns are named too often; use a subquery");
      return false;
    });
    to.replace_by(from);
  }

  void refuse_unbounded_groups(const Statement& statement,
                               std::span<Syntax* const> expressions) const {
    const Syntax* culprit =
        statement.groups.empty() ? find_node(expressions, is_aggregate) : statement.groups.data();
    if (culprit != nullptr) {
      fail(culprit->offset,
           "without a window this would grow for ever and never give a result; "
           "group by one, like TUMBLE(ts, INTERVAL '10' SECOND)");
    }
    if (statement.having) fail(statement.having->offset, "HAVING needs GROUP BY; write WHERE");
  }

  [[noreturn]] void fail(std::size_t offset, std::string_view cause) const {
    throw protocol::ExpressionError(source_, offset, cause);
  }

  protocol::SourceText source_;
  std::size_t copied_ = 0;
};

}  // namespace

StepPtr plan_query(std::string_view sql) {
  const protocol::SourceText source{statement_kind, sql};
  if (!protocol::is_utf8(sql)) throw protocol::InputError("a query has to be UTF-8");
  Statement statement = parse_statement(source);
  const std::unique_ptr<SelectRelation> top = Planner(source).select(statement);
  top->make_output();
  return top->finish();
}

std::optional<Timing> timing_of_results(std::string_view sql, std::string_view clock) {
  const protocol::SourceText source{statement_kind, sql};
  try {
    Statement statement = parse_statement(source);
    protocol::Lexer lexer({statement_kind, clock});
    return Planner(source).select(statement)->time(protocol::parse_expression(lexer)).timing;
  } catch (const protocol::ExpressionError&) {
    return std::nullopt;
  }
}

void refuse_feedback(const Step& plan, std::string_view sql, std::string_view into) {
  for (const Scan* scan : scans_of(plan)) {
    if (!protocol::matches(scan->pattern, into)) continue;
    throw protocol::ExpressionError(
        {statement_kind, sql}, scan->offset,
        fmt::format("the results on {} would feed back into this", protocol::quote(into)));
  }
}

}  // namespace plait::query_layer
