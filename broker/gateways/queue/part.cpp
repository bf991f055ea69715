#include "broker/gateways/queue/part.hpp"

namespace plait::broker::queue {

std::optional<std::variant<qos::Arrival, wire::GapT>> Part::take(Instant now) {
  if (!reader_->confirmed()) return std::nullopt;
  if (!std::exchange(started_, true)) progress_.handle_start(reader_->start());
  while (auto item = reader_->take(now)) {
    auto* arrival = std::get_if<qos::Arrival>(&*item);
    if (arrival == nullptr) return item;
    const wire::Place& place = arrival->batch->place();
    for (const wire::Run run : arrival->wanted.runs()) {
      read_repeats(place.log(), place.first_offset() + run.first());
      progress_.handle_read(queues::jobs_at(place, run));
    }
    arrival->wanted = arrival->wanted.without(progress_.finished_among(place, arrival->wanted));
    if (!arrival->wanted.empty()) return item;
  }
  read_last_repeats();
  return std::nullopt;
}

void Part::read_repeats(LogId log, std::uint64_t before) {
  const auto found = reader_->repeats().find(log);
  if (found == reader_->repeats().end()) return;
  for (auto& ranges = found->second; !ranges.empty() && ranges.front().first < before;
       ranges.pop_front()) {
    const auto [first, end] = ranges.front();
    progress_.handle_read(
        repeats_.emplace_back(log, first, static_cast<std::uint32_t>(end - first)));
  }
  if (found->second.empty()) reader_->repeats().erase(found);
}

void Part::read_last_repeats() {
  if (!started_ || reader_->repeats().empty() || !reader_->position()) return;
  while (!reader_->repeats().empty()) read_repeats(reader_->repeats().begin()->first, UINT64_MAX);
}

stored::QueuePartT Part::state(std::size_t most_ranges) {
  read_last_repeats();
  if (const std::optional<protocol::Position> position = reader_->position(); position && started_)
    progress_.handle_caught_up(*position);
  return {
      .filter = filter_, .position = progress_.floor().text(), .done = progress_.done(most_ranges)};
}

}  // namespace plait::broker::queue
