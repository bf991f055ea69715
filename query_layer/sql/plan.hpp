// A bound query: a tree of steps with numbered columns. It never changes, so threads may share it.
//
// The steps that hold state are keyed. Each reads from a Select that gives its rows their keys and
// times, and writes to a Select that puts the rows of its partitions into one order.
#pragma once

#include "protocol/expression/filter.hpp"
#include "protocol/expression/term.hpp"

namespace plait::query_layer {

using protocol::EventTime;
using protocol::Micros;
using protocol::Term;
using Column = std::uint32_t;
using FilterPtr = std::shared_ptr<const protocol::Filter>;

/// Reads messages. Column 0 is the event time in microseconds, and the fields follow.
struct Scan {
  std::string pattern;
  /// Where the statement names it.
  std::size_t offset = 0;
  /// An empty path is the whole message, as an object.
  std::vector<protocol::Field> fields{};
  FilterPtr filter{};
  /// Gives the event time. Null if no step needs one.
  FilterPtr clock{};
  /// It starts with the retained messages.
  bool retained = false;
  /// The clock only puts rows in order, so it may give any number or text.
  bool any_order = false;
  /// It rejects what its filter cannot read. Of the parts of a query, only the first does.
  bool tells_unreadable = true;
};

struct SortKey {
  Term term;
  bool descending;
  bool nulls_first;
};

struct OutputColumn {
  Column column;
  /// For one that is spread: what goes before a member's name if that is taken.
  std::string name;
  /// It holds an object, whose members become the result's.
  bool spread = false;
};

/// Filters rows, computes columns, and keeps the first rows of each window.
struct Select {
  std::optional<Term> condition{};
  std::vector<Term> columns{};
  std::vector<SortKey> order{};
  std::optional<std::size_t> limit{};

  std::vector<Term> keys{};
  /// Keys are as equal as `=` finds them, so text may be a number, and NULL is no key.
  bool keys_join = false;
  /// The input's column that has the time for the next step, in microseconds.
  std::optional<Column> time{};

  /// If there are any, the one column that comes out is the JSON of these.
  std::vector<OutputColumn> output{};
};

/// What an input's watermark says of one of its times: no row to come has a time that is more than
/// `delay` behind it, and every time is a multiple of `grid`.
struct Timing {
  Micros delay{};
  Micros grid{1};
};

enum class WindowKind : std::uint8_t { fixed, session };

enum class Aggregation : std::uint8_t {
  count,
  count_distinct,
  sum,
  average,
  least,
  greatest,
  deviation,
  population_deviation,
  variance,
  population_variance,
  first,
  last,
  percentile,
};

struct AggregateCall {
  Aggregation function;
  Column argument;
  double fraction = 0;
};

/// Its columns are the four below, the keys, and then the calls.
struct Aggregate {
  enum : Column { start_micros, end_micros, start_text, end_text, first_key };

  WindowKind window = WindowKind::fixed;
  /// For sessions, both are the gap.
  Micros slide{};
  Micros size{};
  Timing timing{};
  std::size_t keys = 0;
  std::vector<AggregateCall> calls{};
};

struct Join {
  enum class Kind : std::uint8_t { interval, latest_by_time, latest_by_arrival };
  struct Source {
    /// 0 for the left, 1 for the right.
    std::size_t side;
    Column column;
    auto operator<=>(const Source&) const = default;
  };

  Kind kind = Kind::interval;
  bool outer = false;
  /// The right time, less the left, lies between these or on them.
  Micros lower{};
  Micros upper{};
  std::array<Timing, 2> timing{};
  std::vector<Source> columns{};
  /// Over the join's own columns.
  std::optional<Term> condition{};
};

/// Its columns are those of the calls, and then those of the input.
struct Lag {
  struct Call {
    Column argument;
    std::size_t distance;
    Column fallback;
  };

  /// Without it, rows count in the order of their arrival.
  std::optional<Timing> timing{};
  std::vector<Call> calls{};
  /// Orders the rows of one time, if that stands for a value which need not be a time.
  std::optional<Column> order{};
};

/// The partitions that leave `index` when divided by `of`, which is 1, 2, 4 or 8.
struct Part {
  std::uint8_t of = 1;
  std::uint8_t index = 0;

  [[nodiscard]] bool valid() const {
    return std::has_single_bit(of) && of <= protocol::partitions && index < of;
  }
  [[nodiscard]] bool holds(std::size_t partition) const { return partition % of == index; }
};

struct Step;
using StepPtr = std::shared_ptr<const Step>;

struct Step {
  std::variant<Scan, Select, Aggregate, Join, Lag> work;
  std::vector<StepPtr> inputs;
  std::size_t width;
  /// Its rows may be spread over partitions by their keys.
  bool partitioned;
  /// Steps with equal signatures and equal inputs give equal rows.
  std::string signature;
  /// For people.
  std::string description;
  Part part{};
};

/// Throws ExpressionError, also if the state would grow without bound.
StepPtr plan_query(std::string_view sql);

/// What the watermark of that query says of the times that `clock` reads from its results. Nothing
/// if it says nothing.
std::optional<Timing> timing_of_results(std::string_view sql, std::string_view clock);

/// A line for each step, with its inputs indented below it.
std::vector<std::string> describe_plan(const Step& plan);

/// Whether the test holds of the plan or of any step in it.
template <class Test>
bool has_step(const Step& plan, const Test& test) {
  return test(plan) || std::ranges::any_of(plan.inputs, [&](const StepPtr& input) {
           return has_step(*input, test);
         });
}

inline bool joins_by_arrival(const Step& step) {
  const auto* join = std::get_if<Join>(&step.work);
  return join != nullptr && join->kind == Join::Kind::latest_by_arrival;
}

/// How many of its steps keep state.
std::size_t count_keepers(const Step& plan);

/// From left to right.
std::vector<const Scan*> scans_of(const Step& plan);
/// Without those that equal an earlier one: a scan for each feed that the plan gets in a dataflow,
/// in the order of the feeds. Checkpoints and entries name a feed by its place here.
std::vector<const Scan*> distinct_scans_of(const Step& plan);

/// Throws ExpressionError if the query would read what it publishes on `into`.
void refuse_feedback(const Step& plan, std::string_view sql, std::string_view into);

}  // namespace plait::query_layer
