#include "broker/core/durable/log_reconciler.hpp"

namespace plait::broker::durable {
namespace {

constexpr Duration reconcile_interval = 500ms;
constexpr Duration absence_timeout = 10s;
/// How long a log's record outlives its retention.
constexpr Duration erase_margin = 1min;

}  // namespace

void LogReconciler::advance(Now now) {
  const std::uint64_t basis = directory_.basis() + log_writer_.version() + 1;
  if (std::exchange(reviewed_, basis) == basis && now.steady < review_at_) return;
  was_absent_ = std::exchange(absent_, {});
  try {
    review_unlisted(now.wall);
    for (const auto& [log, record] : std::map(directory_.logs())) {
      // An edge only reads the records of the core's logs.
      if (!overlay_.is_edge() || record.origin == overlay_.self().name) review(log, record, now);
    }
  } catch (const protocol::InputError&) {
    // The registry is full, and a later review tries again.
    absent_.merge(was_absent_);
  }
  review_at_ = states_.all().empty() ? never : now.steady + reconcile_interval;
}

bool LogReconciler::long_absent(const std::string& broker, Instant now) {
  if (directory_.reachable(broker)) return false;
  const Instant since = was_absent_.try_emplace(broker, now).first->second;
  absent_.emplace(broker, since);
  return now - since >= absence_timeout;
}

/// Enters a log again whose record was erased while it still has messages here.
void LogReconciler::review_unlisted(WallTime now) {
  const std::string& self = overlay_.self().name;
  std::vector<LogId> over;
  for (const auto& [log, state] : states_.all()) {
    if (directory_.find(log) != nullptr || log_writer_.tends(log)) continue;
    if (storage_.extent(log).bytes == 0) {
      over.push_back(log);
    } else if (std::optional<LogRecord> record = LogRecord::decode(state.record);
               record && !directory_.retired(self)) {
      for (std::vector<std::string>* names : {&record->holders, &record->joining})
        std::erase_if(*names, [&](const std::string& name) { return name != self; });
      record->used = true;
      directory_.write(log, record, now);
    }
  }
  for (const LogId log : over) states_.erase(log);
}

Duration LogReconciler::remember(LogId log, const LogRecord& record, bool idle, Instant now) {
  LogState& state = states_.of(log);
  const store::StoreTime time = storage_.clock().at(now);
  std::string encoded = record.encode();
  // While this broker was down, the origin of an open log may have been at work.
  const bool unwatched = record.open() && state.idle_since < storage_.clock().loaded();
  if (encoded != state.record || idle != state.idle_since.has_value() || (idle && unwatched)) {
    state.record = std::move(encoded);
    state.idle_since = idle ? std::optional(time) : std::nullopt;
    states_.save(log);
  }
  return time - state.idle_since.value_or(time);
}

void LogReconciler::review(LogId log, LogRecord record, Now now) {
  const std::string& self = overlay_.self().name;
  const auto reachable = [&](const std::string& name) { return directory_.reachable(name); };
  const bool retired = directory_.retired(record.origin);
  if (log_writer_.tends(log) ||
      (record.open() && record.origin != self && !retired && reachable(record.origin))) {
    remember(log, record, false, now.steady);
    if (record.origin != self) log_cleaner_.review(log, record, LogCleaner::Role::copy);
    return;
  }
  const LogRecord before = record;
  if (record.origin == self) close_own(log, record, now.wall);
  if (retired && record.open()) directory_.close(record, now.wall);
  for (std::vector<std::string>* names : {&record.holders, &record.joining})
    std::erase_if(*names, [&](const std::string& name) { return directory_.retired(name); });
  state_own_part(log, record);

  const qos::Retention retention = log_cleaner_.review(log, record, LogCleaner::Role::untended);
  const auto first = std::ranges::find_if(record.holders, reachable);
  const bool vacant = first == record.holders.end();
  const bool in_charge = !vacant && *first == self;
  if ((!record.open() || long_absent(record.origin, now.steady)) && in_charge && record.used) {
    if (record.end == 0) record.end = storage_.extent(log).end;
    record.retention = retention;
    recruit(record, now.steady);
  }
  // A broker that is gone for good would keep every replay waiting. Once all that it had is past
  // its retention, its log's record is erased. If it does return, it enters the log again.
  const Duration idle = remember(log, record, true, now.steady);
  const bool outlived = (in_charge || vacant) && retention.age > 0s &&
                        idle > retention.age + erase_margin && storage_.extent(log).bytes == 0;
  if (outlived || (!record.open() && !record.used)) {
    directory_.write(log, std::nullopt, now.wall);
  } else if (record != before) {
    directory_.write(log, record, now.wall);
  }
}

/// Closes a log of this origin: its policy has gone, the broker retires, or the log is from a store
/// that was lost or rolled back.
void LogReconciler::close_own(LogId log, LogRecord& record, WallTime now) const {
  const std::string& self = overlay_.self().name;
  const std::uint64_t end = storage_.extent(log).end;
  const bool elsewhere =
      record.holders.size() + record.joining.size() > (record.is_kept_by(self) ? 1U : 0U);
  const bool short_here = end < record.end || (end == 0 && record.used && elsewhere);
  if (log_writer_.is_current(log, record.pattern) && !record.rolled_back && !short_here) {
    if (!record.is_held_by(self)) record.holders.insert(record.holders.begin(), self);
    std::erase(record.joining, self);
    record.cut_short = false;
    record.used = end > 0;
    record.end = end;
  } else if (record.open()) {
    std::erase(record.holders, self);
    record.rolled_back = record.rolled_back || log_writer_.rolled_back();
    log_writer_.state_branch(log, record);
  } else if (record.rolled_back && log_writer_.has_appended(log)) {
    // The store has gone back a second time, to before the log was closed.
    log_writer_.state_branch(log, record);
  }
  record.cut_short = record.cut_short || log_writer_.has_passed_a_copy(log);
  if (record.open()) directory_.close(record, now);
}

void LogReconciler::state_own_part(LogId log, LogRecord& record) const {
  const std::string& self = overlay_.self().name;
  const std::uint64_t end = storage_.extent(log).end;
  if (directory_.retired(self) || (end == 0 && !(record.used && record.is_kept_by(self)))) return;
  record.used = true;
  const bool whole = end > 0 && end >= record.end && (record.end > 0 || record.is_held_by(self));
  if (whole && record.is_held_by(self)) return;
  std::erase(record.holders, self);
  if (!whole && !record.holders.empty()) {
    if (!record.is_kept_by(self)) record.joining.push_back(self);
    return;
  }
  std::erase(record.joining, self);
  if (end == 0) return;
  if (!whole) {
    record.cut_short = true;
    record.end = end;
  }
  // Readers take the holders in order and only move up, so the lower branch has to come first. That
  // is the lost one, unless the origin went on with a clock that was behind.
  const bool ahead =
      record.rolled_back && record.origin != self && (end <= record.end || !record.cut_short);
  record.holders.insert(ahead ? record.holders.begin() : record.holders.end(), self);
}

void LogReconciler::recruit(LogRecord& record, Instant now) {
  const auto gone = [&](const std::string& name) {
    return directory_.leaving(name) || long_absent(name, now);
  };
  std::erase_if(record.joining, [&](const std::string& name) { return long_absent(name, now); });
  std::size_t copies = 0;
  for (const std::vector<std::string>* names : {&record.holders, &record.joining})
    copies += names->size() - static_cast<std::size_t>(std::ranges::count_if(*names, gone));
  if (copies >= record.copies) return;
  for (const std::string& name : directory_.nearest_stores(router_)) {
    if (!record.is_kept_by(name) && copies++ < record.copies) record.joining.push_back(name);
  }
}

}  // namespace plait::broker::durable
