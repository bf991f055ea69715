// A job is a durable message as a work queue sees it. Its place in its log names it.
#pragma once

#include <wire_generated.h>

namespace plait::broker::queues {

/// Random, to tell a queue from an earlier one of its group. It is a resource of qos::Ownership.
enum class QueueId : std::uint64_t { none };

struct JobId {
  LogId log;
  std::uint64_t offset;

  auto operator<=>(const JobId&) const = default;
};

using JobRuns = std::vector<wire::JobRun>;

inline JobId first_of(const wire::JobRun& run) {
  return {run.log(), run.first_offset()};
}

/// One past its last job. A run that would wrap round is empty.
inline JobId end_of(const wire::JobRun& run) {
  return {run.log(), std::max(run.first_offset(), run.first_offset() + run.count())};
}

inline wire::JobRun jobs_at(const wire::Place& place, wire::Run messages) {
  return {place.log(), place.first_offset() + messages.first(), messages.count()};
}

/// Joins the run to the last one if it follows that.
inline void append(JobRuns& runs, const wire::JobRun& run) {
  if (runs.empty() || end_of(runs.back()) != first_of(run)) return runs.push_back(run);
  runs.back() = {run.log(), runs.back().first_offset(), runs.back().count() + run.count()};
}

}  // namespace plait::broker::queues
