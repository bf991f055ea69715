#include "broker/core/queues/member.hpp"

#include "protocol/base/limits.hpp"

namespace plait::broker::queues {
namespace {

using control::Fate;

/// For a member that cannot say when it wants another job.
constexpr std::size_t presumed_concurrency = 32;
constexpr Duration suspicious_silence = 5 * protocol::heartbeat_interval / 2;

}  // namespace

Member::Member(bool settles, std::size_t capacity)
    : settles_(settles),
      capacity_(std::min(capacity, max_out)),
      floor_(settles ? 1 : presumed_concurrency) {}

/// A member that hangs would otherwise use up the tries of one job after another. One that settles
/// returns the jobs that its application does not take.
std::size_t Member::window() const {
  const std::size_t window = std::min(capacity_, std::max(floor_, pace_.window()));
  return paused_ ? 0 : window - (settles_ ? 0 : std::min(window, ignored_));
}

void Member::give(const wire::JobRun& jobs, Duration timeout, Instant now) {
  if (held_.empty()) pace_.handle_resumed(now);
  held_.add(jobs, timeout, now);
  given_ += jobs.count();
}

void Member::settle(Fate fate, const wire::JobRun& jobs, std::string_view cause, Duration detour,
                    Instant now) {
  ignored_ = 0;
  const HeldJobs::Taken taken = held_.settle(jobs, now);
  if (taken.count > 0) pace_.handle_settled(taken.count, now - taken.given, detour, now);
  note(fate, taken.jobs, cause);
  if (fate == Fate::done && !lapsed_.empty()) note(fate, lapsed_.take(jobs).jobs);
}

/// Runs that overlap could make it pass over the same jobs without end.
void Member::extend(const JobRuns& jobs, Duration time, Instant now) {
  std::size_t extended = 0;
  for (auto run = jobs.begin(); run != jobs.end() && extended < 4 * max_out; ++run)
    extended += held_.extend(*run, time, now);
}

void Member::give_up(Fate fate, const wire::JobRun& jobs) {
  note(fate, held_.take(jobs).jobs);
}

void Member::handle_demand(std::uint64_t received) {
  paused_ = false;
  if (received >= given_) floor_ = held_.size() + 1;
}

void Member::pause() {
  paused_ = true;
  floor_ = 1;
  pace_ = {};
}

void Member::lapse(const HeldJobs::Taken& taken) {
  for (const wire::JobRun& jobs : taken.jobs) lapsed_.add(jobs, 0s, {});
  lapsed_.trim(2 * max_out);
}

void Member::lose_all(bool in_good_order) {
  const HeldJobs::Taken taken = held_.take_all();
  note(in_good_order ? Fate::abandoned : Fate::lost, taken.jobs,
       in_good_order ? "its member left" : "its member was lost");
  lapse(taken);
  ignored_ = 0;
  pace_ = {};
}

void Member::handle_disowned() {
  std::erase_if(results_, [](const auto& each) { return each.fate != Fate::done; });
  note(Fate::held, held_.all());
}

/// A member that settles returns the jobs that its application does not take, so one that times out
/// is itself to blame. That holds only if the client was alive for most of the job's time. Any
/// other member may be stuck on an earlier job.
void Member::expire(Instant heard_at, Instant now) {
  const HeldJobs::Taken taken = held_.expire(now);
  if (taken.count == 0) return;
  const bool alive = heard_at >= taken.given + (now - taken.given) / 2;
  if (!alive) doubted_at_ = now;
  note(settles_ && alive ? Fate::refused : Fate::lost, taken.jobs,
       "it was not acknowledged in time");
  lapse(taken);
  ignored_ += taken.count;
}

/// A member that may be dead would use up the tries of the jobs that it is given.
bool Member::responsive(Instant heard_at, Instant now) const {
  return heard_at >= doubted_at_ && now - heard_at < suspicious_silence;
}

void Member::note(Fate fate, const JobRuns& jobs, std::string_view cause) {
  if (jobs.empty()) return;
  if (results_.empty() || results_.back().fate != fate || results_.back().cause != cause)
    results_.push_back({.fate = fate, .cause = std::string(cause)});
  for (const wire::JobRun& run : jobs) append(results_.back().jobs, run);
}

}  // namespace plait::broker::queues
