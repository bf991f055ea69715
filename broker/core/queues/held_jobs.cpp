#include "broker/core/queues/held_jobs.hpp"

namespace plait::broker::queues {
namespace {

/// Jobs that expire one after another are found in passes at least this far apart.
constexpr Duration least_check_interval = 10ms;

}  // namespace

void HeldJobs::add(const wire::JobRun& jobs, Duration timeout, Instant now) {
  take(jobs);
  check_at_ = std::min(next_deadline(), now + timeout);
  runs_.emplace(first_of(jobs), Run{jobs.count(), numbered_, now, timeout});
  numbered_ += jobs.count();
  size_ += jobs.count();
}

HeldJobs::Runs::iterator HeldJobs::split(JobId at) {
  const auto next = runs_.lower_bound(at);
  if (next == runs_.begin()) return next;
  auto& [first, run] = *std::prev(next);
  if (first.log != at.log || at.offset - first.offset >= run.count) return next;
  const auto before = static_cast<std::uint32_t>(at.offset - first.offset);
  Run rest = run;
  rest.count -= before;
  rest.number += before;
  run.count = before;
  return runs_.emplace_hint(next, at, rest);
}

HeldJobs::Runs::iterator HeldJobs::move_to(Taken& taken, Runs::iterator run) {
  append(taken.jobs, {run->first.log, run->first.offset, run->second.count});
  taken.count += run->second.count;
  taken.given = std::max(taken.given, run->second.given);
  size_ -= run->second.count;
  return runs_.erase(run);
}

HeldJobs::Taken HeldJobs::take(const wire::JobRun& jobs) {
  Taken taken;
  const auto end = split(end_of(jobs));
  for (auto run = split(first_of(jobs)); run != end;) run = move_to(taken, run);
  return taken;
}

HeldJobs::Taken HeldJobs::settle(const wire::JobRun& jobs, Instant now) {
  if (const auto run = split(first_of(jobs)); run != runs_.end() && run->first < end_of(jobs)) {
    settled_ = run->second.number;
    settled_at_ = now;
  }
  return take(jobs);
}

HeldJobs::Taken HeldJobs::take_all() {
  Taken taken;
  while (!runs_.empty()) move_to(taken, runs_.begin());
  return taken;
}

JobRuns HeldJobs::all() const {
  JobRuns jobs;
  for (const auto& [first, run] : runs_) append(jobs, {first.log, first.offset, run.count});
  return jobs;
}

Instant HeldJobs::deadline_of(const Run& run) const {
  const Instant began = run.number > settled_ ? std::max(run.given, settled_at_) : run.given;
  return run.extended_until.value_or(began + run.timeout);
}

HeldJobs::Taken HeldJobs::expire(Instant now) {
  Taken taken;
  if (now < next_deadline()) return taken;
  Instant first = never;
  for (auto run = runs_.begin(); run != runs_.end();) {
    const Instant deadline = deadline_of(run->second);
    if (deadline > now) first = std::min(first, deadline);
    run = deadline > now ? std::next(run) : move_to(taken, run);
  }
  check_at_ = std::max(first, now + least_check_interval);
  return taken;
}

std::size_t HeldJobs::extend(const wire::JobRun& jobs, Duration time, Instant now) {
  std::size_t count = 0;
  const auto end = split(end_of(jobs));
  for (auto run = split(first_of(jobs)); run != end; ++run) {
    const Instant until = now + (time > 0s ? time : run->second.timeout);
    run->second.extended_until = until;
    check_at_ = std::min(check_at_, until);
    count += run->second.count;
  }
  return count;
}

void HeldJobs::trim(std::size_t most) {
  for (Taken forgotten; size_ > most;) move_to(forgotten, runs_.begin());
}

}  // namespace plait::broker::queues
