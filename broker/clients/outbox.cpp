#include "broker/clients/outbox.hpp"

namespace plait::broker {
namespace {

/// How long a subscriber that takes nothing can hold its publishers up.
constexpr Duration subscriber_patience = 1500ms;

std::size_t charge_for(const Outbox::Item& item) {
  const auto* consignment = std::get_if<Consignment>(&item);
  if (consignment == nullptr) return sizeof item;
  return consignment->arrival.batch->footprint() +
         consignment->targets.size() * sizeof(wire::Target);
}

}  // namespace

Outbox::Outbox(const config::ClientLimits& limits, std::size_t minimum_pace)
    : buffer_(limits.buffer), backlog_(limits.window, minimum_pace, subscriber_patience) {}

bool Outbox::add(Consignment consignment, Instant now, std::size_t store) {
  bool room = !full();
  if (consignment.arrival.terms.timely) room = backlog_.bytes() < backlog_.window();
  if (consignment.retained) room = backlog_.bytes() < buffer_ + store;
  if (room) {
    put(std::move(consignment), now);
    return true;
  }
  defer(consignment.targets, wire::GapCause::slow_consumer, consignment.arrival.trail->front());
  stuck_since_ = std::min(stuck_since_, now);
  return false;
}

void Outbox::put(Consignment consignment, Instant now) {
  push_deferred(now);
  push(std::move(consignment), now);
}

void Outbox::add_gaps(std::span<const wire::Target> targets, wire::GapCause cause,
                      const std::string& origin, Instant now) {
  defer(targets, cause, origin);
  if (backlog_.bytes() < buffer_) push_deferred(now);
}

void Outbox::add(const wire::GapT& gap, Instant now) {
  defer(gap);
  if (backlog_.bytes() < buffer_) push_deferred(now);
}

void Outbox::add(wire::BudgetNoticeT notice, Instant now) {
  push(std::move(notice), now);
}

void Outbox::restore(std::uint64_t consumed, std::uint64_t written, std::vector<Item> items,
                     Instant now) {
  consumed_ = consumed;
  for (Item& item : items) push(std::move(item), now);
  written_ = std::clamp(written, consumed_, added());
}

void Outbox::push(Item item, Instant now) {
  backlog_.add(charge_for(item), now);
  withholding_ ? withheld_.push_back(std::move(item)) : items_.push_back(std::move(item));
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
  if (on != withholding_) deferred_.swap(deferred_aside_);
  return std::exchange(withholding_, on);
}

void Outbox::release(Instant now) {
  for (const bool on : {true, false}) {
    withhold(on);
    push_deferred(now);
  }
  std::ranges::move(std::exchange(withheld_, {}), std::back_inserter(items_));
  released_ = added();
}

void Outbox::defer(const wire::GapT& gap) {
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
  for (const auto& [key, count] : deferred_) {
    const auto& [subscription, cause, origin] = key;
    push(wire::GapT{.subscription = subscription, .cause = cause, .count = count, .origin = origin},
         now);
  }
  deferred_.clear();
}

/// The client has not seen the serials from here on, so gaps can take the place of an item.
void Outbox::expire_next(Instant now) {
  auto place = items_.begin() + static_cast<std::ptrdiff_t>(written_ - consumed_);
  const auto* next = std::get_if<Consignment>(&*place);
  if (next == nullptr || now <= next->arrival.expiry()) return;
  ++revisions_;
  std::map<SubscriptionId, std::uint64_t> counts;
  for (const wire::Target& target : next->targets)
    counts[target.subscription()] += target.run().count();
  const std::string origin = next->arrival.trail->front();
  backlog_.discard(charge_for(*place), now);
  bool first = true;
  for (const auto& [subscription, count] : counts) {
    // Inserting in the middle moves the rest, so the usual single gap overwrites.
    if (!std::exchange(first, false)) place = items_.emplace(place);
    *place = wire::GapT{.subscription = subscription,
                        .cause = wire::GapCause::expired,
                        .count = count,
                        .origin = origin};
    backlog_.add(charge_for(*place), now);
  }
}

const Outbox::Item* Outbox::take(Instant now) {
  if (has_unwritten() && written_ >= released_) expire_next(now);
  return has_unwritten() ? &items_[written_++ - consumed_] : nullptr;
}

void Outbox::consume(std::uint64_t serial, Instant now) {
  if (serial > written_) throw protocol::WireError("it consumed what it was never sent");
  if (serial <= consumed_) return;
  std::size_t taken = 0;
  for (; consumed_ < serial; ++consumed_) {
    taken += charge_for(items_.front());
    items_.pop_front();
  }
  backlog_.take(taken, now);
  stuck_since_ = never;
  if (backlog_.bytes() < buffer_) push_deferred(now);
}

std::vector<qos::Arrival> Outbox::held_for(SubscriptionId id, std::uint64_t serial,
                                           std::size_t skip_in_first) const {
  std::vector<qos::Arrival> held;
  for (std::uint64_t at = std::max(serial, consumed_ + 1); at <= added() + withheld_.size(); ++at) {
    const auto* consignment =
        std::get_if<Consignment>(at <= added() ? &this->at(at) : &withheld_[at - added() - 1]);
    if (consignment == nullptr) continue;
    protocol::Selection messages;
    for (const wire::Target& target : consignment->targets) {
      if (target.subscription() == id) messages.add(target.run());
    }
    if (at == serial) messages = messages.without_first(skip_in_first);
    if (!messages.empty()) held.emplace_back(consignment->arrival).wanted = std::move(messages);
  }
  return held;
}

void Outbox::censor(const std::function<bool(std::string_view)>& allowed, Instant now) {
  const auto emptied = [&](Item& item) {
    auto* consignment = std::get_if<Consignment>(&item);
    if (consignment == nullptr) return false;
    qos::Arrival& arrival = consignment->arrival;
    protocol::Selection kept;
    arrival.wanted.for_each([&](std::size_t index) {
      if (allowed(arrival.batch->message(index).topic)) kept.add(protocol::run_of(index));
    });
    if (kept.size() == arrival.wanted.size()) return false;
    ++revisions_;
    backlog_.discard(charge_for(item), now);
    for (const wire::Target& target : std::exchange(consignment->targets, {})) {
      const auto part = kept.within(target.run().first(), protocol::end_of(target.run()));
      for (const wire::Run run : part.runs()) {
        consignment->targets.emplace_back(target.subscription(), run);
      }
    }
    arrival.wanted = std::move(kept);
    if (!arrival.wanted.empty()) backlog_.add(charge_for(item), now);
    return arrival.wanted.empty();
  };
  auto end = items_.begin() + static_cast<std::ptrdiff_t>(written_ - consumed_);
  for (auto at = end; at != items_.end(); ++at) {
    if (!emptied(*at)) std::iter_swap(end++, at);
  }
  items_.erase(end, items_.end());
}

bool Outbox::rewind(std::uint64_t serial) {
  if (serial < consumed_ || serial > written_) return false;
  written_ = serial;
  return true;
}

}  // namespace plait::broker
