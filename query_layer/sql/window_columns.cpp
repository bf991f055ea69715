#include "query_layer/sql/window_columns.hpp"

#include <set>

#include "protocol/expression/time_syntax.hpp"
#include "query_layer/sql/grouping.hpp"

namespace plait::query_layer {
namespace {

enum class WindowColumn : std::uint8_t { start, end, time };

std::optional<WindowColumn> window_column_named(const protocol::Field::Step& step) {
  const auto* name = std::get_if<std::string>(&step);
  if (name == nullptr) return std::nullopt;
  if (protocol::equal_ignoring_case(*name, "window_start")) return WindowColumn::start;
  if (protocol::equal_ignoring_case(*name, "window_end")) return WindowColumn::end;
  if (protocol::equal_ignoring_case(*name, "window_time")) return WindowColumn::time;
  return std::nullopt;
}

std::optional<WindowColumn> window_column_of(const Syntax& node) {
  return node.field.path.size() == 1 ? window_column_named(node.field.path[0]) : std::nullopt;
}

/// `function` takes a time and microseconds.
Syntax call_with_micros(std::string_view function, Syntax time, Micros length) {
  const std::size_t offset = time.offset;
  return protocol::make_call(function, offset, std::move(time),
                             protocol::make_constant(offset, protocol::Integer(length.count())));
}

class WindowTable {
 public:
  WindowTable(Statement& statement, const protocol::SourceText& source)
      : statement_(statement), source_(source), window_(statement.groups.back()) {
    for_each_field(window_.operands[0], [&](const Syntax& field) {
      if (const auto column = window_column_of(field)) of_input_.insert(*column);
    });
  }

  void lower() {
    for (SelectItem& item : statement_.items) lower_late(item.expression);
    for (SortItem& item : statement_.order) lower_late(item.expression);
    if (statement_.having) lower_late(*statement_.having);
    for (Syntax& group : statement_.groups) {
      if (is_window(group)) continue;
      // A bound with the table's alias is a key in checkpoints, where it has always been NULL.
      if (is_aliased(group)) group = {};
      drop_alias(group);
    }
    for (JoinClause& join : statement_.joins) {
      drop_alias(join.condition);
      compute_for_each_row(join.condition);
    }
    if (statement_.where) lower_where();
  }

 private:
  void lower_late(Syntax& expression) const {
    drop_alias(expression);
    walk(expression, [&](Syntax& node) {
      if (is_aggregate(node)) compute_for_each_row(node);
      return is_aggregate(node);
    });
  }

  void lower_where() {
    drop_alias(*statement_.where);
    std::vector<Syntax> on_rows;
    std::vector<Syntax> on_windows;
    for (Syntax& conjunct : conjuncts_of(std::move(*statement_.where))) {
      std::size_t fields = 0;
      std::size_t bounds = 0;
      bool aggregates = false;
      walk(conjunct, [&](const Syntax& node) {
        fields += node.form == protocol::Form::field ? 1 : 0;
        bounds += own_column(node) ? 1 : 0;
        aggregates = aggregates || is_aggregate(node);
        return false;
      });
      if (bounds > 0 && bounds == fields && !aggregates) {
        mark_window_bounds(on_windows.emplace_back(std::move(conjunct)));
      } else {
        compute_for_each_row(on_rows.emplace_back(std::move(conjunct)));
      }
    }
    if (statement_.having) on_windows.push_back(std::move(*statement_.having));
    statement_.where = conjunction_of(std::move(on_rows));
    statement_.having = conjunction_of(std::move(on_windows));
  }

  void compute_for_each_row(Syntax& expression) const {
    for_each_field(expression, [&](Syntax& field) {
      const std::optional<WindowColumn> column = own_column(field);
      if (!column) return;
      if (!window_.calls("TUMBLE")) {
        throw protocol::ExpressionError(
            source_, field.offset,
            "before the grouping, only TUMBLE gives a row one window; with HOP and SESSION, use "
            "the bounds outside of aggregates, and compare them only with constants in WHERE");
      }
      // The grouping refuses a size that is no interval.
      const Micros size = protocol::interval_of(window_.operands.back()).value_or(Micros(0));
      Syntax bound = call_with_micros("WINDOW_FLOOR", window_.operands[0], size);
      if (column != WindowColumn::start) {
        bound = call_with_micros("ADD_MICROS", std::move(bound),
                                 column == WindowColumn::end ? size : size + window_time_shift);
      }
      field.replace_by(std::move(bound));
    });
  }

  [[nodiscard]] std::optional<WindowColumn> own_column(const Syntax& node) const {
    const std::optional<WindowColumn> column = window_column_of(node);
    return column && !of_input_.contains(*column) ? column : std::nullopt;
  }

  [[nodiscard]] bool is_aliased(const Syntax& node) const {
    const auto& path = node.field.path;
    return path.size() == 2 && head_of(node) == statement_.from.alias &&
           window_column_named(path[1]);
  }

  void drop_alias(Syntax& expression) const {
    for_each_field(expression, [&](Syntax& field) {
      if (is_aliased(field)) field.field.path.erase(field.field.path.begin());
    });
  }

  Statement& statement_;
  protocol::SourceText source_;
  const Syntax& window_;
  /// The input has these itself, as its time is made of them. Before the grouping they are its own.
  std::set<WindowColumn> of_input_;
};

}  // namespace

void mark_window_bounds(Syntax& expression) {
  walk(expression, [](Syntax& node) {
    const auto calls_for = [&](const std::string& end) {
      return node.calls("TUMBLE_" + end) || node.calls("HOP_" + end) ||
             node.calls("SESSION_" + end);
    };
    const std::optional<WindowColumn> column = window_column_of(node);
    if (column == WindowColumn::start || calls_for("start")) {
      node.replace_by(column_reference(Aggregate::start_text, node.offset));
    } else if (column == WindowColumn::end || calls_for("end")) {
      node.replace_by(column_reference(Aggregate::end_text, node.offset));
    } else if (column == WindowColumn::time || calls_for("rowtime")) {
      node.replace_by(call_with_micros(
          "ADD_MICROS", column_reference(Aggregate::end_text, node.offset), window_time_shift));
    }
    return is_aggregate(node) || is_window(node);
  });
}

bool is_window_time(const Syntax& expression) {
  if (!expression.calls("ADD_MICROS") || expression.operands.size() != 2) return false;
  const auto* shift = std::get_if<protocol::Integer>(&expression.operands[1].constant);
  return referenced_column(expression.operands[0]) == Aggregate::end_text && shift != nullptr &&
         *shift == window_time_shift.count();
}

void lower_window_table(Statement& statement, const protocol::SourceText& source) {
  if (statement.window_in_from) WindowTable(statement, source).lower();
}

}  // namespace plait::query_layer
