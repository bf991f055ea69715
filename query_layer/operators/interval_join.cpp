// A symmetric hash join: each row meets those of the other side at once, and is kept for as long as
// a partner may come, late ones included. A left row's nulls are retracted if one does.
#include "query_layer/operators/join_operator.hpp"
#include "query_layer/operators/rejects.hpp"
#include "query_layer/operators/timeline.hpp"

namespace plait::query_layer {
namespace {

class IntervalJoin final : public JoinOperator {
 public:
  using JoinOperator::JoinOperator;

  [[nodiscard]] bool waiting() const override {
    return sides_[left].rows.reaches(passed(left)) || sides_[right].rows.reaches(passed(right));
  }
  [[nodiscard]] std::size_t bytes() const override {
    return sides_[left].rows.bytes() + sides_[right].rows.bytes();
  }

 private:
  using Entry = Timeline::Entry;

  struct Side {
    Timeline rows;
    /// The times of the rows that are no longer here.
    Spans forgotten;
  };

  /// The first and the last time of a partner.
  [[nodiscard]] std::pair<Micros, Micros> reach(std::size_t side) const {
    return side == left ? std::pair(plan().lower, plan().upper)
                        : std::pair(-plan().upper, -plan().lower);
  }
  /// Only a late row can be the partner of a row before this.
  [[nodiscard]] EventTime passed(std::size_t side) const {
    return least(1 - side) - reach(side).second;
  }

  void take_row(std::size_t side, TableRow& row, Table& out) override {
    const Stamp& stamp = row.stamp();
    if (stamp.keyless && (side == right || !plan().outer)) return;
    const auto [from, to] = reach(side);
    Timeline& own = sides_.at(side).rows;
    if (stamp.time < horizon_of(stamp, side) ||
        sides_.at(1 - side).forgotten.overlaps(stamp.time + from, stamp.time + to))
      return reject_row(out, Reject::Cause::late, row);
    if (!stamp.retracts()) {
      Entry& entry = own.add(stamp.time, {Bytes(stamp.key), hold(row)})->second;
      meet(side, stamp.time, entry, Change::insertion, out);
      if (side == left && (stamp.keyless || stamp.time < answered_until_))
        answer(stamp.time, entry, out);
    } else if (const std::optional<Timeline::Place> place = own.find(row, stamp.time)) {
      Entry& entry = (*place)->second;
      note_retraction(stamp, entry.row);
      if (side == left) emit_nulls(stamp.time, entry, Change::retraction, out);
      entry.answered = false;
      meet(side, stamp.time, entry, Change::retraction, out);
      own.erase(*place);
    } else {
      reject_row(out, Reject::Cause::late, row);
    }
  }

  /// Inserts or retracts every pair that the entry is in.
  void meet(std::size_t side, EventTime time, Entry& entry, Change change, Table& out) {
    const auto [from, to] = reach(side);
    sides_.at(1 - side).rows.for_each(
        entry.key, time + from, time + to, [&](EventTime other_time, Entry& other) {
          Entry& first = side == left ? entry : other;
          const Entry& second = side == left ? other : entry;
          const EventTime first_time = side == left ? time : other_time;
          load(left, first.row);
          load(right, second.row);
          if (!condition_holds()) return;
          if (change == Change::insertion && first.answered && first.partners == 0) {
            emit_nulls(first_time, first, Change::retraction, out);
            load(right, second.row);
          }
          emit({.time = std::max(time, other_time),
                .id = combine(first.row.id, static_cast<std::uint64_t>(second.row.id)),
                .key = entry.key,
                .change = change,
                .revisable = plan().outer || first.row.revisable || second.row.revisable},
               out);
          if (change == Change::insertion) {
            ++first.partners;
          } else {
            --first.partners;
            emit_nulls(first_time, first, Change::insertion, out);
          }
        });
  }

  void answer(EventTime time, Entry& entry, Table& out) {
    if (!std::exchange(entry.answered, true)) emit_nulls(time, entry, Change::insertion, out);
  }

  /// Does nothing unless the left row is one that stands alone in the results.
  void emit_nulls(EventTime time, const Entry& entry, Change change, Table& out) {
    if (!plan().outer || !entry.answered || entry.partners > 0) return;
    load(left, entry.row);
    emit_alone({.time = time,
                .id = entry.row.id,
                .key = entry.key,
                .change = change,
                .incomplete = missed(time + plan().lower, time + plan().upper, right),
                .revisable = true},
               out);
  }

  void advance(Table& out) override {
    update_times();
    Timeline::Entries& entries = sides_[left].rows.entries();
    for (auto at = entries.lower_bound(answered_until_);
         at != entries.end() && at->first < passed(left); ++at)
      answer(at->first, at->second, out);
    answered_until_ = passed(left);
  }

  bool forget_oldest(Micros age) override {
    const auto overdue = [&](std::size_t side) {
      const Timeline::Entries& entries = sides_.at(side).rows.entries();
      return entries.empty() ? Micros(0) : passed(side) - entries.begin()->first;
    };
    const std::size_t side = overdue(left) >= overdue(right) ? left : right;
    if (overdue(side) <= age) return false;
    Side& own = sides_.at(side);
    const auto oldest = own.rows.entries().begin();
    own.forgotten.extend(oldest->first, oldest->first);
    own.rows.erase(oldest);
    return true;
  }

  void save_state(CellWriter& out) const override {
    save_times(out);
    for (const Side& side : sides_) {
      side.forgotten.save(out);
      side.rows.save(out);
    }
  }

  void restore_state(CellReader& in) override {
    restore_times(in);
    answered_until_ = passed(left);
    for (Side& side : sides_) {
      if (in.format() == 1) {
        side.forgotten.add(dawn_of_time, in.time());
      } else {
        side.forgotten.restore(in);
      }
      side.rows.restore(in);
    }
  }

  std::array<Side, 2> sides_;
  /// Left rows before this wait for no partner.
  EventTime answered_until_ = dawn_of_time;
};

}  // namespace

OperatorPtr make_interval_join(const Join& join, const Setup& setup, Partition partition) {
  return std::make_unique<IntervalJoin>(join, setup, partition);
}

}  // namespace plait::query_layer
