// One member of a work queue, as its own broker sees it: the jobs that it holds, how many it should
// hold, and what the queue's owner has yet to be told.
#pragma once

#include <control_generated.h>

#include "broker/core/queues/held_jobs.hpp"
#include "broker/core/queues/pace.hpp"

namespace plait::broker::queues {

class Member {
 public:
  /// A member that `settles` sends Settle and Demand. Any other takes up to `capacity` at once.
  Member(bool settles, std::size_t capacity);

  [[nodiscard]] bool settles() const { return settles_; }
  /// It holds no job, and has nothing to report.
  [[nodiscard]] bool idle() const { return held_.empty() && results_.empty(); }
  void set_capacity(std::size_t capacity) { capacity_ = std::min(capacity, max_out); }
  /// How many jobs it should have out, if its client is there.
  [[nodiscard]] std::size_t window() const;

  void give(const wire::JobRun& jobs, Duration timeout, Instant now);
  /// That many of those have been taken out of its outbox again.
  void handle_withdrawn(std::size_t jobs) { given_ -= jobs; }
  /// Its client has done the jobs, or refuses them. `detour` is the round trip to the owner.
  void settle(control::Fate fate, const wire::JobRun& jobs, std::string_view cause, Duration detour,
              Instant now);
  void extend(const JobRuns& jobs, Duration time, Instant now);
  /// The jobs have not reached its application, or have, without a word about its pace.
  void give_up(control::Fate fate, const wire::JobRun& jobs);
  void handle_demand(std::uint64_t received);
  /// It takes no job until its next demand.
  void pause();
  /// Its client is gone.
  void lose_all(bool in_good_order);
  /// It enrols anew, and has to say which jobs it holds.
  void handle_disowned();
  /// `heard_at` is when its client last gave a sign of life.
  void expire(Instant heard_at, Instant now);
  /// Whether a client with heartbeats, which was last heard then, is taken to be alive.
  [[nodiscard]] bool responsive(Instant heard_at, Instant now) const;
  [[nodiscard]] Instant next_deadline() const { return held_.next_deadline(); }

  void note(control::Fate fate, const JobRuns& jobs, std::string_view cause = {});
  std::vector<control::JobResultsT> take_results() { return std::exchange(results_, {}); }

 private:
  void lapse(const HeldJobs::Taken& taken);

  bool settles_;
  std::size_t capacity_;
  HeldJobs held_;
  /// Jobs that the owner has taken back. If the member does one after all, it is not repeated.
  HeldJobs lapsed_;
  Pace pace_;
  /// The window that it needs whatever its pace, as it works on several jobs at once.
  std::size_t floor_;
  bool paused_ = false;
  std::uint64_t given_ = 0;
  /// The jobs that have timed out since it last settled any.
  std::size_t ignored_ = 0;
  /// When a job last timed out while its client was silent.
  Instant doubted_at_{};
  std::vector<control::JobResultsT> results_;
};

}  // namespace plait::broker::queues
