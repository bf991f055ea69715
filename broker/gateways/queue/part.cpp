#include "broker/gateways/queue/part.hpp"

namespace plait::broker::queue {

std::optional<std::variant<qos::Arrival, wire::GapT>> Part::take(Instant now) {
  if (!reader_->confirmed()) return std::nullopt;
  if (!std::exchange(started_, true)) progress_.handle_start(reader_->start());
  while (auto item = reader_->take(now)) {
    auto* arrival = std::get_if<qos::Arrival>(&*item);
    if (arrival == nullptr) return item;
    const wire::Place& place = arrival->batch->place();
    for (const wire::Run run : arrival->wanted.runs())
      progress_.handle_read(queues::jobs_at(place, run));
    arrival->wanted = arrival->wanted.without(progress_.finished_among(place, arrival->wanted));
    if (!arrival->wanted.empty()) return item;
  }
  return std::nullopt;
}

stored::QueuePartT Part::state(std::size_t most_ranges) {
  if (const std::optional<protocol::Position> position = reader_->position(); position && started_)
    progress_.handle_caught_up(*position);
  return {
      .filter = filter_, .position = progress_.floor().text(), .done = progress_.done(most_ranges)};
}

}  // namespace plait::broker::queue
