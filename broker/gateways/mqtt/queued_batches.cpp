#include "broker/gateways/mqtt/queued_batches.hpp"

#include <stored_sessions_generated.h>

#include "broker/store/batch_record.hpp"
#include "broker/store/session_keys.hpp"
#include "protocol/wire/packing.hpp"

namespace plait::broker::mqtt {
namespace {

QueuedBatches::Key identity_of(const protocol::Batch& batch) {
  Bytes identity;
  protocol::store(identity, batch.provenance().incarnation());
  protocol::store(identity, batch.provenance().first_offset());
  protocol::store(identity, batch.place().log());
  return QueuedBatches::Key{protocol::stable_hash(identity)};
}

}  // namespace

QueuedBatches::QueuedBatches(store::Storage& storage) : storage_(storage) {
  for (auto& [name, value] : storage.take_saved(store::queued_prefix)) {
    const auto record = protocol::unpack<stored::QueuedBatchT>(std::exchange(value, {}));
    const Key key{store::numbers_in<1>(name)[0]};
    batches_[key] = {.arrival = store::from_record(record, storage.clock()),
                     .bytes = record.batch->records.size(),
                     .saved = true};
    bytes_ += record.batch->records.size();
    touched_.insert(key);
  }
}

QueuedBatches::Key QueuedBatches::hold(const qos::Arrival& arrival) {
  const Key key = identity_of(*arrival.batch);
  const auto [place, fresh] = batches_.try_emplace(key);
  Shared& shared = place->second;
  ++shared.references;
  if (fresh) {
    shared.arrival = arrival;
    shared.arrival.wanted = {};
  }
  if (shared.arrival.wanted.contains(arrival.wanted)) return key;
  const std::size_t bytes = size_with(arrival);
  bytes_ += bytes - std::exchange(shared.bytes, bytes);
  shared.arrival.wanted = shared.arrival.wanted.united(arrival.wanted);
  if (!shared.arrival.batch->present().contains(arrival.wanted))
    shared.parts.push_back(arrival.batch);
  shared.saved = false;
  touched_.insert(key);
  return key;
}

std::optional<qos::Arrival> QueuedBatches::hold(Key key, const protocol::Selection& wanted) {
  const auto found = batches_.find(key);
  if (found == batches_.end() || wanted.empty() || !found->second.arrival.wanted.contains(wanted))
    return std::nullopt;
  ++found->second.references;
  qos::Arrival arrival = found->second.arrival;
  arrival.batch = protocol::Batch::trimmed(arrival.batch, wanted);
  arrival.wanted = wanted;
  return arrival;
}

std::size_t QueuedBatches::size_with(const qos::Arrival& arrival) const {
  const auto found = batches_.find(identity_of(*arrival.batch));
  if (found == batches_.end()) return arrival.batch->size_of(arrival.wanted);
  const Shared& shared = found->second;
  return shared.bytes + arrival.batch->size_of(arrival.wanted.without(shared.arrival.wanted));
}

void QueuedBatches::release(Key key) {
  if (key != Key::none && --batches_.at(key).references == 0) touched_.insert(key);
}

void QueuedBatches::join_parts(Shared& shared) {
  qos::Arrival& arrival = shared.arrival;
  shared.parts.push_back(arrival.batch);
  std::map<std::size_t, const protocol::Batch*> sources;
  for (const protocol::BatchPtr& part : shared.parts)
    part->present().for_each([&](std::size_t index) { sources.emplace(index, part.get()); });
  Bytes records;
  arrival.wanted.for_each([&](std::size_t index) {
    sources.at(index)->append_records(records, protocol::Selection(protocol::run_of(index)));
  });
  arrival.batch = std::make_shared<const protocol::Batch>(
      arrival.batch->provenance(), arrival.wanted, records, arrival.batch->place());
  shared.parts = {};
}

void QueuedBatches::save() {
  for (const Key key : std::exchange(touched_, {})) {
    Shared& shared = batches_.at(key);
    if (shared.references == 0) {
      bytes_ -= shared.bytes;
      batches_.erase(key);
      storage_.put(store::key_of(store::queued_prefix, key), std::nullopt);
    } else if (!std::exchange(shared.saved, true)) {
      if (!shared.parts.empty()) join_parts(shared);
      storage_.put(store::key_of(store::queued_prefix, key),
                   protocol::pack(store::to_record(shared.arrival, storage_.clock())));
    }
  }
}

}  // namespace plait::broker::mqtt
