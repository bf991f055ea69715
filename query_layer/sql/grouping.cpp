#include "query_layer/sql/grouping.hpp"

#include <numeric>

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"
#include "protocol/expression/parser.hpp"
#include "protocol/expression/time_syntax.hpp"
#include "query_layer/sql/projection.hpp"
#include "query_layer/sql/spelling.hpp"
#include "query_layer/sql/window_columns.hpp"

namespace plait::query_layer {
namespace {

/// A window of HOP is merged from this many panes at most.
constexpr std::int64_t max_panes = 3600;

constexpr auto aggregations = std::to_array<std::pair<std::string_view, Aggregation>>({
    {"COUNT", Aggregation::count},
    {"COUNT_DISTINCT", Aggregation::count_distinct},
    {"SUM", Aggregation::sum},
    {"AVG", Aggregation::average},
    {"MIN", Aggregation::least},
    {"MAX", Aggregation::greatest},
    {"STDDEV", Aggregation::deviation},
    {"STDDEV_SAMP", Aggregation::deviation},
    {"STDDEV_POP", Aggregation::population_deviation},
    {"VARIANCE", Aggregation::variance},
    {"VAR_SAMP", Aggregation::variance},
    {"VAR_POP", Aggregation::population_variance},
    {"FIRST_VALUE", Aggregation::first},
    {"LAST_VALUE", Aggregation::last},
    {"FIRST", Aggregation::first},
    {"LAST", Aggregation::last},
    {"APPROX_PERCENTILE", Aggregation::percentile},
});

std::optional<Aggregation> aggregation_of(const Syntax& node) {
  for (const auto& [name, function] : aggregations) {
    if (node.calls(name)) return function;
  }
  return std::nullopt;
}

class GroupRelation final : public Relation {
 public:
  GroupRelation(RelationPtr input, std::optional<Syntax> where, std::vector<Syntax> groups)
      : Relation(input->source()), rows_(std::move(input)) {
    if (where) rows_.filter(std::move(*where));
    std::vector<Syntax> keys;
    for (Syntax& group : groups) {
      if (is_window(group)) {
        set_window(group);
      } else if (!referenced_column(group)) {
        if (follows_from_window(group)) {
          // It tells no rows apart, but has a place among the keys of a checkpoint.
          group = {};
        } else {
          keys_.try_emplace(spell(group), Aggregate::first_key + keys.size());
        }
        keys.push_back(std::move(group));
      }
    }
    aggregate_.keys = keys.size();
    rows_.set_keys(keys, false);
  }

  void rewrite(Syntax& expression) {
    walk(expression, [&](Syntax& node) {
      if (node.form == protocol::Form::constant || referenced_column(node)) return true;
      if (node.calls(protocol::over_call)) return true;
      const std::string text = spell(node);
      if (const auto key = keys_.find(text); key != keys_.end()) {
        node.replace_by(column_reference(key->second, node.offset));
      } else if (node.calls(protocol::now_call)) {
        node.replace_by(column_reference(Aggregate::end_text, node.offset));
      } else if (is_aggregate(node)) {
        node.replace_by(column_reference(call(node, text), node.offset));
      } else if (node.form == protocol::Form::call && !is_window(node) && !node.calls("LAG") &&
                 !node.calls(protocol::interval_call) &&
                 protocol::find_function(node.function) == nullptr) {
        std::vector<std::string_view> known = protocol::function_names();
        for (const auto& [name, function] : aggregations) known.push_back(name);
        const std::string near = protocol::suggestion(node.function, known);
        fail(node.offset,
             "unknown function " + protocol::quote(node.function) +
                 (near.ends_with('?') ? near
                                      : "; the aggregates are COUNT, SUM, AVG, MIN, MAX, STDDEV, "
                                        "VARIANCE, FIRST_VALUE, LAST_VALUE and APPROX_PERCENTILE"));
      }
      return false;
    });
    // `column` refuses any field that is left.
    for_each_field(expression, [&](const Syntax& field) { column(field); });
  }

  [[nodiscard]] std::optional<bool> has(const std::string& /*name*/) const override {
    return false;
  }

  Column column(const Syntax& field) override {
    if (const auto number = referenced_column(field)) return *number;
    fail(field.offset, protocol::printable(spell(field.field)) +
                           " is neither in GROUP BY nor inside an aggregate");
  }

  TimeColumn time(const Syntax& expression) override {
    const bool fixed = aggregate_.window == WindowKind::fixed;
    const std::optional<Column> bound = referenced_column(expression);
    if (bound == Aggregate::end_text) return {Aggregate::end_micros, {Micros(-1)}};
    if (is_window_time(expression))
      return {Aggregate::end_micros, {-window_time_shift - Micros(1)}, window_time_shift};
    if (bound == Aggregate::start_text && fixed) {
      // Weeks start on Monday, and 1970 did not.
      const bool weekly = aggregate_.slide % std::chrono::weeks(1) == Micros(0);
      const Micros grid = weekly ? std::chrono::days(1) : aggregate_.slide;
      return {Aggregate::start_micros, {aggregate_.size - Micros(1), grid}};
    }
    fail(expression.offset, fixed ? "the time of a window's row is window_start or window_end"
                                  : "the time of a session's row is window_end");
  }

