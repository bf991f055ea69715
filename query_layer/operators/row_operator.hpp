// What the operators other than the scan have in common: each takes the rows of its partition one
// by one, and knows how far its inputs have come.
//
// An operator gives its first answer when the watermark allows, and keeps the state behind it for
// the input's `reach`. A row that changes an answer then makes it retract the old row and insert
// the new one, as in the Dataflow model (Akidau et al., 2015). The oldest of that state goes early
// if the operator passes its allowance. A row that needs forgotten state is rejected as late.
#pragma once

#include "query_layer/operators/kinds.hpp"
#include "query_layer/operators/spans.hpp"

namespace plait::query_layer {

class RowOperator : public Operator {
 public:
  RowOperator(const Setup& setup, Partition partition, const std::array<Timing, 2>& timing = {});

  void take(const Piece& piece, Table& out) override;
  void save(CellWriter& out) const final;
  void restore(CellReader& in) final;

 protected:
  /// Takes an insertion or a retraction.
  virtual void take_row(std::size_t side, TableRow& row, Table& out) = 0;
  virtual void take_deletion(std::size_t /*side*/, TableRow& /*row*/, Table& /*out*/) {}
  /// An input has come further.
  virtual void advance(Table& /*out*/) {}
  /// Forgets the oldest thing that only a correction would need, if its answer is at least `age`
  /// behind the watermark. Returns whether there was one.
  virtual bool forget_oldest(Micros age) = 0;
  virtual void save_state(CellWriter& out) const = 0;
  virtual void restore_state(CellReader& in) = 0;

  [[nodiscard]] const Progress& input(std::size_t side = 0) const {
    return inputs_.at(side).progress;
  }
  [[nodiscard]] bool over_allowance() const;
  /// Times before this are too late for the row, whatever state there is.
  [[nodiscard]] EventTime horizon_of(const Stamp& stamp, std::size_t side = 0) const;
  /// Rows from that stretch of time may have been lost.
  [[nodiscard]] bool damaged(EventTime from, EventTime to, std::size_t side = 0) const;
  /// The same, or they were published before the query began.
  [[nodiscard]] bool missed(EventTime from, EventTime to, std::size_t side = 0) const;

  /// The row as an operator keeps it. One that revises a row keeps that one's id and moment.
  [[nodiscard]] HeldRow hold(const TableRow& row) const;
  /// The retraction has taken `held` back.
  void note_retraction(const Stamp& retraction, const HeldRow& held);

 private:
  struct Input {
    Timing timing;
    Progress progress{};
    /// The damage that reaches to the progress's `damaged_until` began here, after the others.
    EventTime damaged_from = dawn_of_time;
    Spans past_damage{};

    /// Takes over all that holds for the rows of a chunk, and not only after them.
    void expect(const Progress& next);
  };

  Partition partition_;
  std::array<Input, 2> inputs_;
  /// The event times that messages from just before the query's start may have had.
  std::pair<EventTime, EventTime> before_start_;
  /// By the ids of this chunk's retractions, which are new if they were read from messages.
  std::map<RowId, std::pair<RowId, WallTime>> retracted_;
};

/// The greatest multiple of `step` that is not after `time`.
EventTime round_down(EventTime time, Micros step);
/// The least time that a row can have once its input has this watermark.
EventTime least_time(EventTime watermark, const Timing& timing);

}  // namespace plait::query_layer
