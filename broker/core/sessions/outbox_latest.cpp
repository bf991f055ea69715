// An outbox's `latest` messages. A client that is behind is sent little at a time. When it comes to
// an item that has waited, the newest value of each topic is frozen, and it gets all of those
// before any newer one, so that a busy topic starves no other. What comes meanwhile is thinned out
// whenever it has doubled, which takes constant time for each message on average.
#include <boost/unordered/unordered_flat_map.hpp>

#include "broker/core/sessions/outbox.hpp"
#include "protocol/base/ids.hpp"

namespace plait::broker {
namespace {

/// A client is behind if a message has waited this long, to be written or to be consumed.
constexpr Duration behind_after = 100ms;
constexpr std::size_t latest_window = 256 * KiB;

bool is_latest(const Outbox::Item& item) {
  const auto* queued = std::get_if<QueuedDelivery>(&item);
  return queued != nullptr && queued->latest && !queued->unmatched();
}

}  // namespace

bool Outbox::may_write(Instant now) const {
  if (in_flight_ == 0) return true;
  if (2 * latest_ <= backlog_.bytes())
    return in_flight_ < (memory_->tight() ? write_size() : backlog_.window());
  return in_flight_ < std::min(latest_window, backlog_.window()) &&
         now < items_.front().since + behind_after;
}

bool Outbox::has_room_for_latest() const {
  return latest_ <
         (memory_->crowded() ? 2 * latest_window : limits_->buffer + 2 * backlog_.window());
}

void Outbox::handle_latest(std::size_t bytes, Instant now) {
  if (unthinned_ == 0) unthinned_since_ = now;
  unthinned_ += bytes;
  const bool waited = now >= unthinned_since_ + behind_after || memory_->tight();
  const std::size_t enough =
      waited ? std::min(latest_window, backlog_.window()) : backlog_.window();
  if (unthinned_ >= std::max(enough, thinned_)) thin_out(now);
}

void Outbox::freeze_if_behind(Instant now) {
  const Slot& next = *unwritten();
  if (next.number <= frozen_ || !is_latest(next.item)) return;
  if (now >= next.since + behind_after) {
    thin_out(now);
    frozen_ = last_number_;
  }
  thinned_ = unthinned_ = 0;
}

void Outbox::thin_out(Instant now) {
  const Place first =
      std::ranges::upper_bound(unwritten(), items_.end(), frozen_, {}, &Slot::number);
  // Messages are named by their batches' places among the `latest` items, and their indexes.
  boost::unordered_flat_map<std::pair<SubscriptionId, std::uint64_t>,
                            std::pair<std::size_t, std::size_t>>
      newest;
  std::size_t items = 0;
  for (const Slot& slot : std::ranges::subrange(first, items_.end())) {
    if (!is_latest(slot.item)) continue;
    const auto& queued = std::get<QueuedDelivery>(slot.item);
    const protocol::Batch& batch = *queued.arrival.batch;
    for (const wire::Target& target : queued.targets) {
      const std::size_t end = protocol::end_of(target.run());
      for (std::size_t index = batch.single_topic() ? end - 1 : target.run().first(); index < end;
           ++index)
        newest[{target.subscription(), protocol::stable_hash(batch.message(index).topic)}] = {
            items, index};
    }
    ++items;
  }
  std::vector<std::pair<std::size_t, std::size_t>> kept;
  kept.reserve(newest.size());
  for (const auto& [topic, message] : newest) kept.push_back(message);
  std::ranges::sort(kept);

  auto next = kept.begin();
  std::size_t item = 0;
  thinned_ = unthinned_ = 0;
  const auto keep = [&](const QueuedDelivery& queued) {
    if (!queued.latest || queued.unmatched()) return queued.arrival.wanted;
    protocol::Selection messages;
    for (; next != kept.end() && next->first == item; ++next)
      messages.add(protocol::run_of(next->second));
    ++item;
    counters_->superseded += queued.arrival.wanted.size() - messages.size();
    if (!messages.empty()) thinned_ += sizeof(Slot) + queued.arrival.batch->size_of(messages);
    return messages;
  };
  sift(first, keep, now);
}

}  // namespace plait::broker
