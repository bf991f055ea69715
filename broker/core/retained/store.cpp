#include "broker/core/retained/store.hpp"

#include "protocol/base/text.hpp"
#include "protocol/overlapping.hpp"
#include "protocol/properties.hpp"

namespace plait::broker::retained {
namespace {

constexpr Duration flood_timeout = 1s;
constexpr Duration cleaning_interval = 1s;
/// How far a write moves its broker's clock, to pass what it replaces. A clock that is further
/// ahead is wrong, and would spoil the time of all the broker's messages.
constexpr Duration max_borrowed = 1s;
constexpr std::uint64_t oldest_ms = 100ULL * 365 * 24 * 3600 * 1000;

auto version_of(const Entry& entry) {
  const wire::Provenance& provenance = entry.batch->provenance();
  return std::tuple(provenance.time_ns(), provenance.incarnation(), provenance.first_offset());
}

std::int64_t time_after(const Entry& entry) {
  return std::min(entry.batch->provenance().time_ns(), INT64_MAX - 1) + 1;
}

void stamp_after(Entry& entry, const Entry& other) {
  entry.batch = entry.batch->dated(WallTime(Duration(time_after(other))));
  entry.source = BrokerId::none;
}

/// Whether one publisher at an edge wrote both, through different hubs. Each has the stamp of its
/// hub, and those may not have been in touch.
bool spans_failover(const protocol::Batch& one, const protocol::Batch& other) {
  return !one.edge().empty() && one.edge() == other.edge() && !one.holds_results() &&
         one.provenance().publisher() == other.provenance().publisher() &&
         one.provenance().incarnation() != other.provenance().incarnation();
}

std::size_t weight_of(const protocol::MessageView& message) {
  constexpr std::size_t bookkeeping = 512;
  return bookkeeping + 2 * message.topic.size() + message.attributes.size() +
         message.payload.size() + message.properties.size();
}

}  // namespace

std::size_t bucket_of(std::string_view topic) {
  return protocol::stable_hash(topic) % std::tuple_size_v<Digest>;
}

Entry Entry::of(const qos::Arrival& arrival, std::size_t index) {
  const wire::Provenance& all = arrival.batch->provenance();
  const wire::Provenance one(all.publisher(), all.first_sequence() + index, all.origin(),
                             all.incarnation(), all.first_offset() + index, all.time_ns());
  Bytes record;
  protocol::append_record(record, arrival.batch->message(index));
  const qos::Trail& trail = arrival.trail;
  return {
      std::make_shared<const protocol::Batch>(one, protocol::Selection(protocol::run_of(0)), record,
                                              wire::Place(), arrival.batch->via()),
      arrival.born,
      trail->size() == 1 ? trail : std::make_shared<std::vector<std::string>>(1, trail->front())};
}

Entry Entry::from_wire(const wire::RetainedEntryT& head, ByteView& records, Instant now) {
  const ByteView start = records;
  protocol::take_record(records);
  return {std::make_shared<const protocol::Batch>(
              head.provenance, protocol::Selection(protocol::run_of(0)),
              start.substr(0, start.size() - records.size()), wire::Place(), head.via),
          now - std::chrono::milliseconds(std::min(head.age_ms, oldest_ms)),
          std::make_shared<std::vector<std::string>>(1, protocol::printable(head.origin)),
          head.audience};
}

wire::RetainedEntryT Entry::to_wire(Bytes& records, Instant now) const {
  batch->append_records(records, batch->present());
  return {.provenance = batch->provenance(),
          .origin = trail->front(),
          .age_ms = static_cast<std::uint64_t>(std::max(0ns, now - born) / 1ms),
          .via = Bytes(batch->via())};
}

bool Entry::live(Instant now) const {
  const protocol::MessageView held = message();
  const auto expiry = protocol::decode_properties(held.properties).expiry;
  return !held.payload.empty() && (!expiry || now - born < *expiry);
}

WallTime Store::time_to_replace(const protocol::Batch& batch, WallTime clock) const {
  WallTime time = clock;
  batch.present().for_each([&](std::size_t index) {
    const protocol::MessageView message = batch.message(index);
    const Entry* held = message.retain ? find(message.topic) : nullptr;
    if (held != nullptr && held->batch->taken() < clock + max_borrowed)
      time = std::max(time, WallTime(Duration(time_after(*held))));
  });
  return time;
}

void Store::overtake(Entry& entry, Duration lead) const {
  const Entry* held = find(entry.message().topic);
  if (held == nullptr || version_of(entry) > version_of(*held) ||
      held->batch->taken() < entry.batch->taken() + lead)
    return;
  const wire::Provenance& ours = entry.batch->provenance();
  const wire::Provenance& theirs = held->batch->provenance();
  if (ours.incarnation() == theirs.incarnation() ? ours.first_offset() > theirs.first_offset()
                                                 : entry.born >= held->born)
    stamp_after(entry, *held);
}

bool Store::reserve(const protocol::MessageView& message, std::size_t& reserved, Instant now) {
  if (message.payload.empty()) return true;
  const std::size_t needed = weight_of(message);
  if (bytes_ + reserved + needed > limit_) make_room(now);
  const Entry* old = find(message.topic);
  const std::size_t growth =
      needed - std::min(needed, old != nullptr ? weight_of(old->message()) : 0);
  if (growth > 0 && (frozen() || bytes_ + reserved + growth > limit_)) return false;
  reserved += growth;
  return true;
}

Store::Outcome Store::put(Entry& entry, Instant now) {
  const std::string_view topic = entry.message().topic;
  if (bytes_ > limit_) make_room(now);
  auto at = entries_.find(topic);
  Outcome outcome = Outcome::added;
  if (at == entries_.end()) {
    // Partitions that each filled up may merge to more than one broker would take.
    if ((memory_ != nullptr && memory_->overdrawn()) || bytes_ > 4 * limit_)
      return Outcome::no_room;
    at = entries_.emplace(topic, Entry{}).first;
  } else {
    Entry& held = at->second;
    if (version_of(entry) <= version_of(held)) {
      if (entry.source != BrokerId::none || !is_successor(entry, held)) return Outcome::stale;
      stamp_after(entry, held);
    } else if (is_successor(held, entry)) {
      account(held, false);
      stamp_after(held, entry);
      account(held, true);
      announce(held);
      return Outcome::stale;
    }
    if (held.live(now)) outcome = Outcome::replaced;
    account(held, false);
  }
  entry.stored = ++changes_;
  at->second = entry;
  account(at->second, true);
  return outcome;
}

bool Store::is_successor(const Entry& entry, const Entry& other) const {
  const wire::Provenance& ours = entry.batch->provenance();
  const wire::Provenance& theirs = other.batch->provenance();
  if (spans_failover(*entry.batch, *other.batch))
    return ours.first_sequence() > theirs.first_sequence();
  const auto later = std::ranges::find(own_incarnations_, ours.incarnation());
  if (later == own_incarnations_.end() || ours.origin() != theirs.origin()) return false;
  if (ours.incarnation() == theirs.incarnation())
    return theirs.first_offset() < ours.first_offset();
  const auto earlier = std::ranges::find(own_incarnations_, theirs.incarnation());
  if (earlier != own_incarnations_.end()) return earlier < later;
  // The ages keep two brokers that were given one name from outbidding each other for ever.
  return std::next(later) == own_incarnations_.end() && other.born < entry.born;
}

void Store::account(const Entry& entry, bool present) {
  const protocol::MessageView message = entry.message();
  const auto [time, incarnation, offset] = version_of(entry);
  Bytes version;
  protocol::store(version, time);
  protocol::store(version, incarnation);
  protocol::store(version, offset);
  digest_.at(bucket_of(message.topic)) ^= protocol::stable_hash(version);
  bytes_ = present ? bytes_ + weight_of(message) : bytes_ - weight_of(message);
  if (!present) log_.erase(entry.logged);
  if (noting_) touched_.emplace(message.topic);
}

void Store::announce(Entry& entry) {
  entry.logged = ++changes_;
  log_.emplace_hint(log_.end(), entry.logged, &entry);
}

Store::Outcome Store::write(Entry entry, Instant now) {
  overtake(entry, 0s);
  return merge(std::move(entry), now);
}

Store::Outcome Store::merge(Entry entry, Instant now) {
  const Outcome outcome = put(entry, now);
  if (outcome == Outcome::no_room) return outcome;
  Entry& held = entries_.find(entry.message().topic)->second;
  if (held.logged == 0 && version_of(held) == version_of(entry)) {
    held.audience = std::move(entry.audience);
    held.source = entry.source;
    announce(held);
  }
  return outcome;
}

void Store::merge_from_lane(Entry entry, Instant now) {
  overtake(entry, max_borrowed);
  const Outcome outcome = put(entry, now);
  if (outcome != Outcome::added && outcome != Outcome::replaced) return;
  unflooded_.emplace(entry.message().topic);
  unflooded_since_ = std::min(unflooded_since_, now);
}

Instant Store::next_overdue() const {
  return unflooded_.empty() ? never : unflooded_since_ + flood_timeout;
}

void Store::flood_overdue(const std::vector<Incarnation>& everybody) {
  for (const std::string& topic : std::exchange(unflooded_, {})) {
    const auto at = entries_.find(topic);
    if (at == entries_.end() || at->second.logged != 0) continue;
    at->second.audience = everybody;
    announce(at->second);
  }
  unflooded_since_ = never;
}

/// Drops the older half of the tombstones and expired messages.
void Store::make_room(Instant now) {
  if (now < next_cleaning_) return;
  next_cleaning_ = now + cleaning_interval;
  std::vector<Entries::iterator> dead;
  for (auto at = entries_.begin(); at != entries_.end(); ++at) {
    if (!at->second.live(now)) dead.push_back(at);
  }
  std::ranges::sort(dead, {}, [](Entries::iterator at) { return at->second.stored; });
  dead.resize((dead.size() + 1) / 2);
  for (const Entries::iterator at : dead) {
    account(at->second, false);
    entries_.erase(at);
  }
}

const Entry* Store::find(std::string_view topic) const {
  const auto found = entries_.find(topic);
  return found == entries_.end() ? nullptr : &found->second;
}

void Store::for_each(std::string_view pattern, Instant now,
                     const std::function<void(const Entry&)>& visit) const {
  scan(pattern, {}, [&](const Entry& entry) {
    if (entry.live(now)) visit(entry);
    return true;
  });
}

void Store::scan(std::string_view pattern, std::string_view after,
                 const std::function<bool(const Entry&)>& visit) const {
  protocol::for_each_overlapping(
      entries_.upper_bound(after), entries_.end(), pattern,
      [&](const std::string& topic) { return entries_.lower_bound(topic); },
      [](const auto& each) -> const std::string& { return each.first; },
      [&](const auto& each) { return visit(each.second); });
}

Store::Outcome Store::adopt(Entry entry, BrokerId self, Instant now) {
  const Entry* held = find(entry.message().topic);
  if (held != nullptr && held->batch->provenance().origin() == self) {
    if (held->born >= entry.born) return Outcome::stale;
    if (version_of(entry) <= version_of(*held)) stamp_after(entry, *held);
  }
  entry.source = protocol::hubs_id();
  return merge(std::move(entry), now);
}

void Store::forget(std::string_view topic) {
  const auto at = entries_.find(topic);
  account(at->second, false);
  entries_.erase(at);
}

}  // namespace plait::broker::retained
