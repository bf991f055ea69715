// What the two kinds of join have in common: pairing rows, and the time of two inputs.
#pragma once

#include "query_layer/operators/row_operator.hpp"

namespace plait::query_layer {

class JoinOperator : public RowOperator, private protocol::Row {
 public:
  JoinOperator(const Join& plan, const Setup& setup, Partition partition)
      : RowOperator(setup, partition, plan.timing), plan_(plan) {}

  [[nodiscard]] Progress progress() const override;

 protected:
  static constexpr std::size_t left = 0;
  static constexpr std::size_t right = 1;

  [[nodiscard]] const Join& plan() const { return plan_; }

  /// Loads that side's row for the pairs that follow. The row has to outlive them.
  void load(std::size_t side, const HeldRow& row);
  /// Of the loaded rows.
  bool condition_holds();
  /// Gives out the loaded rows as one.
  void emit(Stamp stamp, Table& out);
  /// Gives out the left row with nulls, if this is a left join.
  void emit_alone(const Stamp& stamp, Table& out);

  /// Moves `least` on. A side that is idle goes by the other's time, or it would hold that up.
  void update_times();
  /// The least time that a side's rows are still expected to have.
  [[nodiscard]] EventTime least(std::size_t side) const { return least_.at(side); }
  void save_times(CellWriter& out) const;
  void restore_times(CellReader& in);

 private:
  Datum column(std::uint32_t index) override;

  const Join& plan_;
  std::array<std::vector<Datum>, 2> loaded_;
  std::array<bool, 2> incomplete_{};
  std::array<EventTime, 2> least_{dawn_of_time, dawn_of_time};
  protocol::Scratch scratch_;
};

}  // namespace plait::query_layer
