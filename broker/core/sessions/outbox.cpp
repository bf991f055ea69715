#include "broker/core/sessions/outbox.hpp"

#include "protocol/properties.hpp"

namespace plait::broker {
namespace {

/// Of the items that one call evicts.
constexpr std::size_t eviction_slice = 256;

std::vector<wire::GapT> gaps_for(const QueuedDelivery& queued, wire::GapCause cause) {
  std::map<SubscriptionId, std::uint64_t> counts;
  for (const wire::Target& target : queued.targets)
    counts[target.subscription()] += target.run().count();
  std::vector<wire::GapT> gaps;
  gaps.reserve(counts.size());
  for (const auto& [subscription, count] : counts) {
    gaps.push_back({.subscription = subscription,
                    .cause = cause,
                    .count = count,
                    .origin = queued.arrival.trail->front()});
  }
  return gaps;
}

bool is_ready(const Outbox::Item& item) {
  const auto* queued = std::get_if<QueuedDelivery>(&item);
  return queued != nullptr ? !queued->unmatched() : !std::holds_alternative<Spilled>(item);
}

}  // namespace

Instant expiry_of(const protocol::MessageView& message, Instant born) {
  if (message.properties.empty()) return never;
  const auto expiry = protocol::decode_properties(message.properties).expiry;
  // The expiry counts whole seconds, so one of 0 still lets a message go at once.
  return expiry ? born + std::max<Duration>(*expiry, 1s) : never;
}

Outbox::Outbox(const config::NodeOptions& options, qos::Memory& memory, qos::Counters& counters)
    : limits_(&options.clients),
      memory_(&memory),
      counters_(&counters),
      backlog_(options.clients.window, options.clients.buffer, options.qos, memory) {}

std::size_t Outbox::size_of(const Item& item) {
  if (const auto* queued = std::get_if<QueuedDelivery>(&item))
    return queued->arrival.batch->footprint() + queued->targets.size() * sizeof(wire::Target);
  const auto* spilled = std::get_if<Spilled>(&item);
  return spilled != nullptr ? spilled->bytes : sizeof item;
}

void Outbox::charge(Slot& slot) {
  const auto* queued = std::get_if<QueuedDelivery>(&slot.item);
  slot.charge =
      queued == nullptr
          ? qos::Memory::Charge(*memory_, nullptr, sizeof slot)
          : qos::Memory::Charge(*memory_, queued->arrival.batch,
                                sizeof slot + queued->targets.size() * sizeof(wire::Target));
}

void Outbox::count(const Item& item, int sign) {
  const auto* queued = std::get_if<QueuedDelivery>(&item);
  if (queued == nullptr) {
    if (std::holds_alternative<Spilled>(item)) backlog_.count_spilled(size_of(item), sign);
    return;
  }
  if (queued->latest) latest_ += sign * size_of(item);
  if (queued->unmatched()) unmatched_ += sign * size_of(item);
}

bool Outbox::has_space() const {
  return backlog_.resident() - in_flight_ < limits_->buffer &&
         backlog_.bytes() < backlog_.capacity();
}

bool Outbox::has_room(const QueuedDelivery& queued, std::size_t store) const {
  if (queued.retained) return backlog_.resident() < limits_->buffer + store;
  if (queued.latest) return queued.unmatched() ? has_space() : has_room_for_latest();
  return queued.arrival.terms.timely ? backlog_.bytes() < backlog_.window() : !full();
}

bool Outbox::add(QueuedDelivery queued, Instant now, std::size_t store) {
  if (has_room(queued, store)) {
    put(std::move(queued), now);
    return true;
  }
  defer(queued.targets, wire::GapCause::slow_consumer, queued.arrival.trail->front());
  stuck_since_ = std::min(stuck_since_, now);
  return false;
}

void Outbox::put(QueuedDelivery queued, Instant now) {
  push_deferred(now);
  push(std::move(queued), now);
}

void Outbox::add_gaps(std::span<const wire::Target> targets, wire::GapCause cause,
                      const std::string& origin, Instant now) {
  defer(targets, cause, origin);
  if (has_space()) push_deferred(now);
}

void Outbox::add(const wire::GapT& gap, Instant now) {
  defer(gap);
  if (has_space()) push_deferred(now);
}

bool Outbox::lasts(const Item& item) {
  const auto* queued = std::get_if<QueuedDelivery>(&item);
  return queued == nullptr || !queued->fleeting;
}

std::vector<wire::GapT> Outbox::deferred() const {
  std::vector<wire::GapT> gaps;
  for (const auto& [key, count] : deferred_) {
    const auto& [subscription, cause, origin] = key;
    gaps.push_back(
        {.subscription = subscription, .cause = cause, .count = count, .origin = origin});
  }
  return gaps;
}

void Outbox::restore(std::vector<Slot> slots, std::uint64_t written, Instant now) {
  last_number_ = written_number_ = written;
  for (Slot& slot : slots) {
    count(slot.item, 1);
    backlog_.add(size_of(slot.item), now);
    charge(slot);
    written_ += slot.number <= written ? 1 : 0;
    in_flight_ += slot.number <= written ? size_of(slot.item) : 0;
    last_number_ = std::max(last_number_, slot.number);
    items_.push_back(std::move(slot));
  }
}

void Outbox::push(Item item, Instant now) {
  const std::size_t bytes = size_of(item);
  const std::size_t latest = latest_;
  backlog_.add(bytes, now);
  count(item, 1);
  if (watcher_ && lasts(item)) watcher_();
  if (withholding_) return aside_->withheld.push_back(std::move(item));
  charge(items_.emplace_back(Slot{std::move(item), ++last_number_, now}));
  if (std::holds_alternative<wire::TransferT>(items_.back().item)) transfer_ = last_number_;
  if (latest_ > latest) handle_latest(bytes, now);
}

std::uint64_t Outbox::last_transfer() const {
  std::uint64_t serial = added();
  while (serial > consumed_ && !std::holds_alternative<wire::TransferT>(at(serial))) --serial;
  return serial;
}

std::vector<wire::GapT> Outbox::gaps_after(std::uint64_t serial, Instant now) {
  push_deferred(now);
  std::vector<wire::GapT> gaps;
  for (serial = std::max(serial, consumed_) + 1; serial <= added(); ++serial) {
    if (const auto* gap = std::get_if<wire::GapT>(&at(serial))) gaps.push_back(*gap);
  }
  return gaps;
}

bool Outbox::withhold(bool on) {
  if (on && !aside_) aside_ = std::make_unique<Aside>();
  if (on != withholding_) deferred_.swap(aside_->deferred);
  return std::exchange(withholding_, on);
}

void Outbox::release(Instant now) {
  for (const bool on : {true, false}) {
    withhold(on);
    push_deferred(now);
  }
  const std::unique_ptr<Aside> aside = std::move(aside_);
  for (Item& item : aside->withheld)
    charge(items_.emplace_back(Slot{std::move(item), ++last_number_, now}));
  released_ = added();
}

void Outbox::defer(const wire::GapT& gap) {
  if (watcher_) watcher_();
  const auto [at, fresh] =
      deferred_.try_emplace({gap.subscription, gap.cause, gap.origin}, gap.count);
  // Zero is an unknown number, which no sum makes known.
  if (!fresh) at->second = at->second == 0 || gap.count == 0 ? 0 : at->second + gap.count;
}

void Outbox::defer(std::span<const wire::Target> targets, wire::GapCause cause,
                   const std::string& origin) {
  for (const wire::Target& target : targets) {
    defer({.subscription = target.subscription(),
           .cause = cause,
           .count = target.run().count(),
           .origin = origin});
  }
}

void Outbox::push_deferred(Instant now) {
  if (deferred_.empty()) return;
  for (wire::GapT& gap : deferred()) {
    if (gap.subscription != SubscriptionId::none) {
      push(std::move(gap), now);
    } else if (audience_ != nullptr) {
      for (const auto& [id, slot] : *audience_)
        push(wire::GapT{.subscription = id, .cause = gap.cause, .origin = gap.origin}, now);
    }
  }
  deferred_.clear();
}

void Outbox::note_revised(const Slot& slot) {
  if (!watcher_) return;
  revised_.push_back(slot.number);
  watcher_();
}

/// The client has not seen the serials from here on, so gaps can take the place of an item.
void Outbox::replace(Place place, std::span<const wire::GapT> gaps, Instant now) {
  note_revised(*place);
  backlog_.discard(size_of(place->item), now);
  count(place->item, -1);
  bool replaced = false;
  for (const wire::GapT& gap : gaps) {
    // The store has one item for each number.
    if (gap.subscription == SubscriptionId::none || (replaced && watcher_)) {
      defer(gap);
      continue;
    }
    // Inserting in the middle moves the rest, so the usual single gap overwrites.
    if (std::exchange(replaced, true)) place = items_.insert(place, {gap, place->number, now});
    place->item = gap;
    charge(*place);
    backlog_.recount(0, size_of(gap));
  }
  if (replaced) return;
  items_.erase(place);
  push_deferred(now);
}

void Outbox::expire_next(Instant now) {
  const auto* next = std::get_if<QueuedDelivery>(&unwritten()->item);
  if (next != nullptr && now > next->arrival.expiry())
    replace(unwritten(), gaps_for(*next, wire::GapCause::expired), now);
}

const Outbox::Item* Outbox::take(Instant now) {
  if (!has_unwritten() || !may_write(now)) return nullptr;
  if (latest_ > 0) freeze_if_behind(now);
  if (written_ >= released_) expire_next(now);
  if (!has_unwritten() || !is_ready(unwritten()->item)) return nullptr;
  Slot& slot = items_[written_++ - consumed_];
  written_number_ = slot.number;
  slot.since = now;
  in_flight_ += size_of(slot.item);
  return &slot.item;
}

void Outbox::consume(std::uint64_t serial, Instant now) {
  if (serial > written_) throw protocol::WireError("it consumed what it was never sent");
  if (serial <= consumed_) return;
  std::size_t taken = 0;
  for (; consumed_ < serial; ++consumed_) {
    taken += size_of(items_.front().item);
    count(items_.front().item, -1);
    items_.pop_front();
  }
  in_flight_ -= taken;
  backlog_.take(taken, now);
  stuck_since_ = never;
  if (has_space()) push_deferred(now);
}

std::vector<qos::Arrival> Outbox::held_for(SubscriptionId id, std::uint64_t serial,
                                           std::size_t skip_in_first) const {
  std::vector<qos::Arrival> held;
  const std::uint64_t last = added() + (aside_ ? aside_->withheld.size() : 0);
  for (std::uint64_t at = std::max(serial, consumed_ + 1); at <= last; ++at) {
    const auto* queued = std::get_if<QueuedDelivery>(
        at <= added() ? &this->at(at) : &aside_->withheld[at - added() - 1]);
    if (queued == nullptr || queued->tries > 0) continue;
    protocol::Selection messages;
    for (const wire::Target& target : queued->targets) {
      if (target.subscription() == id) messages.add(target.run());
    }
    if (at == serial) messages = messages.without_first(skip_in_first);
    if (!messages.empty()) held.emplace_back(queued->arrival).wanted = std::move(messages);
  }
  return held;
}

void Outbox::narrow(QueuedDelivery& queued, protocol::Selection kept) {
  for (const wire::Target& target : std::exchange(queued.targets, {})) {
    const auto part = kept.within(target.run().first(), protocol::end_of(target.run()));
    for (const wire::Run run : part.runs()) queued.targets.emplace_back(target.subscription(), run);
  }
  std::ranges::stable_sort(queued.targets, {}, [](const auto& each) { return each.run().first(); });
  queued.arrival.batch = protocol::Batch::trimmed(queued.arrival.batch, kept);
  queued.arrival.wanted = std::move(kept);
}

void Outbox::sift(Place first, const Keep& keep, Instant now) {
  const auto emptied = [&](Slot& slot) {
    auto* queued = std::get_if<QueuedDelivery>(&slot.item);
    if (queued == nullptr) return false;
    protocol::Selection kept = keep(*queued);
    if (kept.size() == queued->arrival.wanted.size()) return false;
    note_revised(slot);
    backlog_.discard(size_of(slot.item), now);
    count(slot.item, -1);
    if (kept.empty()) return true;
    narrow(*queued, std::move(kept));
    backlog_.recount(0, size_of(slot.item));
    count(slot.item, 1);
    charge(slot);
    return false;
  };
  auto end = first;
  for (auto at = first; at != items_.end(); ++at) {
    if (!emptied(*at)) std::iter_swap(end++, at);
  }
  items_.erase(end, items_.end());
}

bool Outbox::evict(Instant now) {
  auto first = items_.end();
  for (std::size_t messages = 0; first != unwritten() && messages < eviction_slice; --first) {
    const Item& item = std::prev(first)->item;
    if (std::holds_alternative<Spilled>(item) || std::holds_alternative<wire::TransferT>(item))
      break;
    messages += std::holds_alternative<QueuedDelivery>(item) ? 1 : 0;
  }
  const std::size_t before = backlog_.bytes();
  const auto keep = [&](const QueuedDelivery& queued) {
    // A log has given these once, and its reader has moved on.
    if (queued.arrival.batch->durable()) return queued.arrival.wanted;
    defer(queued.targets, wire::GapCause::slow_consumer, queued.arrival.trail->front());
    for (const wire::Target& target : queued.targets)
      counters_->dropped_for_client += target.run().count();
    return protocol::Selection();
  };
  sift(first, keep, now);
  if (backlog_.bytes() == before) return false;
  // Otherwise each eviction would leave one more gap, and none can be evicted.
  for (; has_unwritten() && std::holds_alternative<wire::GapT>(items_.back().item);
       items_.pop_back()) {
    defer(std::get<wire::GapT>(items_.back().item));
    note_revised(items_.back());
    backlog_.discard(size_of(items_.back().item), now);
  }
  push_deferred(now);
  return true;
}

std::vector<QueuedDelivery> Outbox::withdraw(const std::function<bool(const QueuedDelivery&)>& goes,
                                             Instant now) {
  std::vector<QueuedDelivery> withdrawn;
  const auto keep = [&](const QueuedDelivery& queued) {
    if (!goes(queued)) return queued.arrival.wanted;
    withdrawn.push_back(queued);
    return protocol::Selection();
  };
  sift(unwritten(), keep, now);
  return withdrawn;
}

void Outbox::censor(const std::function<bool(std::string_view)>& allowed, Instant now) {
  const auto keep = [&](const QueuedDelivery& queued) {
    const qos::Arrival& arrival = queued.arrival;
    protocol::Selection kept;
    arrival.wanted.for_each([&](std::size_t index) {
      if (allowed(arrival.batch->message(index).topic)) kept.add(protocol::run_of(index));
    });
    return kept;
  };
  sift(unwritten(), keep, now);
}

std::size_t Outbox::make_room(const QueuedDelivery& queued, Instant now) {
  const std::size_t limit = queued.arrival.terms.timely ? backlog_.window() : limits_->buffer;
  if (backlog_.bytes() < limit || now < search_at_ ||
      (searched_number_ == last_number_ && now < first_expiry_)) {
    return 0;
  }
  searched_number_ = last_number_;
  first_expiry_ = never;
  std::size_t expired = 0;
  std::int64_t fresh = 0;
  const auto keep = [&](const QueuedDelivery& waiting) {
    const qos::Arrival& arrival = waiting.arrival;
    protocol::Selection kept;
    // A job leaves only with a word to its queue.
    if (waiting.tries > 0) return arrival.wanted;
    if (now > arrival.expiry()) {
      defer(waiting.targets, wire::GapCause::expired, arrival.trail->front());
    } else {
      arrival.wanted.for_each([&](std::size_t index) {
        const Instant expiry = expiry_of(arrival.batch->message(index), arrival.born);
        if (now >= expiry) return;
        kept.add(protocol::run_of(index));
        first_expiry_ = std::min({first_expiry_, expiry, arrival.expiry()});
      });
    }
    expired += arrival.wanted.size() - kept.size();
    fresh += static_cast<std::int64_t>(kept.size());
    return kept;
  };
  sift(unwritten(), keep, now);
  search_at_ = now + fresh * 1us;
  return expired;
}

bool Outbox::rewind(std::uint64_t serial) {
  if (serial < consumed_ || serial > written_) return false;
  for (; written_ > serial; --written_) in_flight_ -= size_of(at(written_));
  return true;
}

}  // namespace plait::broker
