#include "broker/history/journal.hpp"

#include "broker/store/log_entry.hpp"

namespace plait::broker::history {
namespace {

constexpr Duration review_interval = 500ms;
/// A holder that has not fetched for this long is replaced, if another can be reached.
constexpr Duration holder_patience = 5s;

}  // namespace

LogId Journal::id_for(std::string_view pattern) const {
  return LogId{protocol::stable_hash(fmt::format("{:x}/{}", storage_.id(), pattern))};
}

Journal::OwnLog& Journal::own_log(LogId log) {
  const store::LogExtent extent = storage_.extent(log);
  return logs_
      .try_emplace(log,
                   OwnLog{.next = extent.end, .newest = extent.newest, .acknowledged = extent.end})
      .first->second;
}

bool Journal::writes(LogId log) const {
  const auto found = logs_.find(log);
  return found != logs_.end() && found->second.open;
}

void Journal::append(const qos::LaneSpec& lane, const qos::Arrival& part) {
  const std::string& self = overlay_.self().name;
  const LogId id = id_for(lane.policy.pattern);
  OwnLog& log = own_log(id);
  const auto refuse = [&](const std::string& reason) {
    news_.push_back({News::Kind::refused, lane.id, part, reason});
  };
  if (!storage_.present())
    return refuse(fmt::format("the topic is durable, and broker {} has no data_dir", self));
  if (!log.open) return refuse("the registry has no room for the topic's log");
  if (!log.possible)
    return refuse(
        fmt::format("the topic needs {} copies, and fewer brokers have a data_dir", log.copies));

  Bytes records;
  part.batch->append_records(records, part.wanted);
  qos::Arrival placed = part;
  placed.batch = std::make_shared<const protocol::Batch>(part.batch->provenance(), part.wanted,
                                                         records, wire::Place(id, log.next));
  store::Entry entry =
      store::LogEntry{placed.batch, part.stay.first_sequence}.for_store(log.newest);
  if (std::exchange(log.next, entry.end) == 0) review_at_ = {};
  log.newest = entry.time;
  ++unsynced_;
  storage_.append(std::move(entry), [this, id, lane = lane.id, placed](const std::string& failure,
                                                                       bool repeated,
                                                                       Instant /*now*/) {
    --unsynced_;
    if (!failure.empty()) {
      news_.push_back(
          {News::Kind::refused, lane, placed,
           fmt::format("broker {} cannot write to its store: {}", overlay_.self().name, failure)});
      return;
    }
    if (!repeated) news_.push_back({News::Kind::stored, lane, placed});
    OwnLog& written = logs_.at(id);
    written.unsafe.push_back({storage_.extent(id).end, lane, placed});
    release(written);
  });
}

void Journal::release(OwnLog& log) {
  for (; !log.unsafe.empty(); log.unsafe.pop_front()) {
    Unsafe& first = log.unsafe.front();
    const auto have = std::ranges::count_if(
        log.others, [&](const auto& entry) { return entry.second.end >= first.end; });
    if (std::cmp_less(have + 1, log.copies)) return;
    log.acknowledged = first.end;
    news_.push_back({News::Kind::safe, first.lane, std::move(first.part)});
  }
}

void Journal::handle_copied(LogId log, BrokerId holder, std::uint64_t end) {
  const auto own = logs_.find(log);
  if (own == logs_.end()) return;
  const auto found = own->second.others.find(overlay_.roster().name_of(holder));
  if (found == own->second.others.end()) return;
  Copy& copy = found->second;
  // A holder that has lost its store starts again.
  const bool whole =
      end >= own->second.acknowledged || (copy.whole && copy.end && end >= *copy.end);
  if (whole != copy.whole) review_at_ = {};
  copy = {end, now_, whole};
  release(own->second);
}

void Journal::advance(Now now) {
  now_ = now.steady;
  const std::uint64_t basis = directory_.version() + overlay_.registry().version("store/") + 1;
  if (now.steady < review_at_ && std::exchange(reviewed_, basis) == basis) return;
  review_at_ =
      storage_.present() && !directory_.logs().empty() ? now.steady + review_interval : never;
  try {
    directory_.announce_store(storage_.present(), now.wall);
    if (!storage_.present()) return;
    std::set<LogId> open;
    for (const qos::Policy& policy : lanes_.policies()) {
      if (policy.delivery != qos::Delivery::durable) continue;
      open.insert(id_for(policy.pattern));
      review_at_ = now.steady + review_interval;
      review_open(policy, now);
    }
    for (const auto& [log, record] : std::map(directory_.logs())) {
      if (record.origin != overlay_.self().name) {
        review_foreign(log, record, now);
      } else if (!open.contains(log)) {
        review_closed(log, record, now.wall);
      }
    }
  } catch (const protocol::InputError&) {
    // The registry is full. Publishes on a log that it lacks are refused until a later review.
    review_at_ = now.steady + review_interval;
  }
}

void Journal::review_open(const qos::Policy& policy, Now now) {
  const std::string& self = overlay_.self().name;
  const LogId id = id_for(policy.pattern);
  OwnLog& log = own_log(id);
  const LogRecord* old = log.open ? nullptr : directory_.find(id);
  for (const std::string& holder : old != nullptr ? old->holders : std::vector<std::string>()) {
    if (holder != self) log.others.try_emplace(holder, Copy{{}, now.steady, true});
  }
  log.copies = policy.copies;
  choose_holders(log, now.steady);
  release(log);

  LogRecord record{self, policy.pattern, policy.retention, {self}};
  record.used = log.next > 0;
  for (const auto& [name, copy] : log.others)
    (copy.whole ? record.holders : record.joining).push_back(name);
  directory_.write(id, record, now.wall);
  log.open = true;
}

void Journal::choose_holders(OwnLog& log, Instant now) {
  const auto answers = [&](const auto& entry) {
    return now - entry.second.heard < holder_patience;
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
  const std::vector<std::string> stores = directory_.stores();
  log.possible = stores.size() >= log.copies;
  std::set<std::pair<Duration, std::string>> nearest;
  for (const std::string& name : stores) {
    const BrokerId broker = protocol::broker_id(name);
    if (broker == overlay_.self().id || log.others.contains(name) ||
        !overlay_.roster().reachable(broker))
      continue;
    nearest.emplace(router_.measure(router_.best(broker)).latency, name);
  }
  for (const auto& [latency, name] : nearest) {
    if (std::ranges::count_if(log.others, answers) < needed)
      log.others.emplace(name, Copy{{}, now});
  }
}

/// A broker that is gone for good would keep every replay waiting. Once all that it had is past its
/// retention, its log is struck off. If it does return, it enters the log again.
void Journal::review_foreign(LogId log, const LogRecord& record, Now now) {
  const std::string& self = overlay_.self().name;
  if (!record.open() && record.is_kept_by(self) && !storage_.logs().contains(log)) {
    LogRecord without = record;
    std::erase(without.holders, self);
    directory_.write(log, without, now.wall);
  } else if (record.retention.age == 0s ||
             overlay_.roster().reachable(protocol::broker_id(record.origin))) {
    orphans_.erase(log);
  } else if (now.steady - orphans_.try_emplace(log, now.steady).first->second >
             record.retention.age + 1min) {
    orphans_.erase(log);
    directory_.write(log, std::nullopt, now.wall);
  }
}

/// Its policy has gone, or it is from a store that this broker has lost or gone back from.
void Journal::review_closed(LogId log, LogRecord record, WallTime now) {
  if (const auto own = logs_.find(log); own != logs_.end()) {
    own->second.open = false;
    own->second.copies = 1;
    release(own->second);
  }
  if (record.open()) record.closed = now;
  record.joining.clear();
  const store::LogExtent extent = storage_.extent(log);
  std::erase(record.holders, overlay_.self().name);
  record.cut_short = extent.end > 0 && record.holders.empty() && log != id_for(record.pattern);
  if (extent.end > 0) record.holders.insert(record.holders.begin(), overlay_.self().name);
  record.used = record.used || extent.end > 0;
  const bool outlived = record.retention.age > 0s &&
                        now - record.closed > record.retention.age + 1min && extent.bytes == 0;
  directory_.write(log, !record.used || outlived ? std::nullopt : std::optional(record), now);
}

}  // namespace plait::broker::history
