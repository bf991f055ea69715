// An outbox's messages that have yet to be matched against the session's own filters. Results take
// their item's place where they can. Otherwise they go last, and so must those of all that follow.
#include "broker/core/sessions/outbox.hpp"

namespace plait::broker {

const Outbox::Slot* Outbox::first_unmatched() {
  if (unmatched_ == 0) return nullptr;
  for (auto at = std::ranges::upper_bound(items_, matched_, {}, &Slot::number); at != items_.end();
       ++at) {
    const auto* queued = std::get_if<QueuedDelivery>(&at->item);
    if (queued != nullptr && queued->unmatched()) return &*at;
    matched_ = at->number;
  }
  return nullptr;
}

void Outbox::resolve(const protocol::Selection& messages, std::vector<QueuedDelivery> results,
                     Instant now) {
  auto place = std::ranges::upper_bound(items_, matched_, {}, &Slot::number);
  auto& queued = std::get<QueuedDelivery>(place->item);
  const std::uint64_t number = place->number;
  protocol::Selection rest = queued.arrival.wanted.without(messages);
  if (queued.arrival.batch->durable()) appended_ = last_number_;
  // The store has one item for each number, and nothing may pass the step of a hand-over.
  const bool fits = !watcher_ || (rest.empty() && results.size() == 1);
  const bool in_place = fits && (number > appended_ || number < transfer_);
  const std::size_t before = size_of(place->item);
  std::size_t after = 0;
  const auto settle = [&](Slot& slot) {
    after += size_of(slot.item);
    count(slot.item, 1);
    charge(slot);
  };
  note_revised(*place);
  count(place->item, -1);
  const bool finished = rest.empty();
  if (finished) {
    place = items_.erase(place);
  } else {
    narrow(queued, std::move(rest));
    settle(*place);
  }
  for (QueuedDelivery& result : in_place ? std::exchange(results, {}) : decltype(results)()) {
    place = items_.insert(place, {std::move(result), finished ? number : number - 1, now});
    settle(*place++);
  }
  // The client cannot take anything before this, so the wait for it does not count as stuck.
  if (written_ == consumed_) backlog_.excuse(now);
  backlog_.recount(before, std::max(before, after));
  backlog_.discard(before - std::min(before, after), now);
  for (QueuedDelivery& result : results) {
    push(std::move(result), now);
    appended_ = last_number_;
  }
}

}  // namespace plait::broker
