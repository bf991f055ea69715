#include "broker/core/restart/metadata_store.hpp"

#include "broker/core/durable/log_directory.hpp"
#include "protocol/wire/record.hpp"
#include "qos/budgets/overrides.hpp"

namespace plait::broker::restart {
namespace {

constexpr std::string_view registry_prefix = "registry/";
constexpr std::string_view retained_prefix = "retained/";
constexpr std::string_view edge_registry_prefix = "edge-registry/";

/// Subscribers' places, and what the broker needs to read its logs and keep its topics as they
/// were.
bool goes_to_edge(std::string_view key) {
  return key.starts_with("name/") || key.starts_with(durable::log_prefix) ||
         key.starts_with(qos::policy_prefix);
}

}  // namespace

MetadataStore::MetadataStore(store::Storage& storage, overlay::Overlay& overlay,
                             retained::Store& retained, bool inherited, Now now)
    : storage_(storage),
      registry_(overlay.registry()),
      retained_(retained),
      registry_prefix_(overlay.is_edge() ? edge_registry_prefix : registry_prefix) {
  std::map<std::string, Bytes> saved = storage.take_saved(registry_prefix_);
  const bool becomes_edge = overlay.is_edge() && saved.empty();
  std::map<std::string, Bytes> other =
      storage.take_saved(overlay.is_edge() ? registry_prefix : edge_registry_prefix);
  wire::RegistryUpdateT update;
  for (const auto& [key, value] : becomes_edge ? other : saved) {
    const auto entry = protocol::unpack<stored::RegistryEntryT>(value);
    update.entries.push_back({.key = key,
                              .value = entry.value,
                              .erased = entry.erased,
                              .clock = entry.clock,
                              .writer = entry.writer});
  }
  const BrokerId self = overlay.self().id;
  const bool leaves_core =
      becomes_edge &&
      std::ranges::any_of(update.entries, [&](const auto& entry) { return entry.writer != self; });
  if (leaves_core) {
    std::erase_if(update.entries, [](const auto& entry) { return !goes_to_edge(entry.key); });
    for (const auto& [key, value] : other)
      storage.put(std::string(registry_prefix) + key, std::nullopt);
  }
  registry_.merge(update);
  for (const auto& [topic, value] : storage.take_saved(retained_prefix)) {
    const auto entry = protocol::unpack<stored::RetainedT>(value);
    // An edge has other sites' messages only as its hub gives them.
    if ((leaves_core || (inherited && overlay.is_edge())) && entry.provenance.origin() != self) {
      storage.put(std::string(retained_prefix) + topic, std::nullopt);
      continue;
    }
    retained.merge(
        {std::make_shared<const protocol::Batch>(
             protocol::provenance_as<wire::Provenance>(entry.provenance),
             protocol::Selection(protocol::run_of(0)), entry.record, wire::Place(), entry.via),
         std::min(now.steady, storage.clock().presumed_when(Duration(entry.born_ns))),
         std::make_shared<const std::vector<std::string>>(1, entry.origin)},
        now.steady);
  }
  if (!becomes_edge) registry_.take_touched();
  if (storage.present()) retained.note_changes();
}

void MetadataStore::save() {
  for (const std::string& key : registry_.take_touched()) {
    const wire::RegistryEntryT* entry = storage_.present() ? registry_.find(key) : nullptr;
    std::optional<Bytes> value;
    if (entry != nullptr) {
      value = protocol::pack(stored::RegistryEntryT{.value = entry->value,
                                                    .erased = entry->erased,
                                                    .clock = entry->clock,
                                                    .writer = entry->writer});
    }
    storage_.put(std::string(registry_prefix_) + key, std::move(value));
  }
  for (const std::string& topic : retained_.take_touched()) {
    std::optional<Bytes> value;
    if (const retained::Entry* entry = retained_.find(topic)) {
      stored::RetainedT record{
          .provenance = protocol::provenance_as<stored::Provenance>(entry->batch->provenance()),
          .origin = entry->trail->front(),
          .born_ns = storage_.clock().presumed_at(entry->born).count(),
          .via = Bytes(entry->batch->via())};
      entry->batch->append_records(record.record, entry->batch->present());
      value = protocol::pack(record);
    }
    storage_.put(std::string(retained_prefix) + topic, std::move(value));
  }
}

void MetadataStore::when_saved(Saved done) {
  save();
  storage_.when_saved(std::move(done));
}

}  // namespace plait::broker::restart
