// What the operators other than the scan have in common: each takes the rows of its partition one
// by one, and knows how far its inputs have come.
#pragma once

#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

class RowOperator : public Operator {
 public:
  /// Without a partition it takes every row.
  explicit RowOperator(std::optional<std::uint8_t> partition) : partition_(partition) {}

  void take(const Piece& piece, Table& out) override;
  void save(CellWriter& out) const final;
  void restore(CellReader& in) final;

 protected:
  virtual void take_row(std::size_t side, TableRow& row, Table& out) = 0;
  /// An input has come further.
  virtual void advance(Table& /*out*/) {}
  virtual void save_state(CellWriter& /*out*/) const {}
  virtual void restore_state(CellReader& /*in*/) {}

  [[nodiscard]] const Progress& input(std::size_t side = 0) const { return inputs_.at(side); }

 private:
  std::optional<std::uint8_t> partition_;
  std::array<Progress, 2> inputs_;
};

/// The greatest multiple of `step` that is not after `time`.
EventTime round_down(EventTime time, Micros step);
/// The least time that a row can have once its input has this watermark.
EventTime least_time(EventTime watermark, const Timing& timing);

}  // namespace plait::query_layer
