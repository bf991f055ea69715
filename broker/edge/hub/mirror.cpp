#include "broker/edge/hub/mirror.hpp"

#include "broker/edge/mirror_keys.hpp"
#include "qos/budgets/overrides.hpp"

namespace plait::broker::edge {
namespace {

std::uint64_t digest_of_entry(const std::string& key, const std::string& value) {
  return protocol::stable_hash(key + '\0' + value);
}

}  // namespace

std::string Mirror::holder_value(const std::string& name) const {
  const BrokerId broker = protocol::broker_id(name);
  return std::to_string(fmt::underlying(
      link_state_.reachable(broker) ? link_state_.incarnation_of(broker) : Incarnation::none));
}

bool Mirror::refresh() {
  bool stale = std::exchange(followed_, logs_.version() + 1) != logs_.version() + 1;
  if (std::exchange(link_state_version_, link_state_.version()) != link_state_.version()) {
    for (auto at = entries_.lower_bound(std::string(holder_prefix));
         at != entries_.end() && at->first.starts_with(holder_prefix); ++at)
      stale = stale || at->second.value != holder_value(at->first.substr(holder_prefix.size()));
  }
  if (!stale) return false;

  Entries entries;
  for (const qos::Policy& policy : table_.policies()) {
    for (auto& [key, value] : qos::entries_for(policy))
      entries[key] = {std::move(value), {policy.pattern}};
  }
  for (const auto& [log, record] : logs_.logs()) {
    entries[fmt::format("{}{:x}", durable::log_prefix, fmt::underlying(log))] = {record.encode(),
                                                                                 {record.pattern}};
    std::set<std::string> names{record.origin};
    names.insert(record.holders.begin(), record.holders.end());
    names.insert(record.joining.begin(), record.joining.end());
    for (const std::string& name : names) {
      Entry& holder = entries[std::string(holder_prefix) + name];
      holder.value = holder_value(name);
      holder.patterns.insert(record.pattern);
    }
  }
  for (const auto& [id, placed] : queries_.all()) {
    if (!placed.objection.empty()) continue;
    query_layer::Definition guest = placed.definition;
    guest.user = query_layer::guest_user;
    guest.password_at.clear();
    entries[guest_key_prefix() + guest.name] = {guest.encode(), {}, guest.edge};
  }
  const auto differing = [](const Entries& these, const Entries& others) {
    Entries found;
    for (const auto& [key, entry] : these) {
      if (const auto other = others.find(key); other == others.end() || other->second != entry)
        found.emplace(key, entry);
    }
    return found;
  };
  before_ = differing(entries_, entries);
  after_ = differing(entries, entries_);
  entries_ = std::move(entries);
  return !before_.empty() || !after_.empty();
}

bool Mirror::shows(const Entries::value_type& entry, const Rights& rights) {
  if (!entry.second.edge.empty()) return entry.second.edge == rights.login().user;
  return std::ranges::any_of(entry.second.patterns, [&](const std::string& pattern) {
    return rights.allows_part(Action::subscribe, pattern) ||
           (entry.first.starts_with(qos::policy_prefix) &&
            rights.allows_part(Action::publish, pattern));
  });
}

wire::MirrorT Mirror::whole(const Rights& rights) const {
  wire::MirrorT mirror{.whole = true};
  for (const auto& entry : entries_) {
    if (!shows(entry, rights)) continue;
    mirror.entries.push_back({.key = entry.first, .value = entry.second.value});
    mirror.digest ^= digest_of_entry(entry.first, entry.second.value);
  }
  return mirror;
}

wire::MirrorT Mirror::changes(const Rights& rights, std::uint64_t digest) const {
  std::map<std::string, wire::RegistryEntryT> changed;
  for (const auto& entry : before_) {
    if (!shows(entry, rights)) continue;
    changed[entry.first] = {.key = entry.first, .value = entry.second.value, .erased = true};
    digest ^= digest_of_entry(entry.first, entry.second.value);
  }
  for (const auto& entry : after_) {
    if (!shows(entry, rights)) continue;
    digest ^= digest_of_entry(entry.first, entry.second.value);
    const auto old = changed.extract(entry.first);
    if (!old || old.mapped().value != entry.second.value)
      changed[entry.first] = {.key = entry.first, .value = entry.second.value};
  }
  wire::MirrorT mirror{.digest = digest};
  for (auto& [key, entry] : changed) {
    if (entry.erased) entry.value.clear();
    mirror.entries.push_back(std::move(entry));
  }
  return mirror;
}

}  // namespace plait::broker::edge
