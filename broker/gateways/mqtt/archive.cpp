#include "broker/gateways/mqtt/archive.hpp"

#include "broker/store/batch_record.hpp"
#include "broker/store/session_keys.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::mqtt {
namespace {

/// What a full store's reserve is asked to hold of queued messages. Half is for those in flight.
constexpr std::size_t room_in_reserve = 1 * MiB;
constexpr std::size_t queue_row_size = 256;
/// A whole batch of small messages is within it, and its record is still a small value.
constexpr std::size_t largest_in_reserve = store::max_small_value - 2 * KiB;
constexpr std::size_t garbage_per_save = 4096;
constexpr Duration room_retry_interval = 1s;

/// By session, and then by the second number of the key.
std::map<std::uint64_t, std::map<std::uint64_t, Bytes>> take_rows(store::Storage& storage,
                                                                  std::string_view prefix) {
  std::map<std::uint64_t, std::map<std::uint64_t, Bytes>> rows;
  for (auto& [key, value] : storage.take_saved(prefix)) {
    const auto [session, number] = store::numbers_in<2>(key);
    rows[session][number] = std::move(value);
  }
  return rows;
}

const QueuedDelivery* durable_in(const Outbox::Item& item) {
  const auto* queued = std::get_if<QueuedDelivery>(&item);
  return queued != nullptr && queued->arrival.batch->durable() ? queued : nullptr;
}

}  // namespace

Archive::Archive(Sessions& sessions, Subscriptions& subscriptions,
                 const durable::DurableDelivery& durable, Spill& spill, store::Storage& storage,
                 qos::SavePoints& saves, Now now)
    : sessions_(sessions),
      subscriptions_(subscriptions),
      durable_(durable),
      spill_(spill),
      storage_(storage),
      saves_(saves),
      batches_(storage) {
  auto filters = take_rows(storage, store::subscription_prefix);
  auto items = take_rows(storage, store::queue_prefix);
  for (const auto& [name, record] : storage.take_saved(store::session_prefix)) {
    const std::uint64_t key = store::numbers_in<1>(name)[0];
    const auto session = protocol::unpack<stored::SessionT>(record);
    // Rows that were being erased are not its own if it does not last.
    const bool lasts = session.expiry_s > 0;
    restore(key, session, lasts ? filters[key] : Rows(), lasts ? items[key] : Rows(), now);
    if (!lasts) continue;
    filters.erase(key);
    items.erase(key);
  }
  for (const auto& [prefix, left] :
       {std::pair(store::subscription_prefix, &filters), std::pair(store::queue_prefix, &items)}) {
    for (const auto& [session, rows] : *left) {
      for (const auto& [number, value] : rows)
        garbage_.push_back(store::key_of(prefix, session, number));
    }
  }
  // What has been erased here and the gaps that say so reach the disk together.
  if (!saved_.empty()) saves.require();
  batches_.save();
}

void Archive::restore(std::uint64_t key, const stored::SessionT& session, const Rows& subscriptions,
                      const Rows& items, Now now) {
  Saved saved{key, StoredQueue(key, batches_, storage_)};
  Sessions::Stored whole{key, session, {}};
  whole.left = session.connected
                   ? now.steady
                   : std::min(now.steady,
                              storage_.clock().when(store::StoreTime(Duration(session.left_ns))));
  std::ranges::transform(session.gaps, std::back_inserter(whole.gaps),
                         [](const stored::GapT& gap) { return store::from_record(gap); });
  for (const auto& [id, value] : subscriptions) {
    const auto subscription = static_cast<SubscriptionId>(id);
    whole.subscriptions.emplace(subscription, protocol::unpack<stored::SubscriptionT>(value));
    saved.subscriptions.insert(subscription);
  }
  const bool grouped = std::ranges::any_of(whole.subscriptions, [](const auto& each) {
    return each.second.topic_filter.starts_with("$share/");
  });
  whole.queue = saved.queue.restore(items, grouped, spill_);
  whole.incomplete = session.incomplete || whole.queue.size() < items.size();
  if (const Client* client = sessions_.restore(std::move(whole), now)) {
    saved_.emplace(client->session.publisher, std::move(saved));
  } else {
    abandon_rows(saved);
    storage_.put(store::key_of(store::session_prefix, key), std::nullopt);
  }
}

