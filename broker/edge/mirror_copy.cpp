#include "broker/edge/mirror_copy.hpp"

#include <charconv>

#include "broker/edge/mirror_keys.hpp"
#include "qos/budgets/overrides.hpp"

namespace plait::broker::edge {

void MirrorCopy::handle(const wire::MirrorT& mirror, WallTime now) {
  std::map<std::string, std::optional<std::string>> changes;
  const std::string guests = guest_key_prefix();
  const std::array<std::string_view, 3> prefixes{qos::policy_prefix, durable::log_prefix, guests};
  if (mirror.whole) {
    holders_.clear();
    for (const std::string_view prefix : prefixes) {
      for (const auto& [key, value] : overlay_.registry().under(prefix))
        changes[std::string(prefix) + key];
    }
  }
  for (const wire::RegistryEntryT& entry : mirror.entries) {
    if (entry.key.starts_with(holder_prefix)) {
      const std::string name = entry.key.substr(holder_prefix.size());
      std::uint64_t incarnation = 0;
      std::from_chars(entry.value.data(), entry.value.data() + entry.value.size(), incarnation);
      holders_[protocol::broker_id(name)] = {name, Incarnation{incarnation}};
      if (entry.erased) holders_.erase(protocol::broker_id(name));
    } else if (std::ranges::any_of(prefixes, [&](std::string_view prefix) {
                 return entry.key.starts_with(prefix);
               })) {
      changes[entry.key] = entry.erased ? std::nullopt : std::optional(entry.value);
    }
  }
  try {
    for (const auto& [key, value] : changes) write(key, value, now);
    digest_ = mirror.digest;
  } catch (const protocol::InputError& error) {
    throw protocol::WireError(error.what());
  }
  overlay_.link_state().set_distant(holders_);
}

void MirrorCopy::write(const std::string& key, const std::optional<std::string>& value,
                       WallTime now) {
  const wire::RegistryEntryT* old = overlay_.registry().find(key);
  const bool held = old != nullptr && !old->erased;
  if (value == (held ? std::optional(old->value) : std::nullopt)) return;
  if (held && key.starts_with(durable::log_prefix)) {
    const std::optional<durable::LogRecord> record = durable::LogRecord::decode(old->value);
    if (record && record->origin == overlay_.self().name) return;
  }
  overlay_.write_registry(key, value, now);
}

}  // namespace plait::broker::edge
