#include "broker/store/keeper.hpp"

#include "protocol/frame.hpp"

namespace plait::broker::store {
namespace {

constexpr std::string_view registry_prefix = "registry/";
constexpr std::string_view retained_prefix = "retained/";

}  // namespace

Keeper::Keeper(Storage& storage, overlay::Registry& registry, retained::Store& retained, Now now)
    : storage_(storage), registry_(registry), retained_(retained) {
  for (const auto& [key, value] : storage.take_saved(registry_prefix)) {
    const protocol::Frame frame = protocol::decode_frame(value);
    if (const auto* update = frame.content.AsRegistryUpdate()) registry.merge(*update);
  }
  for (const auto& [topic, value] : storage.take_saved(retained_prefix)) {
    const protocol::Frame frame = protocol::decode_frame(value);
    const auto* update = frame.content.AsRetainedUpdate();
    if (update == nullptr || update->entries.size() != 1)
      throw protocol::WireError("a stored retained message is malformed");
    const wire::RetainedEntryT& head = update->entries.front();
    const Duration age = std::max(0ns, now.wall - WallTime(Duration(head.provenance.time_ns())));
    retained.merge(
        {std::make_shared<const protocol::Batch>(
             head.provenance, protocol::Selection(protocol::run_of(0)), frame.body),
         now.steady - age, std::make_shared<const std::vector<std::string>>(1, head.origin)},
        now.steady);
  }
  registry.take_touched();
  if (storage.present()) retained.note_changes();
}

void Keeper::save() {
  for (const std::string& key : registry_.take_touched()) {
    const wire::RegistryEntryT* entry = storage_.present() ? registry_.find(key) : nullptr;
    std::optional<Bytes> value;
    if (entry != nullptr)
      value = protocol::encode_frame(wire::RegistryUpdateT{.entries = {*entry}});
    storage_.put(std::string(registry_prefix) + key, std::move(value));
  }
  for (const std::string& topic : retained_.take_touched()) {
    std::optional<Bytes> value;
    if (const retained::Entry* entry = retained_.find(topic)) {
      Bytes record;
      entry->batch->append_records(record, entry->batch->present());
      value = protocol::encode_frame(
          wire::RetainedUpdateT{.entries = {{.provenance = entry->batch->provenance(),
                                             .origin = entry->trail->front()}}},
          record);
    }
    storage_.put(std::string(retained_prefix) + topic, std::move(value));
  }
}

void Keeper::when_saved(Storage::Saved done) {
  save();
  storage_.when_saved(std::move(done));
}

}  // namespace plait::broker::store
