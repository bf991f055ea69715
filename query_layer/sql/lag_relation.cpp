#include <fmt/format.h>

#include "protocol/expression/parser.hpp"
#include "query_layer/sql/grouping.hpp"
#include "query_layer/sql/projection.hpp"
#include "query_layer/sql/spelling.hpp"

namespace plait::query_layer {
namespace {

constexpr std::size_t max_lag_distance = 1000;

class LagRelation final : public Relation {
 public:
  LagRelation(RelationPtr input, std::optional<Syntax> where)
      : Relation(input->source()), rows_(std::move(input)) {
    if (where) rows_.filter(std::move(*where));
  }

  void rewrite(Syntax& expression) {
    walk(expression, [&](Syntax& node) {
      if (node.calls(protocol::over_call))
        node.replace_by(column_reference(call(node), node.offset));
      return false;
    });
  }

  [[nodiscard]] bool is_called(std::string_view alias) const override {
    return rows_.input().is_called(alias);
  }
  void qualify(Syntax& field) const override { rows_.input().qualify(field); }
  [[nodiscard]] std::optional<bool> has(const std::string& name) const override {
    return rows_.input().has(name);
  }

  Column column(const Syntax& field) override { return shifted(rows_.add(field)); }

  TimeColumn time(const Syntax& expression) override {
    for_each_field(expression, [&](const Syntax& field) {
      if (referenced_column(field)) fail(field.offset, "a value from LAG cannot be a row's time");
    });
    if (lag_.timing && spell(expression) != order_) {
      fail(expression.offset, "the time of these rows is that of the ORDER BY in OVER");
    }
    ordering_.reset();
    const TimeColumn time = rows_.input().time(expression);
    return {shifted(rows_.pass(time.column)), lag_.timing ? Timing{} : time.timing};
  }

  std::vector<OutputColumn> star(const std::string& alias, std::size_t offset) override {
    std::vector<OutputColumn> columns = rows_.pass_star(alias, offset);
    for (OutputColumn& each : columns) each.column = shifted(each.column);
    return columns;
  }

  StepPtr finish() override {
    if (ordering_ && rows_.input().take_any_order()) lag_.order = rows_.add(*ordering_);
    const Timing timing = lag_.timing.value_or(Timing{});
    std::string signature = fmt::format("lag {} {} {}", lag_.timing.has_value(),
                                        timing.delay.count(), timing.grid.count());
    for (const Lag::Call& each : lag_.calls) {
      signature += fmt::format(", {} {} {}", each.argument, each.distance, each.fallback);
    }
    std::string description =
        "earlier values of each key, in the order of " + (lag_.timing ? order_ : "arrival");
    const std::size_t width = lag_.calls.size() + rows_.width();
    // Partitions would lose the order of arrival.
    const bool partitioned = lag_.timing.has_value();
    return make_step({std::move(lag_),
                      {rows_.finish()},
                      width,
                      partitioned,
                      std::move(signature),
                      std::move(description)});
  }

 private:
  [[nodiscard]] Column shifted(Column of_rows) const {
    return static_cast<Column>(lag_.calls.size()) + of_rows;
  }

  Column call(const Syntax& over) {
    const Syntax& function = over.operands[0];
    const std::vector<Syntax>& arguments = function.operands;
    if (!function.calls("LAG"))
      fail(function.offset, "only LAG takes OVER; for aggregates use GROUP BY with a window");
    if (arguments.empty() || arguments.size() > 3)
      fail(function.offset, "expected LAG(value[, distance[, default]])");
    set_frame(over.operands[1], over.operands[2]);

    protocol::Integer distance = 1;
    if (arguments.size() > 1) {
      const auto* given = std::get_if<protocol::Integer>(&arguments[1].constant);
      if (given == nullptr || *given < 1 || *given > max_lag_distance) {
        fail(arguments[1].offset,
             fmt::format("expected a distance from 1 to {}", max_lag_distance));
      }
      distance = *given;
    }
    lag_.calls.push_back({rows_.add(arguments[0]), static_cast<std::size_t>(distance),
                          rows_.add(arguments.size() == 3 ? arguments[2] : Syntax{})});
    return static_cast<Column>(lag_.calls.size() - 1);
  }

  void set_frame(const Syntax& keys, const Syntax& order) {
    const std::string frame = spell(keys) + spell(order);
    if (!frame_.empty()) {
      if (frame != frame_)
        fail(keys.offset,
             "every OVER of one SELECT has to be the same; use a subquery for another");
      return;
    }
    frame_ = frame;
    rows_.set_keys(keys.operands, false);
    if (order.operands.empty()) return;
    lag_.timing = rows_.set_time(order.operands[0]);
    order_ = spell(order.operands[0]);
    ordering_ = order.operands[0];
  }

  Projection rows_;
  Lag lag_;
  std::string frame_;
  std::string order_;
  /// The ORDER BY, unless a later step needs it as a time.
  std::optional<Syntax> ordering_;
};

}  // namespace

RelationPtr make_lag(RelationPtr input, std::optional<Syntax> where,
                     std::span<Syntax* const> expressions) {
  auto lag = std::make_unique<LagRelation>(std::move(input), std::move(where));
  for (Syntax* expression : expressions) lag->rewrite(*expression);
  return lag;
}

}  // namespace plait::query_layer
