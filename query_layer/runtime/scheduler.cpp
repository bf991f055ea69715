#include "query_layer/runtime/scheduler.hpp"

namespace plait::query_layer {
namespace {

constexpr std::size_t sample_tasks = 2;
/// Training has one part in this many of the workers' time.
constexpr int training_parts = 4;
/// Training saves up, or owes, the time of at most this many tasks.
constexpr int training_burst = 8;
constexpr Duration short_job = 250us;

}  // namespace

JobId Scheduler::add(std::size_t tasks, std::size_t ready, std::optional<Duration> size,
                     Instant now) {
  age(now);
  const JobId id{++last_id_};
  const Job job{.tasks = tasks,
                .ready = ready,
                .size = size.value_or(usual_task_ * static_cast<std::int64_t>(tasks)),
                .arrival = virtual_now_,
                .samples = size ? 0 : std::min(tasks, sample_tasks)};
  jobs_.emplace(id, job);
  sharing_.emplace(job.end(), id);
  enqueue(id, job);
  return id;
}

void Scheduler::cancel(JobId id) {
  if (const auto job = jobs_.extract(id)) {
    dequeue(id, job.mapped());
    sharing_.erase({job.mapped().end(), id});
  }
}

std::optional<JobId> Scheduler::next(Instant now, bool only_short) {
  age(now);
  const std::optional<JobId> id = choose(only_short);
  if (!id) return id;
  Job& job = jobs_.at(*id);
  dequeue(*id, job);
  --job.ready;
  ++job.started;
  job.last_turn = ++turns_;
  enqueue(*id, job);
  return id;
}

std::optional<JobId> Scheduler::choose(bool only_short) const {
  if (only_short) return short_.empty() ? std::nullopt : std::optional(*short_.begin());
  if (!in_training_.empty() && training_credit_ >= 0s) return *in_training_.begin();
  if (!late_.empty()) return late_.begin()->second;
  return on_time_.empty() ? std::nullopt : std::optional(on_time_.begin()->second);
}

void Scheduler::finish(JobId id, Duration took, bool frees_another, Instant now) {
  age(now);
  const auto found = jobs_.find(id);
  if (found == jobs_.end()) return;
  Job& job = found->second;
  const bool sample = ++job.finished <= job.samples;
  usual_task_ += (took - usual_task_) / 16;
  training_credit_ = std::clamp(training_credit_ + (took / training_parts) - (sample ? took : 0s),
                                -training_burst * usual_task_, training_burst * usual_task_);

  dequeue(id, job);
  job.spent += took;
  if (frees_another) ++job.ready;
  if (sample) {
    sharing_.erase({job.end(), id});
    job.size = job.spent / job.finished * job.tasks;
    job.late = job.end() <= virtual_now_;
    if (!job.late) sharing_.emplace(job.end(), id);
  }
  if (job.finished == job.tasks) {
    jobs_.erase(found);
  } else {
    enqueue(id, job);
  }
}

void Scheduler::age(Instant now) {
  auto service = static_cast<double>((now - std::exchange(aged_at_, now)).count()) *
                 static_cast<double>(workers_);
  for (; !sharing_.empty(); sharing_.erase(sharing_.begin())) {
    const auto [end, id] = *sharing_.begin();
    const auto sharers = static_cast<double>(sharing_.size());
    if (const double needed = (end - virtual_now_) * sharers; needed <= service) {
      service -= needed;
      virtual_now_ = end;
    } else {
      virtual_now_ += service / sharers;
      return;
    }
    if (const auto found = jobs_.find(id); found != jobs_.end()) {
      dequeue(id, found->second);
      found->second.late = true;
      enqueue(id, found->second);
    }
  }
}

void Scheduler::enqueue(JobId id, const Job& job) {
  if (job.ready == 0) return;
  if (job.late) {
    late_.emplace(job.last_turn, id);
  } else {
    on_time_.emplace(job.end(), id);
  }
  if (job.started < job.samples) in_training_.insert(id);
  if (job.size <= short_job && job.spent <= short_job) short_.insert(id);
}

void Scheduler::dequeue(JobId id, const Job& job) {
  late_.erase({job.last_turn, id});
  on_time_.erase({job.end(), id});
  in_training_.erase(id);
  short_.erase(id);
}

}  // namespace plait::query_layer
