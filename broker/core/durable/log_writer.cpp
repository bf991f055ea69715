#include "broker/core/durable/log_writer.hpp"

#include "broker/store/retries.hpp"
#include "protocol/base/units.hpp"
#include "protocol/topic.hpp"

namespace plait::broker::durable {
namespace {

constexpr Duration review_interval = 500ms;
/// A holder that has not fetched for this long is replaced, if another can be reached.
constexpr Duration holder_timeout = 5s;
/// A publish that waits for copies is refused once none has grown for this long.
constexpr Duration copy_timeout = 1min;

}  // namespace

LogWriter::OwnLog& LogWriter::own_log(LogId log) {
  const store::LogExtent extent = storage_.extent(log);
  const OwnLog found{
      .next = extent.end, .newest = extent.newest, .fork = extent.end, .acknowledged = extent.end};
  return logs_.try_emplace(log, found).first->second;
}

bool LogWriter::writes(LogId log) const {
  const auto found = logs_.find(log);
  return found != logs_.end() && found->second.phase == Phase::open;
}

bool LogWriter::tends(LogId log) const {
  const auto found = logs_.find(log);
  return found != logs_.end() && (found->second.phase != Phase::closed ||
                                  found->second.unsynced > 0 || !found->second.unsafe.empty());
}

bool LogWriter::is_closing(LogId log) const {
  const auto found = logs_.find(log);
  return found != logs_.end() && found->second.phase == Phase::closed && found->second.unsynced > 0;
}

bool LogWriter::has_appended(LogId log) const {
  const auto found = logs_.find(log);
  return found != logs_.end() && found->second.appended;
}

void LogWriter::state_branch(LogId id, LogRecord& record) const {
  const std::uint64_t end = storage_.extent(id).end;
  if (rolled_back_) record.branch = {end, end};
  record.cut_short = record.cut_short || has_passed_a_copy(id);
  const auto found = logs_.find(id);
  if (found == logs_.end()) return;
  const OwnLog& log = found->second;
  // A store only appends, so one that has gone on cannot take the lost messages back in.
  record.cut_short = record.cut_short || log.appended;
  if (rolled_back_) record.branch = {log.fork, log.next};
}

void LogWriter::append(LaneId lane, const std::string& pattern, const qos::Arrival& part,
                       bool ordered) {
  const std::string& self = overlay_.self().name;
  const LogId id = ids_.of(pattern);
  const auto refuse = [&](const std::string& reason) {
    news_.push_back({News::Kind::refused, lane, part, reason});
  };
  if (!storage_.present())
    return refuse(fmt::format("the topic is durable, and broker {} has no data_dir", self));
  if (retiring_)
    return refuse(fmt::format("the topic is durable, and broker {} is retiring", self));
  OwnLog& log = own_log(id);
  if (log.phase == Phase::checking || (log.phase == Phase::closed && review_at_ == Instant()))
    return waiting_.push_back({lane, pattern, part, ordered});
  if (log.phase == Phase::closed) return refuse("the registry has no room for the topic's log");
  if (!log.possible)
    return refuse(
        fmt::format("the topic needs {} copies, and fewer brokers have a data_dir", log.copies));

  if (!std::exchange(log.appended, true)) {
    if (log.next == 0) review_at_ = {};
    const std::uint64_t first = fresh_offset(log.next, part.batch->taken(), random_);
    states_.of(id).epochs.note(std::exchange(log.next, first), first, part.batch->taken(), true);
    states_.save(id);
  }
  qos::Arrival placed = part;
  placed.batch = part.batch->part(part.wanted, wire::Place(id, log.next));
  store::Entry entry =
      store::entry_for({placed.batch, part.epoch.first_sequence, part.epoch.hole_end}, log.newest);
  if (ordered || part.epoch.retry) {
    for (const auto& [other, same_policy] : log.family)
      entry.suspects.push_back({other, ordered && same_policy});
  }
  if (!entry.ids.empty()) entry.id_logs = log.id_logs;
  log.next = entry.end;
  log.newest = entry.time;
  ++unsynced_;
  ++log.unsynced;
  storage_.append(std::move(entry),
                  std::bind_front(&LogWriter::handle_synced, this, id, lane, placed));
}

void LogWriter::handle_synced(LogId id, LaneId lane, qos::Arrival placed,
                              const std::string& failure, const store::Addition& addition,
                              Instant now) {
  OwnLog& log = logs_.at(id);
  --unsynced_;
  --log.unsynced;
  if (!failure.empty()) {
    news_.push_back(
        {News::Kind::refused, lane, placed,
         fmt::format("broker {} cannot write to its store: {}", overlay_.self().name, failure)});
    return;
  }
  if (!addition.overtaken.empty()) {
    qos::Arrival late = placed;
    late.wanted = addition.overtaken;
    placed.wanted = placed.wanted.without(late.wanted);
    news_.push_back({News::Kind::refused, lane, std::move(late),
                     "it came again after later messages of its publisher were stored"});
    if (placed.wanted.empty()) return;
  }
  placed.wanted = placed.wanted.without(addition.duplicates);
  Unsafe unsafe{0, {}, lane, placed, now, addition.duplicates, firsts_to_retain(addition)};
  if (addition.added || addition.logs.empty() || addition.logs.contains(id))
    unsafe.end = storage_.extent(id).end;
  for (const LogId other : addition.logs) {
    const LogRecord* record = directory_.find(other);
    if (other != id && (record == nullptr || record->origin == overlay_.self().name))
      unsafe.elsewhere[other] = storage_.extent(other).end;
  }
  if (!addition.known.empty()) {
    // A repeat is as old as its first copy, and so replaces no retained message that came between.
    unsafe.part.batch = placed.batch->dated(std::min(addition.time, placed.batch->taken()));
  }

  if (addition.added) {
    placed.wanted = placed.wanted.without(addition.known);
    if (placed.wanted.size() < placed.batch->present().size())
      placed.batch = placed.batch->part(placed.wanted, placed.batch->place());
    news_.push_back({News::Kind::stored, lane, std::move(placed)});
  }
  log.unsafe.push_back(std::move(unsafe));
  release(log);
}

std::vector<qos::Arrival> LogWriter::firsts_to_retain(const store::Addition& addition) {
  std::vector<qos::Arrival> firsts;
  for (const protocol::BatchPtr& batch : addition.retained_firsts) {
    const LogRecord* record = directory_.find(batch->place().log());
    if (record == nullptr || batch->provenance().incarnation() == overlay_.self().incarnation)
      continue;
    firsts.push_back({batch, batch->present(),
                      now_.steady - std::max(0ns, now_.wall - batch->taken()),
                      std::make_shared<const std::vector<std::string>>(1, record->origin)});
  }
  return firsts;
}

bool LogWriter::has_its_copies(const OwnLog& log, const Unsafe& part) {
  if (overlay_.is_edge()) return log.copies == 1 || log.uploaded >= part.end;
  const auto has_own = [&](const auto& entry) { return entry.second.end >= part.end; };
  if (part.end > 0 && std::cmp_less(1 + std::ranges::count_if(log.others, has_own), log.copies))
    return false;
  return std::ranges::all_of(part.elsewhere, [&](const auto& other) {
    const LogRecord* record = directory_.find(other.first);
    const auto has_it = [&](const auto& entry) { return entry.second >= other.second; };
    return std::cmp_greater_equal(1 + std::ranges::count_if(copied_[other.first], has_it),
                                  record != nullptr ? record->copies : 1);
  });
}

void LogWriter::release(OwnLog& log) {
  for (; !log.unsafe.empty(); log.unsafe.pop_front()) {
    Unsafe& first = log.unsafe.front();
    if (!has_its_copies(log, first)) return;
    if (first.end > 0) log.acknowledged = first.end;
    if (!first.duplicates.empty()) {
      news_.push_back({News::Kind::duplicate, first.lane, first.part, {}, std::move(first.firsts)});
      news_.back().part.wanted = std::move(first.duplicates);
    }
    if (!first.part.wanted.empty())
      news_.push_back({News::Kind::safe, first.lane, std::move(first.part)});
  }
}

void LogWriter::handle_copied(LogId log, BrokerId holder, std::uint64_t end) {
  if (const LogRecord* record = directory_.find(log);
      record != nullptr && record->origin == overlay_.self().name) {
    copied_[log][holder] = end;
    if (states_.find(log).epochs.skipped(end) && passed_.insert(log).second) review_at_ = {};
    for (auto& [id, each] : logs_) {
      if (each.family.contains(log) && id != log) release(each);
    }
  }
  const auto own = logs_.find(log);
  if (own == logs_.end()) return;
  const LeaderEpochs& epochs = states_.find(log).epochs;
  if (end > storage_.extent(log).end || epochs.skipped(end)) {
    if (own->second.phase == Phase::closed) return;
    own->second.fork = epochs.resume_from(end, own->second.next, now_.wall);
    return begin_new_logs();
  }
  const auto found = own->second.others.find(overlay_.link_state().name_of(holder));
  if (found == own->second.others.end()) return;
  Copy& copy = found->second;
  // A holder that has lost its store starts again.
  const bool whole =
      end >= own->second.acknowledged || (copy.whole && copy.end && end >= *copy.end);
  if (whole != copy.whole || own->second.phase != Phase::open) review_at_ = {};
  if (end > copy.end.value_or(end)) own->second.progressed = now_.steady;
  copy = {end, now_.steady, whole};
  release(own->second);
}

void LogWriter::handle_uploaded(LogId log, std::uint64_t end) {
  const auto own = logs_.find(log);
  if (own == logs_.end()) return;
  own->second.uploaded = end;
  own->second.progressed = now_.steady;
  release(own->second);
}

void LogWriter::give_up_waiting(OwnLog& log, Instant now) {
  for (; !log.unsafe.empty(); log.unsafe.pop_front()) {
    Unsafe& first = log.unsafe.front();
    if (now - std::max(first.since, log.progressed) < copy_timeout) return;
    first.part.wanted = first.part.wanted.united(first.duplicates);
    news_.push_back(
        {News::Kind::refused, first.lane, std::move(first.part),
         fmt::format("the topic needs {} copies, and none has grown for {}; broker {} "
                     "has stored the message, so it may still be delivered",
                     log.copies, protocol::format_duration(copy_timeout), overlay_.self().name)});
  }
}

void LogWriter::set_retiring(bool retiring) {
  if (std::exchange(retiring_, retiring) != retiring) review_at_ = {};
}

void LogWriter::advance(Now now) {
  now_ = now;
  if (storage_.present() && !rolled_back_ && storage_.rolled_back()) begin_new_logs();
  const std::uint64_t basis = directory_.basis() + 1;
  if (std::exchange(reviewed_, basis) == basis && now.steady < review_at_) return;
  ++reviews_;
  try {
    directory_.announce_store(storage_.present(), now.wall);
    if (storage_.present()) review(now);
    review_at_ = logs_.empty() ? never : now.steady + review_interval;
  } catch (const protocol::InputError&) {
    // The registry is full. Publishes on a log that it lacks are refused until a later review.
    review_at_ = now.steady + review_interval;
  }
  for (auto& [id, log] : logs_) give_up_waiting(log, now.steady);
  for (const Waiting& each : std::exchange(waiting_, {}))
    append(each.lane, each.pattern, each.part, each.ordered);
}

void LogWriter::review(Now now) {
  std::vector<const qos::Policy*> durable;
  for (const qos::Policy& policy : lanes_.policies()) {
    if (policy.delivery != qos::Delivery::durable || retiring_) continue;
    durable.push_back(&policy);
    if (is_behind_record(policy)) begin_new_logs();
  }
  std::set<LogId> wanted;
  for (const qos::Policy* policy : durable) wanted.insert(ids_.of(policy->pattern));
  for (auto& [id, log] : logs_) {
    if (wanted.contains(id)) continue;
    log.phase = Phase::closed;
    // Its copies go on until its last part is safe.
    if (directory_.find(id) == nullptr || !tends(id)) continue;
    LogRecord record = *directory_.find(id);
    // Readers must not wait that long to hear of a lost branch.
    if (!is_current(id, record.pattern)) {
      record.rolled_back = true;
      state_branch(id, record);
    }
    write_record(id, log, std::move(record), now);
  }
  for (const qos::Policy* policy : durable) review_open(*policy, now);
  std::erase_if(copied_,
                [&](const auto& entry) { return directory_.find(entry.first) == nullptr; });
}

bool LogWriter::is_behind_record(const qos::Policy& policy) const {
  const LogId id = ids_.of(policy.pattern);
  const LogRecord* record = directory_.find(id);
  return record != nullptr && (record->rolled_back || record->end > storage_.extent(id).end ||
                               record->origin != overlay_.self().name);
}

void LogWriter::begin_new_logs() {
  overlay_.effects().log(
      overlay::Severity::warning,
      "the overlay remembers a later state of this store, which has been rolled back; its "
      "logs are closed, and new ones begun");
  rolled_back_ = true;
  storage_.note_rolled_back();
  ids_.renew(random_.next());
  for (auto& [id, log] : logs_) log.phase = Phase::closed;
  review_at_ = {};
}

void LogWriter::review_open(const qos::Policy& policy, Now now) {
  const std::string& self = overlay_.self().name;
  const LogId id = ids_.of(policy.pattern);
  OwnLog& log = own_log(id);
  log.family = {{id, true}};
  log.id_logs = {id};
  for (const auto& [other, record] : directory_.logs()) {
    if (other == id || !protocol::overlap(record.pattern, policy.pattern)) continue;
    if (record.origin == self) log.family.emplace(other, record.pattern == policy.pattern);
    if (record.origin == self || record.is_kept_by(self)) log.id_logs.push_back(other);
  }
  const LogRecord* old = directory_.find(id);
  if (log.phase == Phase::closed && old != nullptr) {
    if (log.unsafe.empty()) log.others.clear();
    for (const std::string& holder : old->holders) {
      if (holder != self) log.others.try_emplace(holder, Copy{{}, now.steady, true});
    }
    if (old->open() && !log.appended) log.phase = Phase::checking;
  }
  const auto awaited = [&](const auto& entry) {
    return !entry.second.end && now.steady - entry.second.heard < holder_timeout &&
           !directory_.retired(entry.first);
  };
  LogRecord record{self, policy.pattern, old != nullptr ? old->retention : policy.retention};
  record.retention = log_cleaner_.review(id, record, LogCleaner::Role::origin);
  if (log.phase == Phase::checking && std::ranges::any_of(log.others, awaited)) return;
  log.copies = policy.copies;
  write_record(id, log, std::move(record), now);
  log.phase = Phase::open;
}

void LogWriter::write_record(LogId id, OwnLog& log, LogRecord record, Now now) {
  choose_holders(log, now.steady);
  release(log);
  record.holders = {overlay_.self().name};
  record.joining.clear();
  record.copies = log.copies;
  record.used = log.next > 0;
  for (const auto& [name, copy] : log.others)
    (copy.whole ? record.holders : record.joining).push_back(name);
  directory_.write(id, record, now.wall);
}

void LogWriter::choose_holders(OwnLog& log, Instant now) {
  std::erase_if(log.others, [&](const auto& entry) { return directory_.retired(entry.first); });
  const auto answers = [&](const auto& entry) {
    return now - entry.second.heard < holder_timeout && !directory_.leaving(entry.first);
  };
  const auto sound = [&](const auto& entry) {
    return answers(entry) && entry.second.whole && entry.second.end;
  };
  const auto needed = static_cast<std::ptrdiff_t>(log.copies) - 1;
  if (std::ranges::count_if(log.others, sound) >= needed) {
    std::ptrdiff_t kept = 0;
    std::erase_if(log.others, [&](const auto& entry) { return !sound(entry) || ++kept > needed; });
    log.possible = true;
    return;
  }
  log.possible = overlay_.is_edge() || directory_.stores().size() >= log.copies;
  for (const std::string& name : directory_.nearest_stores(router_)) {
    if (std::ranges::count_if(log.others, answers) < needed)
      log.others.emplace(name, Copy{{}, now});
  }
}

}  // namespace plait::broker::durable