  std::vector<OutputColumn> star(const std::string& /*alias*/, std::size_t offset) override {
    fail(offset, "* does not go with GROUP BY; name the columns");
  }

  [[nodiscard]] bool windowed() const override { return aggregate_.window == WindowKind::fixed; }

  StepPtr finish() override {
    const auto& [window, slide, size, timing, keys, calls] = aggregate_;
    std::string signature = fmt::format("aggregate {} {} {} {} {}", windowed(), slide.count(),
                                        size.count(), timing.delay.count(), timing.grid.count());
    for (const AggregateCall& each : calls) {
      signature +=
          fmt::format(", {} {} {}", static_cast<int>(each.function), each.argument, each.fraction);
    }
    std::string description =
        (windowed() ? "windows of " : "sessions with a gap of ") + protocol::format_duration(size);
    if (slide != size) description += " every " + protocol::format_duration(slide);
    for (const auto& [text, place] : keys_)
      description += (text == keys_.begin()->first ? " by " : ", ") + text;
    for (const auto& [text, place] : calls_)
      description += (text == calls_.begin()->first ? ": " : ", ") + text;
    const std::size_t width = Aggregate::first_key + keys + calls.size();
    const bool partitioned = keys > 0;
    return make_step({std::move(aggregate_),
                      {rows_.finish()},
                      width,
                      partitioned,
                      std::move(signature),
                      std::move(description)});
  }

 private:
  [[nodiscard]] bool follows_from_window(const Syntax& key) const {
    const Syntax* bound = nullptr;
    bool others = false;
    for_each_field(key, [&](const Syntax& field) {
      if (referenced_column(field)) bound = &field;
      others = others || !referenced_column(field);
    });
    if (bound != nullptr && others)
      fail(bound->offset, "a key cannot combine a window's bound with a field");
    return bound != nullptr || (key.form == protocol::Form::constant &&
                                std::holds_alternative<protocol::Null>(key.constant));
  }

  void set_window(const Syntax& window) {
    if (aggregate_.size > Micros(0)) fail(window.offset, "GROUP BY takes one window");
    const bool hop = window.calls("HOP");
    if (window.operands.size() != (hop ? 3 : 2)) {
      fail(window.offset,
           "expected TUMBLE(time, size), HOP(time, slide, size) or SESSION(time, gap)");
    }
    if (window.calls("SESSION")) aggregate_.window = WindowKind::session;
    const Micros slide = aggregate_.slide = length(window.operands[1]);
    const Micros size = aggregate_.size = length(window.operands.back());
    if (slide > size) {
      fail(window.operands[1].offset,
           "the slide is longer than the size; HOP takes the slide first");
    }
    if (size.count() / std::gcd(slide.count(), size.count()) > max_panes) {
      fail(window.offset,
           fmt::format(
               "the size may be {} times the longest interval that divides both it and the slide",
               max_panes));
    }
    const Syntax& time = window.operands[0];
    aggregate_.timing = rows_.set_time(time.calls(protocol::now_call) ? time.operands[0] : time);
  }

  [[nodiscard]] Micros length(const Syntax& interval) const {
    const std::optional<Micros> micros = protocol::interval_of(interval);
    if (micros <= Micros(0))
      fail(interval.offset, "expected a positive interval, like INTERVAL '10' SECOND");
    return *micros;
  }

  Column call(const Syntax& node, const std::string& text) {
    const auto [place, fresh] =
        calls_.try_emplace(text, Aggregate::first_key + aggregate_.keys + aggregate_.calls.size());
    if (!fresh) return place->second;
    const Aggregation function = *aggregation_of(node);
    double fraction = 0;
    if (function == Aggregation::percentile) {
      const auto given = node.operands.size() == 2
                             ? protocol::as_exact(borrow(node.operands[1].constant))
                             : std::nullopt;
      if (!given || *given < 0 || *given > 1) {
        fail(node.offset, "APPROX_PERCENTILE takes a value and a fraction from 0 to 1");
      }
      fraction = static_cast<double>(*given);
    } else if (node.operands.size() != 1) {
      fail(node.offset,
           fmt::format("{} takes 1 argument, not {}", node.function, node.operands.size()));
    }
    aggregate_.calls.push_back({function, rows_.add(node.operands[0]), fraction});
    return place->second;
  }

  Projection rows_;
  Aggregate aggregate_;
  /// By their spelling.
  std::map<std::string, Column> keys_;
  std::map<std::string, Column> calls_;
};

}  // namespace

bool is_aggregate(const Syntax& node) {
  return aggregation_of(node).has_value();
}

bool is_window(const Syntax& node) {
  return node.calls("TUMBLE") || node.calls("HOP") || node.calls("SESSION");
}

RelationPtr make_grouping(RelationPtr input, std::optional<Syntax> where,
                          std::vector<Syntax> groups, std::span<Syntax* const> expressions) {
  auto grouping =
      std::make_unique<GroupRelation>(std::move(input), std::move(where), std::move(groups));
  for (Syntax* expression : expressions) grouping->rewrite(*expression);
  return grouping;
}

}  // namespace plait::query_layer
