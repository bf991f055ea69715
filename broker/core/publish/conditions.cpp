#include "broker/core/publish/conditions.hpp"

#include <boost/unordered/unordered_flat_set.hpp>

#include "protocol/properties.hpp"

namespace plait::broker {
namespace {

constexpr routing::Steps steps_per_id = 8;
/// Of the broker's limit. The table then takes an eighth of that at most.
constexpr std::size_t memory_per_id = 1 * KiB;

}  // namespace

bool Conditions::handle_taken(const protocol::Batch& batch) {
  if (!batch.has_properties()) return false;
  bool any = false;
  batch.present().for_each([&](std::size_t index) {
    if (any) return;
    const protocol::Properties properties =
        protocol::decode_properties(batch.message(index).properties);
    any = properties.id || properties.needs_listener;
  });
  if (any) end_ = batch.provenance().first_offset() + batch.present().end();
  return any;
}

Instant& Conditions::expiry_of(const store::IdDigest& id) {
  if (!expiries_) expiries_.emplace(std::min(max_ids, memory_.limit() / memory_per_id));
  return (*expiries_)[id];
}

Conditions::Sorted Conditions::sort(const protocol::Batch& batch,
                                    const protocol::Selection& messages, qos::Slice& slice,
                                    Instant now) {
  Sorted sorted;
  protocol::Selection requests;
  boost::unordered_flat_set<store::IdDigest> fresh;
  // A message has to wait for what becomes of an earlier one with its id.
  bool stopped = false;
  messages.for_each([&](std::size_t index) {
    if (stopped) return;
    const protocol::MessageView message = batch.message(index);
    if (const std::optional<store::IdDigest> id = store::id_digest(message)) {
      slice.spend(steps_per_id);
      if (now < expiry_of(*id)) return sorted.duplicates.add(protocol::run_of(index));
      stopped = !fresh.insert(*id).second;
      if (stopped) return;
    }
    sorted.passing.add(protocol::run_of(index));
    if (protocol::decode_properties(message.properties).needs_listener)
      requests.add(protocol::run_of(index));
  });
  if (requests.empty()) return sorted;
  const auto [asked, heard] = distributor_.find_listeners(batch, requests, link_state_, slice);
  sorted.unheard = asked.without(heard);
  if (asked.size() < requests.size()) sorted.passing = sorted.passing.within(0, asked.end());
  sorted.passing = sorted.passing.without(sorted.unheard);
  return sorted;
}

protocol::Selection Conditions::unheard_among(const protocol::Batch& batch,
                                              const protocol::Selection& messages,
                                              qos::Slice& slice) {
  protocol::Selection requests;
  messages.for_each([&](std::size_t index) {
    if (protocol::decode_properties(batch.message(index).properties).needs_listener)
      requests.add(protocol::run_of(index));
  });
  protocol::Selection unheard;
  while (!requests.empty()) {
    const auto [asked, heard] = distributor_.find_listeners(batch, requests, link_state_, slice);
    unheard = unheard.united(asked.without(heard));
    requests = requests.without(asked);
  }
  return unheard;
}

void Conditions::handle_sent(const qos::Arrival& part, qos::SavePoint saved_at, Instant now) {
  part.wanted.for_each([&](std::size_t index) {
    const std::optional<store::IdDigest> id = store::id_digest(part.batch->message(index));
    if (!id) return;
    expiry_of(*id) = last_expiry_ = now + id_lifetime;
    saved_at_ = std::max(saved_at_, saved_at);
  });
}

}  // namespace plait::broker
