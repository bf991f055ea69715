#include "query_layer/operators/row_operator.hpp"

namespace plait::query_layer {

RowOperator::RowOperator(const Setup& setup, Partition partition,
                         const std::array<Timing, 2>& timing)
    : partition_(partition),
      inputs_{{{timing[0]}, {timing[1]}}},
      before_start_(setup.started - std::chrono::floor<Micros>(setup.time.lateness),
                    setup.started) {}

void RowOperator::Input::expect(const Progress& next) {
  const EventTime least = least_time(progress.watermark, timing);
  if (next.damaged_until != progress.damaged_until && least > progress.damaged_until) {
    if (progress.damaged_until != dawn_of_time)
      past_damage.add(damaged_from, progress.damaged_until);
    damaged_from = least;
  }
  progress.damaged_until = next.damaged_until;
  progress.reach = next.reach;
  progress.losses = next.losses;
  progress.allowance = next.allowance;
  progress.partial = next.partial;
}

void RowOperator::take(const Piece& piece, Table& out) {
  const Rows& rows = std::get<Rows>(piece.chunk->content);
  inputs_.at(piece.side).expect(rows.progress);
  Progress& known = inputs_.at(piece.side).progress;
  EventTime reached = known.watermark;
  std::size_t first = 0;
  for (const auto& table : rows.tables) {
    const std::size_t end = std::min(piece.end, first + table->size());
    const auto floors = table->floors();
    const auto partitions = table->partitions();
    for (std::size_t at = std::max(piece.begin, first); at < end; ++at) {
      // Every partition has to close what any has, or a window would leave in parts.
      reached = std::max(reached, floors[at - first]);
      const std::uint8_t partition = partitions[at - first];
      TableRow row(*table, at - first);
      if (partition == every_partition) {
        take_deletion(piece.side, row, out);
      } else if (!partition_ || partition == *partition_) {
        take_row(piece.side, row, out);
      }
    }
    first += table->size();
  }
  const bool whole = piece.end == piece.chunk->size;
  if (!whole && !piece.settles) return;
  if (whole) known = rows.progress;
  known.watermark = std::max(known.watermark, reached);
  advance(out);
  retracted_.clear();
  const Micros reach = std::max(input(0).reach, input(1).reach);
  while (whole && forget_oldest(over_allowance() ? Micros(0) : reach)) continue;
}

bool RowOperator::over_allowance() const {
  const std::size_t allowance = std::min(input(0).allowance, input(1).allowance);
  return bytes() > (partition_ ? allowance / protocol::partitions : allowance);
}

EventTime RowOperator::horizon_of(const Stamp& stamp, std::size_t side) const {
  return stamp.details == nullptr
             ? dawn_of_time
             : least_time(stamp.floor, inputs_.at(side).timing) - stamp.details->reach;
}

bool RowOperator::damaged(EventTime from, EventTime to, std::size_t side) const {
  const Input& of = inputs_.at(side);
  return (of.progress.damaged_until != dawn_of_time && from <= of.progress.damaged_until &&
          to >= of.damaged_from) ||
         of.past_damage.overlaps(from, to);
}

bool RowOperator::missed(EventTime from, EventTime to, std::size_t side) const {
  return (from < before_start_.second && to >= before_start_.first) || damaged(from, to, side);
}

HeldRow RowOperator::hold(const TableRow& row) const {
  HeldRow held = HeldRow::of(row);
  if (const auto found = retracted_.find(held.id); found != retracted_.end())
    std::tie(held.id, held.moment) = found->second;
  return held;
}

void RowOperator::note_retraction(const Stamp& retraction, const HeldRow& held) {
  retracted_[retraction.id] = {held.id, held.moment};
}

void RowOperator::save(CellWriter& out) const {
  for (const Input& each : inputs_) {
    each.progress.save(out);
    out.time(each.damaged_from);
    each.past_damage.save(out);
  }
  out.time(before_start_.first);
  out.time(before_start_.second);
  save_state(out);
}

void RowOperator::restore(CellReader& in) {
  for (Input& each : inputs_) {
    each.progress = Progress::restore(in);
    if (in.format() == 1) continue;
    each.damaged_from = in.time();
    each.past_damage.restore(in);
  }
  if (in.format() > 1) before_start_ = {in.time(), in.time()};
  restore_state(in);
}

EventTime round_down(EventTime time, Micros step) {
  const Micros rest = time.time_since_epoch() % step;
  return time - (rest < Micros(0) ? rest + step : rest);
}

EventTime least_time(EventTime watermark, const Timing& timing) {
  if (watermark == dawn_of_time || watermark == end_of_time) return watermark;
  const EventTime least = watermark - timing.delay;
  return timing.grid == Micros(1) ? least
                                  : round_down(least + timing.grid - Micros(1), timing.grid);
}

}  // namespace plait::query_layer
