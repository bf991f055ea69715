// Counts a long backlog. Offsets skip, and filters do, so that takes a reader of its own, which
// runs ahead of the queue's and keeps nothing.
#pragma once

#include "broker/core/queues/job.hpp"
#include "broker/gateways/queue/reader.hpp"

namespace plait::broker::queue {

class Census {
 public:
  /// Of the messages that the reader has given, the jobs that are not finished.
  using Unfinished = std::function<std::size_t(const qos::Arrival&)>;

  /// The reader starts before the first such job.
  Census(std::unique_ptr<Reader> reader, Unfinished unfinished)
      : reader_(std::move(reader)), unfinished_(std::move(unfinished)) {}

  void advance(Instant now) {
    while (const auto item = reader_->take(now)) {
      const auto* arrival = std::get_if<qos::Arrival>(&*item);
      if (arrival == nullptr) continue;
      const wire::Place& place = arrival->batch->place();
      count_ += unfinished_(*arrival);
      ends_[place.log()] = place.first_offset() + arrival->wanted.end();
    }
  }
  void handle_finished(queues::JobId job) {
    if (count_ > 0 && job.offset < ends_[job.log]) --count_;
  }

  /// The unfinished jobs, as far as it has come.
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] bool complete() const { return !reader_->has_unread(); }

 private:
  std::unique_ptr<Reader> reader_;
  Unfinished unfinished_;
  std::map<LogId, std::uint64_t> ends_;
  std::uint64_t count_ = 0;
};

}  // namespace plait::broker::queue
