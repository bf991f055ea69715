// Turns a filter's clauses into routes through a predicate index, and a message's value into the
// keys that lead along them. Keys are hashes: a collision costs a wasted candidate and no more.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <boost/container/static_vector.hpp>

#include "routing/match/formula.hpp"

namespace plait::routing {

using IndexKey = std::uint64_t;

/// What a step looks at. With a scale, that is the cell that the field's number falls in, on a
/// grid of cells 2^scale wide. A range lies in at most two cells of the grid that suits its width,
/// which turns it into keys, so that other tests can follow it: a box on a map takes both sides.
struct Axis {
  protocol::Field field;
  std::optional<int> scale;
  /// In place of the field.
  std::optional<Formula> formula{};

  auto operator<=>(const Axis&) const = default;
};

/// Lookups by key, each narrowing the one before, then at most one by range or by box.
struct IndexRoute {
  struct Step {
    Axis axis;
    /// Distinct.
    std::vector<IndexKey> keys;
  };
  /// Text that spells a number bounds both numbers and text, and a date both times and text.
  struct Range {
    Axis axis;
    std::optional<std::pair<double, double>> numbers;
    std::optional<std::pair<std::string, std::string>> texts;
    std::optional<std::pair<double, double>> times;
  };

  struct Side {
    protocol::Field field;
    double low;
    double high;
  };

  std::vector<Step> steps;
  std::optional<Range> range;
  /// In place of `range`, for more ranges of numbers than grids are good for.
  std::vector<Side> box;
};

/// A route for each clause, the same at every call. Together they end at no more nodes than the
/// filter's text has bytes, give or take a few.
std::vector<IndexRoute> routes_of(const protocol::Filter& filter);

/// The keys of all steps on this axis that the value may pass.
boost::container::static_vector<IndexKey, 2> keys_for(const Axis& axis,
                                                      const protocol::Datum& value);

/// Rounding keeps order, so what lies in a range still does once both are rounded.
std::optional<double> rounded_number(const protocol::Datum& value);
/// The same for the microseconds of a value that compares with dates as a time.
std::optional<double> rounded_time(const protocol::Datum& value);

}  // namespace plait::routing
