#include "kafka/inward.hpp"

#include "kafka/stop.hpp"

namespace plait::kafka {
namespace {

/// The broker has to know the id of every record that could be read again.
constexpr std::uint64_t max_uncommitted = 20'000;
constexpr Duration commit_interval = 200ms;
constexpr int records_in_a_turn = 1000;

}  // namespace

Inward::Inward(const Settings& settings, const InwardRoute& route)
    : Route(settings, route.name),
      consumer_(settings.kafka, route, log(), wakeup()),
      maker_(settings.name, route, consumer_.cluster(), log()),
      publisher_(client(), log(), wakeup()) {}

void Inward::run() {
  consumer_.join([this] { hand_over(); });
  while (!stop_requested()) {
    consumer_.serve();
    consumer_.poll_commit();
    const bool has_more = read();
    const bool was_full = !has_room();
    publisher_.advance(published_);
    commit();
    if (!has_more && !(was_full && has_room())) wakeup().wait();
  }
  hand_over();
  consumer_.leave();
}

bool Inward::has_room() const {
  return publisher_.has_room() && publisher_.end() - committed_below_ < max_uncommitted;
}

bool Inward::read() {
  for (int count = 0; count < records_in_a_turn; ++count) {
    const Fetched record = has_room() ? consumer_.next() : nullptr;
    if (!record) return false;
    publisher_.add(*record, maker_.make(*record));
  }
  return true;
}

void Inward::commit() {
  const std::uint64_t done = publisher_.done_below();
  const bool urgent = done - committed_below_ > max_uncommitted / 4 && !commit_failed_;
  if (consumer_.committing() || done == committed_below_ || (now() < commit_at_ && !urgent)) return;
  maker_.tell_unknown_fields();
  commit_at_ = now() + commit_interval;
  consumer_.commit(published_, [this, done](bool succeeded) {
    commit_failed_ = !succeeded;
    if (succeeded) committed_below_ = std::max(committed_below_, done);
  });
}

void Inward::hand_over() {
  for (const Instant deadline = now() + finish_timeout; now() < deadline;) {
    publisher_.advance(published_);
    if (publisher_.done_below() == publisher_.end()) break;
    wakeup().wait();
  }
  const Instant deadline = now() + finish_timeout;
  const auto await_commit = [&] {
    for (consumer_.poll_commit(); consumer_.committing() && now() < deadline;
         consumer_.poll_commit())
      wakeup().wait();
  };
  if (committed_below_ < publisher_.end()) {
    await_commit();
    commit_at_ = {};
    commit();
    await_commit();
  }
  publisher_.clear();
  published_.clear();
  committed_below_ = publisher_.end();
}

}  // namespace plait::kafka
