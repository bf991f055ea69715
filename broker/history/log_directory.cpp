#include "broker/history/log_directory.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value_from.hpp>
#include <boost/json/value_to.hpp>

#include "protocol/topic.hpp"

namespace plait::broker::history {
namespace {

constexpr std::string_view log_prefix = "log/";
constexpr std::string_view store_prefix = "store/";

std::string encode(const LogRecord& record) {
  return boost::json::serialize(
      boost::json::object{{"origin", record.origin},
                          {"pattern", record.pattern},
                          {"retention_ns", record.retention.age.count()},
                          {"retention_size", record.retention.size},
                          {"holders", boost::json::value_from(record.holders)},
                          {"joining", boost::json::value_from(record.joining)},
                          {"closed_ns", record.closed.time_since_epoch().count()},
                          {"used", record.used},
                          {"cut_short", record.cut_short}});
}

/// Nothing if this release cannot read it.
std::optional<std::pair<LogId, LogRecord>> decode(const std::string& key,
                                                  const std::string& encoded) {
  try {
    const boost::json::value json = boost::json::parse(encoded);
    const auto text = [&](std::string_view name) {
      return boost::json::value_to<std::string>(json.at(name));
    };
    const auto names = [&](std::string_view name) {
      return boost::json::value_to<std::vector<std::string>>(json.at(name));
    };
    const auto nanos = [&](std::string_view name) {
      return Duration(json.at(name).to_number<std::int64_t>());
    };
    LogRecord record{text("origin"),
                     text("pattern"),
                     {nanos("retention_ns"), json.at("retention_size").to_number<std::size_t>()},
                     names("holders"),
                     names("joining"),
                     WallTime(nanos("closed_ns")),
                     json.at("used").as_bool(),
                     json.at("cut_short").as_bool()};
    protocol::check_pattern(record.pattern);
    protocol::check_broker_name(record.origin);
    return std::pair(LogId{std::stoull(key, nullptr, 16)}, std::move(record));
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

bool LogRecord::is_kept_by(std::string_view broker) const {
  return std::ranges::count(holders, broker) + std::ranges::count(joining, broker) > 0;
}

std::uint64_t LogDirectory::version() const {
  return overlay_.registry().version(log_prefix);
}

const std::map<LogId, LogRecord>& LogDirectory::logs() {
  if (std::exchange(parsed_, version()) == version()) return logs_;
  logs_.clear();
  for (const auto& [key, encoded] : overlay_.registry().under(log_prefix)) {
    if (auto decoded = decode(key, encoded)) logs_.insert(std::move(*decoded));
  }
  return logs_;
}

const LogRecord* LogDirectory::find(LogId log) {
  const auto found = logs().find(log);
  return found == logs_.end() ? nullptr : &found->second;
}

void LogDirectory::write(LogId log, const std::optional<LogRecord>& record, WallTime now) {
  std::string key = fmt::format("{}{:x}", log_prefix, static_cast<std::uint64_t>(log));
  const wire::RegistryEntryT* old = overlay_.registry().find(key);
  const std::optional<std::string> value = record ? std::optional(encode(*record)) : std::nullopt;
  if (value != (old != nullptr && !old->erased ? std::optional(old->value) : std::nullopt))
    overlay_.write_registry(std::move(key), value, now);
}

std::vector<std::string> LogDirectory::stores() const {
  std::vector<std::string> names;
  for (const auto& [name, value] : overlay_.registry().under(store_prefix)) names.push_back(name);
  return names;
}

void LogDirectory::announce_store(bool present, WallTime now) {
  std::string key = std::string(store_prefix) + overlay_.self().name;
  const wire::RegistryEntryT* old = overlay_.registry().find(key);
  if (present == (old != nullptr && !old->erased)) return;
  overlay_.write_registry(std::move(key), present ? std::optional<std::string>("{}") : std::nullopt,
                          now);
}

}  // namespace plait::broker::history
