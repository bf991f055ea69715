#include "broker/store/storage.hpp"

#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait::broker::store {
namespace {

constexpr Duration retry_interval = 100ms;
constexpr Duration room_check_interval = 500ms;
/// What is freed and used again within this time is not given back.
constexpr Duration give_back_delay = 2s;
constexpr std::string_view clock_key = "clock";
/// The most time that the store's clock loses with a reboot, if nothing else is written.
constexpr Duration idle_clock_interval = 1min;
constexpr Duration busy_clock_interval = 1s;
constexpr Duration notable_lead = 10s;

}  // namespace

Storage::Storage(std::optional<Contents> contents, overlay::Effects& effects, Now now)
    : present_(contents.has_value()),
      contents_(std::move(contents).value_or(Contents())),
      effects_(effects),
      clock_(take_saved(clock_key)[""], contents_.boot, now),
      message_clock_(contents_.reset_time ? WallTime() : clock_.message_floor(), now.steady),
      saved_time_(clock_.loaded()),
      clock_due_(present_ ? now.steady : never) {
  // The last incarnation may have ended between two slices of a trim.
  for (const auto& [log, extent] : contents_.logs) {
    if (extent.trimmed > 0) trim({.log = log});
  }
}

void Storage::advance(Now now) {
  const Duration early =
      has_data() || !trims_.empty() ? idle_clock_interval - busy_clock_interval : 0s;
  if (present_ && (now.steady >= clock_due_ - early || message_clock_.needs_saving()))
    save_clock(now);
  warn_of_lead(now);
}

void Storage::warn_of_lead(Now now) {
  const Duration lead = message_clock_.read(now) - now.wall;
  if (lead < 1s) warned_of_lead_ = false;
  if (lead < notable_lead || std::exchange(warned_of_lead_, true)) return;
  effects_.log(overlay::Severity::warning,
               "the wall clock is {} behind the time of earlier messages, so $time runs a tenth "
               "slow until it has caught up; if the wall clock is right, a restart{} ends that",
               protocol::format_duration(std::chrono::round<std::chrono::seconds>(lead)),
               present_ ? " with --reset-time" : "");
}

void Storage::save_clock(Now now) {
  clock_due_ = now.steady + idle_clock_interval;
  put(std::string(clock_key), clock_.save(now, message_clock_.save(now)));
  when_saved([this, time = clock_.at(now.steady)](const std::string& failure) {
    if (failure.empty()) saved_time_ = time;
  });
}

LogExtent Storage::extent(LogId log) const {
  const auto found = contents_.logs.find(log);
  return found == contents_.logs.end() ? LogExtent() : found->second;
}

std::map<std::string, Bytes> Storage::take_saved(std::string_view prefix) {
  std::map<std::string, Bytes> saved;
  auto& values = contents_.values;
  for (auto at = values.lower_bound(prefix); at != values.end() && at->first.starts_with(prefix);
       at = values.erase(at)) {
    saved.emplace_hint(saved.end(), at->first.substr(prefix.size()), std::move(at->second));
  }
  return saved;
}

void Storage::append(Entry entry, Appended done) {
  next_.entries.push_back(std::move(entry));
  next_waiters_.appended.push_back(std::move(done));
}

void Storage::put(std::string key, std::optional<Bytes> value) {
  if (!present_) return;
  deferred_.erase(key);
  next_.values.insert_or_assign(std::move(key), std::move(value));
}

void Storage::trim(const Trim& trim) {
  Trim& all = trims_.try_emplace(trim.log, trim).first->second;
  all = {trim.log, std::min(all.size, trim.size), std::max(all.floor, trim.floor),
         all.forget || trim.forget};
}

void Storage::when_saved(Saved done) {
  if (!next_.values.empty()) {
    next_waiters_.saved.push_back(std::move(done));
  } else if (committing_) {
    committing_->saved.push_back(std::move(done));
  } else {
    done({});
  }
}

