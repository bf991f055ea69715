#include "query_layer/operators/join_operator.hpp"

namespace plait::query_layer {

Progress JoinOperator::progress() const {
  const Progress& first = input(left);
  const Progress& second = input(right);
  const bool by_arrival = plan_.kind == Join::Kind::latest_by_arrival;
  Progress progress{.watermark = by_arrival ? first.watermark : std::min(least(left), least(right)),
                    .damaged_until = std::max(first.damaged_until, second.damaged_until),
                    .idle = first.idle && (by_arrival || second.idle),
                    .ended = first.ended && second.ended,
                    .reach = std::max(first.reach, second.reach),
                    .arrived_until = std::min(first.arrived_until, second.arrived_until),
                    .losses = first.losses + second.losses,
                    .allowance = std::min(first.allowance, second.allowance),
                    .partial = first.partial || second.partial};
  if (progress.damaged_until != dawn_of_time)
    progress.damaged_until += std::max(plan_.upper, -plan_.lower);
  return progress;
}

void JoinOperator::load(std::size_t side, const HeldRow& row) {
  row.unpack(loaded_.at(side));
  incomplete_.at(side) = row.incomplete;
}

Datum JoinOperator::column(std::uint32_t index) {
  const auto [side, place] = plan_.columns[index];
  const std::vector<Datum>& row = loaded_.at(side);
  return place < row.size() ? row[place] : Datum();
}

bool JoinOperator::condition_holds() {
  const bool met = !plan_.condition || protocol::as_truth(protocol::evaluate(
                                           *plan_.condition, *this, scratch_)) == true;
  scratch_.release(0);

  return met;
}

void JoinOperator::emit_alone(const Stamp& stamp, Table& out) {
  if (!plan_.outer) return;
  loaded_[right].clear();
  incomplete_[right] = false;
  emit(stamp, out);
}

void JoinOperator::emit(Stamp stamp, Table& out) {
  for (std::uint32_t at = 0; at < plan_.columns.size(); ++at) out.set(at, column(at));
  stamp.incomplete = stamp.incomplete || incomplete_[left] || incomplete_[right];
  out.finish_row(stamp);
}

void JoinOperator::update_times() {
  for (const std::size_t side : {left, right}) {
    const Progress& own = input(side);
    const EventTime watermark =
        own.idle ? std::max(own.watermark, input(1 - side).watermark) : own.watermark;
    least_.at(side) = std::max(least(side), least_time(watermark, plan_.timing.at(side)));
  }
}

void JoinOperator::save_times(CellWriter& out) const {
  for (const EventTime time : least_) out.time(time);
}

void JoinOperator::restore_times(CellReader& in) {
  for (EventTime& time : least_) time = in.time();
}

}  // namespace plait::query_layer
