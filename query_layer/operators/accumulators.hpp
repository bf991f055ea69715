// The running values of aggregate functions. Each takes values that are not NULL, and can be merged
// with another of its kind, which is how panes become windows and sessions grow together.
#pragma once

#include <boost/unordered/unordered_flat_set.hpp>

#include "query_layer/operators/sketch.hpp"
#include "query_layer/sql/plan.hpp"

namespace plait::query_layer {

/// For COUNT, SUM and AVG. Integers are summed exactly, and reals by Neumaier's compensated sum.
class Total {
 public:
  void add(const AggregateCall& call, const Datum& value, EventTime time);
  void merge(const AggregateCall& call, const Total& other);
  [[nodiscard]] Datum result(const AggregateCall& call) const;
  static std::size_t bytes() { return 0; }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  protocol::Integer whole_ = 0;
  double real_ = 0;
  /// What rounding has taken from `real_`.
  double error_ = 0;
  std::uint64_t count_ = 0;
  bool has_real_ = false;

  void add_whole(protocol::Integer whole);
  void add_real(double real);
};

/// For deviations and variances, by Welford's method (1962) in its pairwise form.
class Moments {
 public:
  void add(const AggregateCall& call, const Datum& value, EventTime time);
  void merge(const AggregateCall& call, const Moments& other);
  [[nodiscard]] Datum result(const AggregateCall& call) const;
  static std::size_t bytes() { return 0; }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  double count_ = 0;
  double mean_ = 0;
  double squares_ = 0;
};

/// For MIN, MAX, FIRST_VALUE and LAST_VALUE. Beside numbers or dates, MIN and MAX take other values
/// for placeholders, such as "n/a", and leave them out.
class Winner {
 public:
  void add(const AggregateCall& call, const Datum& value, EventTime time);
  void merge(const AggregateCall& call, const Winner& other);
  [[nodiscard]] Datum result(const AggregateCall& call) const;
  [[nodiscard]] std::size_t bytes() const { return cell_.size(); }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  /// Empty until there is a value. For MIN and MAX, a cell for the best value of each kind.
  Bytes cell_;
  EventTime time_;
};

class Distinct {
 public:
  void add(const AggregateCall& call, const Datum& value, EventTime time);
  void merge(const AggregateCall& call, const Distinct& other);
  [[nodiscard]] Datum result(const AggregateCall& call) const;
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  void insert(Bytes key);

  boost::unordered_flat_set<Bytes, KeyHash> keys_;
  std::size_t bytes_ = 0;
};

class Percentile : public Sketch {
 public:
  void add(const AggregateCall& call, const Datum& value, EventTime time);
  void merge(const AggregateCall& /*call*/, const Percentile& other) { Sketch::merge(other); }
  [[nodiscard]] Datum result(const AggregateCall& call) const { return percentile(call.fraction); }
};

using Accumulator = std::variant<Total, Moments, Winner, Distinct, Percentile>;

Accumulator make_accumulator(Aggregation function);

}  // namespace plait::query_layer
