#include "broker/core/durable/log_directory.hpp"

#include <charconv>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "protocol/topic.hpp"

namespace plait::broker::durable {
namespace {

constexpr std::string_view store_prefix = "store/";

}  // namespace

std::string LogRecord::encode() const {
  return boost::json::serialize(
      boost::json::object{{"origin", origin},
                          {"pattern", pattern},
                          {"retention_ns", retention.age.count()},
                          {"retention_size", retention.size},
                          {"holders", boost::json::value_from(holders)},
                          {"joining", boost::json::value_from(joining)},
                          {"closed_ns", closed.time_since_epoch().count()},
                          {"used", used},
                          {"cut_short", cut_short},
                          {"copies", copies},
                          {"end", end},
                          {"rolled_back", rolled_back},
                          {"branch", {branch.first, branch.end}}});
}

std::optional<LogRecord> LogRecord::decode(const std::string& encoded) {
  try {
    boost::json::object json = boost::json::parse(encoded).as_object();
    // The records in an older store lack these.
    json.insert({{"copies", json.at("holders").as_array().size()},
                 {"end", 0},
                 {"rolled_back", false},
                 {"branch", {0, 0}}});
    const auto text = [&](std::string_view name) {
      return boost::json::value_to<std::string>(json.at(name));
    };
    const auto names = [&](std::string_view name) {
      return boost::json::value_to<std::vector<std::string>>(json.at(name));
    };
    const auto nanos = [&](std::string_view name) {
      return Duration(json.at(name).to_number<std::int64_t>());
    };
    LogRecord record{
        text("origin"),
        text("pattern"),
        {nanos("retention_ns"), json.at("retention_size").to_number<std::size_t>()},
        names("holders"),
        names("joining"),
        WallTime(nanos("closed_ns")),
        json.at("used").as_bool(),
        json.at("cut_short").as_bool(),
        std::clamp<std::size_t>(json.at("copies").to_number<std::size_t>(), 1, qos::max_copies),
        json.at("end").to_number<std::uint64_t>(),
        json.at("rolled_back").as_bool(),
        {json.at("branch").at(0).to_number<std::uint64_t>(),
         json.at("branch").at(1).to_number<std::uint64_t>()}};
    protocol::check_pattern(record.pattern);
    protocol::check_broker_name(record.origin);
    return record;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

bool LogRecord::is_held_by(std::string_view broker) const {
  return std::ranges::count(holders, broker) > 0;
}

bool LogRecord::is_kept_by(std::string_view broker) const {
  return is_held_by(broker) || std::ranges::count(joining, broker) > 0;
}

std::uint64_t LogDirectory::version() const {
  return overlay_.registry().version(log_prefix);
}

std::uint64_t LogDirectory::basis() const {
  const overlay::Registry& registry = overlay_.registry();
  return version() + registry.version(store_prefix) + registry.version(retiring_prefix) +
         registry.version(retired_prefix);
}

const std::map<LogId, LogRecord>& LogDirectory::logs() {
  if (std::exchange(parsed_, version()) == version()) return logs_;
  for (const auto& [key, encoded] : overlay_.registry().take_changes(log_prefix)) {
    std::uint64_t id = 0;
    if (std::from_chars(key.data(), key.data() + key.size(), id, 16).ec != std::errc()) continue;
    if (auto record = encoded ? LogRecord::decode(*encoded) : std::nullopt) {
      logs_.insert_or_assign(LogId{id}, std::move(*record));
    } else {
      logs_.erase(LogId{id});
    }
  }
  return logs_;
}

const LogRecord* LogDirectory::find(LogId log) {
  const auto found = logs().find(log);
  return found == logs_.end() ? nullptr : &found->second;
}

void LogDirectory::close(LogRecord& record, WallTime now) {
  record.closed = std::max(now, WallTime(1ns));
  for (const auto& [log, other] : logs()) {
    if (other.origin == record.origin && other.closed != WallTime::max())
      record.closed = std::max(record.closed, other.closed + 1ns);
  }
}

void LogDirectory::write(LogId log, const std::optional<LogRecord>& record, WallTime now) {
  std::string key = fmt::format("{}{:x}", log_prefix, static_cast<std::uint64_t>(log));
  const wire::RegistryEntryT* old = overlay_.registry().find(key);
  const std::optional<std::string> value = record ? std::optional(record->encode()) : std::nullopt;
  if (value != (old != nullptr && !old->erased ? std::optional(old->value) : std::nullopt))
    overlay_.write_registry(std::move(key), value, now);
}

std::vector<std::string> LogDirectory::stores() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : overlay_.registry().under(store_prefix)) {
    if (!leaving(name)) names.push_back(name);
  }
  // A broker enters itself only once it is ready.
  for (const auto& [broker, member] : overlay_.link_state().members()) {
    const std::string& name = member.record.name;
    if (member.record.store != 0 && !member.assumed &&
        overlay_.registry().find(std::string(store_prefix) + name) == nullptr && !leaving(name))
      names.push_back(name);
  }
  return names;
}

void LogDirectory::announce_store(bool present, WallTime now) {
  const std::string& self = overlay_.self().name;
  if (present == (live_value(overlay_, store_prefix, self) != nullptr)) return;
  overlay_.write_registry(std::string(store_prefix) + self,
                          present ? std::optional<std::string>("{}") : std::nullopt, now);
}

const std::string* live_value(overlay::Overlay& overlay, std::string_view prefix,
                              const std::string& name) {
  const wire::RegistryEntryT* entry = overlay.registry().find(std::string(prefix) + name);
  return entry != nullptr && !entry->erased ? &entry->value : nullptr;
}

std::string incarnation_text(Incarnation incarnation) {
  return fmt::format("{:016x}", static_cast<std::uint64_t>(incarnation));
}

/// A key that names another incarnation than the one that can be reached is about to be erased.
bool LogDirectory::names_incarnation(std::string_view prefix, const std::string& broker) const {
  const std::string* value = live_value(overlay_, prefix, broker);
  if (value == nullptr) return false;
  const BrokerId id = protocol::broker_id(broker);
  return !overlay_.link_state().reachable(id) ||
         value->starts_with(incarnation_text(overlay_.link_state().incarnation_of(id)));
}

bool LogDirectory::retired(const std::string& broker) const {
  return names_incarnation(retired_prefix, broker);
}

bool LogDirectory::leaving(const std::string& broker) const {
  return retired(broker) || names_incarnation(retiring_prefix, broker);
}

std::vector<std::string> LogDirectory::nearest_stores(routing::Router& router) const {
  std::vector<std::string> names = stores();
  std::erase_if(names, [&](const std::string& name) {
    return name == overlay_.self().name || !reachable(name);
  });
  std::ranges::stable_sort(names, {}, [&](const std::string& name) {
    return router.measure(router.best(protocol::broker_id(name))).latency;
  });
  return names;
}

}  // namespace plait::broker::durable
