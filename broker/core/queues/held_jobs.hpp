// The jobs that one member has been given and has not settled, with the time that each has left.
//
// A member that works through its jobs in order has not begun the later ones. So a job's time
// starts again whenever one that was given before it is settled.
#pragma once

#include <map>

#include "broker/core/queues/job.hpp"
#include "protocol/base/time.hpp"

namespace plait::broker::queues {

class HeldJobs {
 public:
  struct Taken {
    JobRuns jobs;
    std::size_t count = 0;
    /// When the newest of them was given.
    Instant given{};
  };

  void add(const wire::JobRun& jobs, Duration timeout, Instant now);
  /// Takes out those of the jobs that it has.
  Taken take(const wire::JobRun& jobs);
  /// The same, for jobs that the member has settled.
  Taken settle(const wire::JobRun& jobs, Instant now);
  Taken take_all();
  /// Takes out those whose time is up.
  Taken expire(Instant now);
  /// They have that long from now, or with zero their own timeout. Returns how many it has.
  std::size_t extend(const wire::JobRun& jobs, Duration time, Instant now);
  /// Forgets some jobs if it has more than that.
  void trim(std::size_t most);

  [[nodiscard]] JobRuns all() const;
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// No job expires before.
  [[nodiscard]] Instant next_deadline() const { return empty() ? never : check_at_; }

 private:
  struct Run {
    std::uint32_t count;
    /// Of its first job, among all that were given.
    std::uint64_t number;
    Instant given;
    Duration timeout;
    std::optional<Instant> extended_until{};
  };
  using Runs = std::map<JobId, Run>;

  /// Makes a run begin at that job, if one spans it. Returns the first run from there on.
  Runs::iterator split(JobId at);
  Runs::iterator move_to(Taken& taken, Runs::iterator run);
  [[nodiscard]] Instant deadline_of(const Run& run) const;

  Runs runs_;
  std::size_t size_ = 0;
  std::uint64_t numbered_ = 0;
  /// The number of the job that was settled last, and when.
  std::uint64_t settled_ = 0;
  Instant settled_at_;
  Instant check_at_ = never;
};

}  // namespace plait::broker::queues
