// Which messages of the logs one reader of a work queue has finished with, and where it would have
// to read again from to meet all the others.
//
// The finished offsets only ever grow, so two owners' sets merge by union, and any older copy is
// safe to start from: it repeats jobs and loses none. The offsets that a filter skips count as
// finished, so the set has about one range for each job that is out of order.
#pragma once

#include <deque>
#include <functional>

#include <stored_generated.h>

#include "broker/core/queues/job.hpp"
#include "broker/core/queues/offset_set.hpp"
#include "protocol/position.hpp"
#include "protocol/selection.hpp"

namespace plait::broker::queue {

class Progress {
 public:
  explicit Progress(protocol::Position start) : floor_(std::move(start)), read_(floor_) {}

  /// The reader has been confirmed with that start.
  void handle_start(const protocol::Position& start);
  /// The reader has given these, and nothing else since the last in their log.
  void handle_read(const wire::JobRun& jobs);
  /// All up to there has been read.
  void handle_caught_up(const protocol::Position& position);
  void finish(const wire::JobRun& jobs) { finish(jobs.log(), jobs.first_offset(), jobs.count()); }
  void merge(std::span<const stored::Stretch> done);
  /// Forgets the logs that `exists` does not accept.
  void forget(const std::function<bool(LogId)>& exists);

  /// Those of a batch's messages that are finished.
  [[nodiscard]] protocol::Selection finished_among(const wire::Place& place,
                                                   const protocol::Selection& messages) const;
  [[nodiscard]] bool finished(queues::JobId job) const {
    return !finished_among({job.log, job.offset}, protocol::Selection(protocol::run_of(0))).empty();
  }

  /// Before the first message that is not finished.
  const protocol::Position& floor();
  /// At most that many ranges of each log, the lowest first.
  [[nodiscard]] std::vector<stored::Stretch> done(std::size_t most) const;

 private:
  struct Log {
    queues::OffsetSet done;
    /// What has been read since the floor, in that order: a range for each leader epoch.
    std::deque<std::pair<std::uint64_t, std::uint64_t>> read;
  };

  void finish(LogId log, std::uint64_t first, std::uint64_t count);

  std::map<LogId, Log> logs_;
  protocol::Position floor_;
  protocol::Position read_;
};

}  // namespace plait::broker::queue
