#include "query_layer/operators/row_operator.hpp"

namespace plait::query_layer {

void RowOperator::take(const Piece& piece, Table& out) {
  const auto& [tables, progress] = std::get<Rows>(piece.chunk->content);
  Progress& known = inputs_.at(piece.side);
  // Rows may close windows before the chunk ends.
  known.damaged_until = progress.damaged_until;
  EventTime reached = known.watermark;
  std::size_t first = 0;
  for (const auto& table : tables) {
    const std::size_t end = std::min(piece.end, first + table->size());
    const auto floors = table->floors();
    const auto partitions = table->partitions();
    for (std::size_t at = std::max(piece.begin, first); at < end; ++at) {
      // Every partition has to close what any has, or a window would leave in parts.
      reached = std::max(reached, floors[at - first]);
      if (partition_ && partitions[at - first] != *partition_) continue;
      TableRow row(*table, at - first);
      take_row(piece.side, row, out);
    }
    first += table->size();
  }
  if (piece.end == piece.chunk->size) {
    known = progress;
  } else if (!piece.settles) {
    return;
  }
  known.watermark = std::max(known.watermark, reached);
  advance(out);
}

void RowOperator::save(CellWriter& out) const {
  for (const Progress& progress : inputs_) progress.save(out);
  save_state(out);
}

void RowOperator::restore(CellReader& in) {
  for (Progress& progress : inputs_) progress = Progress::restore(in);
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
