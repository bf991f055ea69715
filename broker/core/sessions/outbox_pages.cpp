// An outbox's pages in the store. The newest items go, as the client will need them last, and they
// come back a page at a time just ahead of it.
#include "broker/core/sessions/outbox.hpp"

namespace plait::broker {
namespace {

constexpr std::size_t smallest_page = 4 * KiB;
constexpr std::size_t read_ahead_bytes = 2 * MiB;
constexpr std::size_t read_ahead_items = 64;

/// Of the items that one search for a page passes.
constexpr std::size_t max_searched = 8192;

/// Only memory can hand a group's messages back, and the other kinds are bounded anyway.
bool can_spill(const Outbox::Item& item) {
  const auto* queued = std::get_if<QueuedDelivery>(&item);
  return queued != nullptr && !queued->grouped && !queued->latest && !queued->retained &&
         !queued->unmatched() && queued->arrival.terms.slows_publishers() &&
         !queued->arrival.batch->durable();
}

bool expires(const Outbox::Item& item) {
  const qos::Arrival& arrival = std::get<QueuedDelivery>(item).arrival;
  return std::ranges::any_of(arrival.wanted.runs(), [&](wire::Run run) {
    return expiry_of(arrival.batch->message(run.first()), arrival.born) != never;
  });
}

}  // namespace

/// Publishers also wait for a store that is slower than they are.
std::size_t Outbox::room() const {
  const std::size_t room = away_ ? SIZE_MAX : backlog_.room();
  if (backlog_.stuck() && !away_) return room;
  return std::min(room, backlog_.room_for_store(in_flight_, spill_mark()));
}

bool Outbox::page_out(const std::function<Spilled(const std::vector<Slot>&)>& write) {
  // What is read ahead has to leave room in the buffer.
  const std::size_t enough = std::min(qos::Page::full_size, limits_->buffer / 8);
  const std::size_t least = memory_->tight() ? smallest_page : enough;
  Place floor = unwritten();
  if (!away_ && floor != items_.end())
    floor = std::ranges::upper_bound(floor + 1, items_.end(), paged_in_, {}, &Slot::number);
  floor = items_.end() - std::min<std::ptrdiff_t>(items_.end() - floor, max_searched);

  Place first = items_.end();
  Place last = first;
  std::size_t bytes = 0;
  for (; first != floor && bytes < enough; --first) {
    const Item& item = std::prev(first)->item;
    // Only in memory can messages that expire make room for later ones.
    if (can_spill(item) && (!away_ || memory_->tight() || !expires(item))) {
      bytes += size_of(item);
    } else if (bytes >= least) {
      break;
    } else {
      bytes = 0;
      last = std::prev(first);
    }
  }
  if (bytes < least) return false;

  for (const Slot& slot : std::ranges::subrange(first, last)) note_revised(slot);
  // With the last number, so that a restart goes on after it.
  const std::uint64_t number = std::prev(last)->number;
  Spilled spilled = write({std::move_iterator(first), std::move_iterator(last)});
  spilled.bytes = bytes;
  backlog_.count_spilled(bytes, 1);
  *first = {std::move(spilled), number};
  charge(*first);
  // Boost's deque moves its elements onto themselves for an empty range, which empties them.
  if (++first != last) items_.erase(first, last);
  return true;
}

const Spilled* Outbox::page_due() const {
  std::size_t ahead = 0;
  const std::uint64_t last = std::min(added(), written_ + read_ahead_items);
  for (std::uint64_t serial = written_ + 1; serial <= last && backlog_.spilled() > 0; ++serial) {
    if (const auto* spilled = std::get_if<Spilled>(&at(serial))) return spilled;
    ahead += size_of(at(serial));
    if (memory_->tight() || ahead >= std::min(read_ahead_bytes, limits_->buffer / 8)) break;
  }
  return nullptr;
}

void Outbox::page_in(const qos::Page& page, std::vector<Slot> slots, Instant now) {
  const Place place = std::find_if(unwritten(), items_.end(), [&](const Slot& slot) {
    const auto* spilled = std::get_if<Spilled>(&slot.item);
    return spilled != nullptr && spilled->page.get() == &page;
  });
  // The page may be that of an earlier session of the same client.
  if (place == items_.end()) return;
  if (slots.empty()) return replace(place, std::vector(std::get<Spilled>(place->item).gaps), now);

  std::size_t bytes = 0;
  for (Slot& slot : slots) {
    bytes += size_of(slot.item);
    slot.since = now;
    charge(slot);
    note_revised(slot);
  }
  paged_in_ = std::max(paged_in_, slots.back().number);
  backlog_.recount(size_of(place->item), bytes);
  count(place->item, -1);
  items_.insert(items_.erase(place), std::move_iterator(slots.begin()),
                std::move_iterator(slots.end()));
}

}  // namespace plait::broker
