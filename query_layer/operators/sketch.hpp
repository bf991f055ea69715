// Percentiles in bounded memory, after DDSketch (Masson, Rim and Lee, 2019): values are counted in
// buckets whose bounds grow by a constant factor, so an answer is within 1% of a true value.
#pragma once

#include <boost/container/flat_map.hpp>

#include "query_layer/operators/cells.hpp"

namespace plait::query_layer {

class Sketch {
 public:
  void add(double value);
  void merge(const Sketch& other);
  /// The least value with that fraction of all at or below it. NULL if there are none.
  [[nodiscard]] Datum percentile(double fraction) const;

  [[nodiscard]] std::size_t bytes() const { return counts_.size() * sizeof(*counts_.begin()); }
  void save(CellWriter& out) const;
  void restore(CellReader& in);

 private:
  /// Buckets ascend with their values, and 0 holds zero.
  boost::container::flat_map<std::int32_t, std::uint64_t> counts_;
  double least_ = std::numeric_limits<double>::max();
  double greatest_ = std::numeric_limits<double>::lowest();
};

}  // namespace plait::query_layer