void Storage::read(wire::FetchT fetch, WasRead done) {
  reads_.emplace_back(std::make_unique<Job>(Job{Read{std::move(fetch)}}),
                      [done = std::move(done)](Job& job, Instant now) {
                        done(std::get<Read>(job.work), !job.failure.empty(), now);
                      });
}

void Storage::look_up(std::string key, std::function<void(std::optional<Bytes>, Instant)> done) {
  reads_.emplace_back(std::make_unique<Job>(Job{Lookup{std::move(key)}}),
                      [done = std::move(done)](Job& job, Instant now) {
                        done(std::move(std::get<Lookup>(job.work).value), now);
                      });
}

JobPtr Storage::poll(Instant now) {
  if (!committing_ && now >= commit_due()) return begin_commit(now);
  if (reading_ || reads_.empty()) return nullptr;
  reading_ = true;
  return std::move(reads_.front().first);
}

JobPtr Storage::begin_commit(Instant now) {
  committing_ = std::exchange(next_waiters_, {});
  committing_->has_data = has_data();
  if (now >= check_at_) {
    check_at_ = never;
    next_.give_back = true;
    for (const Trim& each : std::exchange(failed_trims_, {})) trim(each);
  }
  for (const auto& [log, each] : std::exchange(trims_, {})) next_.trims.push_back(each);
  next_.deferred = std::exchange(deferred_, {});
  return std::make_unique<Job>(Job{std::exchange(next_, {})});
}

void Storage::finish(JobPtr job, Instant now) {
  const std::string failure = protocol::printable(job->failure);
  if (auto* commit = std::get_if<Commit>(&job->work)) return finish_commit(*commit, failure, now);
  if (!failure.empty() && now >= quiet_until_) {
    effects_.log(overlay::Severity::warning, "cannot read history from the store: {}", failure);
    quiet_until_ = now + 10s;
  }
  const auto done = std::move(reads_.front().second);
  reads_.pop_front();
  reading_ = false;
  done(*job, now);
}

void Storage::finish_commit(Commit& commit, const std::string& failure, Instant now) {
  Waiters waiters = std::exchange(committing_, {}).value_or(Waiters());
  const std::string refusal = protocol::printable(commit.refusal);
  for (const auto& [log, extent] : commit.extents) contents_.logs[log] = extent;
  take_back(commit);
  free_ = commit.room.free;
  stuck_ = !failure.empty();
  if (stuck_) retry_at_ = now + retry_interval;
  note_failure(refusal.empty() && !commit.room.for_entries ? NoRoom::full_disk : refusal);
  if (full() || commit.room.to_give_back || !failed_trims_.empty())
    check_at_ = std::min(check_at_, now + (full() ? room_check_interval : give_back_delay));

  if (!refusal.empty() && !waiters.appended.empty()) {
    next_.entries.clear();
    for (Appended& behind : std::exchange(next_waiters_.appended, {}))
      waiters.appended.push_back(std::move(behind));
  }
  for (std::size_t at = 0; at < waiters.appended.size(); ++at)
    waiters.appended[at](refusal, refusal.empty() ? commit.additions[at] : Addition(), now);
  for (const Saved& done : waiters.saved) done(commit.has_deferred ? refusal : failure);
}

/// Queues what the commit has left undone, unless something newer has taken its place.
void Storage::take_back(Commit& commit) {
  deferred_ = std::move(commit.deferred);
  std::erase_if(deferred_, [&](const auto& each) { return next_.values.contains(each.first); });
  next_.values.merge(commit.values);
  for (const Trim& each : commit.trims) {
    // A log that was to be forgotten may be wanted again, so only its owner asks for more of that.
    const Trim rest = each.forget ? Trim{.log = each.log} : each;
    commit.trims_failed ? failed_trims_.push_back(rest) : trim(rest);
  }
}

void Storage::note_failure(const std::string& failure) {
  if (failure.empty() && full()) {
    effects_.log(overlay::Severity::info, "the store can be written again");
  } else if (!failure.empty() && !full()) {
    effects_.log(overlay::Severity::warning,
                 "cannot write to the store, so durable publishes are refused: {}", failure);
  }
  failure_ = failure;
}

}  // namespace plait::broker::store