void Archive::advance(Instant now) {
  if (!garbage_.empty()) saves_.suggest();
  if (!ceiling_ || storage_.full() || now < retry_at_) return;
  // The room may not be enough for the queues.
  retry_at_ = now + room_retry_interval;
  ceiling_.reset();
  try_again(incomplete_);
}

void Archive::try_again(std::set<PublisherId>& sessions) {
  for (const PublisherId publisher : std::exchange(sessions, {})) {
    if (Client* client = sessions_.find(publisher)) client->unsaved.suggest();
  }
}

void Archive::save() {
  if (storage_.full() && !ceiling_) ceiling_ = batches_.bytes() + room_in_reserve;
  last_saved_ = sessions_.take_changed();
  for (const PublisherId publisher : last_saved_) {
    Client* client = sessions_.find(publisher);
    if (client != nullptr && (client->session.stored || client->will)) {
      const auto key = static_cast<std::uint64_t>(publisher);
      save(*client, saved_.try_emplace(publisher, Saved{key, StoredQueue(key, batches_, storage_)})
                        .first->second);
      continue;
    }
    if (client != nullptr) client->unsaved.take();
    if (const auto ended = saved_.extract(publisher)) {
      abandon_rows(ended.mapped());
      storage_.put(store::key_of(store::session_prefix, ended.mapped().key), std::nullopt);
    }
  }
  const std::size_t held = batches_.bytes();
  batches_.save();
  if (batches_.bytes() < held) try_again(stalled_);
  for (std::size_t erased = 0; erased < garbage_per_save && !garbage_.empty(); ++erased) {
    storage_.put(std::move(garbage_.front()), std::nullopt);
    garbage_.pop_front();
  }
}

void Archive::save(Client& client, Saved& saved) {
  std::set<SubscriptionId> changed = client.unsaved.take();
  stored::SessionT record;
  record.login = to_record(client.session.rights->login());
  record.client_id = client.id;
  record.connected = client.channel != nullptr;
  record.left_ns = storage_.clock().at(client.since).time_since_epoch().count();
  if (client.will) record.will = client.will->to_record();
  if (client.session.stored) {
    record.expiry_s = static_cast<std::uint64_t>(client.expiry / 1s);
    changed.merge(saved.moving);
    saved.moving.clear();
    const Positions unsaved = save_queue(client, saved, record);
    changed.insert(saved.moving.begin(), saved.moving.end());
    for (const SubscriptionId id : changed) save_subscription(client, saved, id, unsaved);
    client.filters.save(record);
    client.sender.save(record);
    client.receiver.save(record);
  } else {
    abandon_rows(saved);
  }
  storage_.put(store::key_of(store::session_prefix, saved.key), protocol::pack(record));
}

