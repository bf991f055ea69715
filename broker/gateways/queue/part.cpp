#include "broker/gateways/queue/part.hpp"

#include "protocol/refusal.hpp"

namespace plait::broker::queue {
namespace {

/// A backlog that lasts for less is not worth counting.
constexpr Duration counting_delay = 250ms;
constexpr Duration counting_pause = 10s;

}  // namespace

void Part::narrow(qos::Arrival& arrival) const {
  arrival.wanted =
      arrival.wanted.without(progress_.finished_among(arrival.batch->place(), arrival.wanted));
}

std::optional<std::variant<qos::Arrival, wire::GapT>> Part::take(Instant now) {
  while (auto item = started_ ? reader_->take(now) : std::nullopt) {
    auto* arrival = std::get_if<qos::Arrival>(&*item);
    if (arrival == nullptr) {
      // What was counted may be gone.
      counter_.reset();
      counted_ = 0;
      return item;
    }
    for (const wire::Run run : arrival->wanted.runs())
      progress_.handle_read(queues::jobs_at(arrival->batch->place(), run));
    narrow(*arrival);
    taken_ += arrival->wanted.size();
    if (!arrival->wanted.empty()) return item;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> Part::unread() const {
  if (!reader_->has_unread()) return 0;
  return counter_ && !counter_->has_unread() ? std::optional(counted()) : std::nullopt;
}

Instant Part::advance(Instant now) {
  if (!started_) {
    if (!reader_->confirmed()) return never;
    progress_.handle_start(reader_->start());
    started_ = true;
  }
  if (!reader_->has_unread()) {
    counter_.reset();
    counted_ = 0;
    count_at_ = never;
    return never;
  }
  if (counter_) {
    while (auto item = counter_->take(now)) {
      auto* arrival = std::get_if<qos::Arrival>(&*item);
      if (arrival == nullptr) continue;
      narrow(*arrival);
      counted_ += arrival->wanted.size();
    }
    return never;
  }
  count_at_ = std::min(count_at_, now + counting_delay);
  if (now < count_at_) return count_at_;
  count_at_ = never;
  taken_ = 0;
  try {
    counter_ = open_(progress_.read(), now);
  } catch (const protocol::Refusal&) {
    // The broker is at a limit, and the jobs matter more than their count.
    return count_at_ = now + counting_pause;
  }
  return now;
}

stored::QueuePartT Part::state(std::size_t most_ranges) {
  if (const std::optional<protocol::Position> position = reader_->position(); position && started_)
    progress_.handle_caught_up(*position);
  const protocol::Position& floor = progress_.floor();
  return {.filter = filter_,
          .position = floor.since || !floor.next.empty() ? floor.text() : "",
          .done = progress_.done(most_ranges)};
}

}  // namespace plait::broker::queue