Archive::Positions Archive::save_queue(Client& client, Saved& saved, stored::SessionT& record) {
  Outbox& outbox = client.session.outbox;
  const auto fits = [&](const Outbox::Slot& slot) {
    const auto* queued = std::get_if<QueuedDelivery>(&slot.item);
    if (!ceiling_ || queued == nullptr) return true;
    const qos::Arrival& arrival = queued->arrival;
    const std::size_t size = arrival.batch->size_of(arrival.wanted);
    const bool in_flight = slot.number <= outbox.written_number();
    const std::size_t spared = in_flight ? 0 : room_in_reserve / 2;
    if (batches_.size_with(arrival) > largest_in_reserve ||
        batches_.bytes() + size + spared > *ceiling_)
      return false;
    if (!in_flight) *ceiling_ -= queue_row_size;
    return true;
  };
  for (const Outbox::Item* item : saved.queue.save(outbox, fits)) {
    if (const QueuedDelivery* queued = durable_in(*item)) {
      for (const wire::Target& target : queued->targets) saved.moving.insert(target.subscription());
    }
  }
  client.unsaved.note_rows(saved.queue.saved_through());
  if (saved.queue.saved_through() < outbox.written_number() && client.sender.awaits_row())
    stalled_.insert(client.session.publisher);
  for (const wire::GapT& gap : outbox.deferred()) record.gaps.push_back(store::to_record(gap));

  Positions unsaved;
  const Outbox::Slots& slots = outbox.slots();
  auto slot =
      std::ranges::upper_bound(slots, saved.queue.saved_through(), {}, &Outbox::Slot::number);
  if (slot != slots.end()) incomplete_.insert(client.session.publisher);
  // Durable messages are queued only within the window, so the search ends there.
  for (std::size_t bytes = 0;
       slot != slots.end() && (!record.incomplete || bytes < outbox.backlog().window()); ++slot) {
    const auto* queued = std::get_if<QueuedDelivery>(&slot->item);
    bytes += queued != nullptr ? queued->arrival.batch->footprint() : 0;
    if (!Outbox::lasts(slot->item)) continue;
    if (durable_in(slot->item) == nullptr) {
      record.incomplete = true;
      continue;
    }
    const wire::Place& place = queued->arrival.batch->place();
    for (const wire::Target& target : queued->targets) {
      const Subscription* subscription = subscriptions_.find(client.session, target.subscription());
      record.incomplete = record.incomplete || (subscription != nullptr && !subscription->reader);
      unsaved[target.subscription()].try_emplace(place.log(),
                                                 place.first_offset() + target.run().first());
      saved.moving.insert(target.subscription());
    }
  }
  return unsaved;
}

void Archive::save_subscription(const Client& client, Saved& saved, SubscriptionId id,
                                const Positions& unsaved) {
  std::string key = store::key_of(store::subscription_prefix, saved.key, id);
  const Subscription* subscription = subscriptions_.find(client.session, id);
  if (subscription == nullptr) {
    if (saved.subscriptions.erase(id) > 0) storage_.put(std::move(key), std::nullopt);
    return;
  }
  const FilterTable::Entry& entry = *client.filters.find(id);
  stored::SubscriptionT record{.topic_filter = entry.filter,
                               .condition = subscription->interest().filter,
                               .budget_us = protocol::to_micros(subscription->budget.value_or(0s)),
                               .qos = entry.options.qos,
                               .no_local = entry.options.no_local,
                               .retain_as_published = entry.options.retain_as_published,
                               .identifier = entry.identifier};
  record.latest = subscription->latest;
  record.own = subscription->own.has_value();
  if (subscription->reader) {
    protocol::Position position = subscription->reader->position();
    if (const auto found = unsaved.find(id); found != unsaved.end()) {
      for (const auto& [log, offset] : found->second) position.next[log] = offset;
    }
    record.position = position.text();
  } else if (subscription->confirmed_at != never) {
    record.position = durable_.start_of(*subscription).text();
  }
  saved.subscriptions.insert(id);
  storage_.put(std::move(key), protocol::pack(record));
}

void Archive::handle_failure() {
  for (const PublisherId publisher : last_saved_) {
    const auto saved = saved_.find(publisher);
    Client* client = sessions_.find(publisher);
    if (saved == saved_.end() || client == nullptr) continue;
    saved->second.queue.undo();
    client->unsaved.require();
  }
  batches_.save();
  ceiling_ = batches_.bytes() + (ceiling_ ? 0 : room_in_reserve);
}

void Archive::abandon_rows(Saved& saved) {
  std::ranges::move(saved.queue.abandon(), std::back_inserter(garbage_));
  for (const SubscriptionId id : std::exchange(saved.subscriptions, {}))
    garbage_.push_back(store::key_of(store::subscription_prefix, saved.key, id));
}

}  // namespace plait::broker::mqtt
