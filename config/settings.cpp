#include "config/settings.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>

#include "config/read_file.hpp"
#include "config/role.hpp"
#include "config/section.hpp"
#include "protocol/base/choice.hpp"
#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"
#include "qos/budgets/overrides.hpp"
#include "qos/control/assignment.hpp"

namespace plait::config {
namespace {

using protocol::Address;
using protocol::InputError;

constexpr std::size_t max_users = 10'000;
constexpr std::size_t max_rules = 10'000;

std::string any_text(std::string_view text) {
  return std::string(text);
}

std::string parse_name(std::string_view text) {
  protocol::check_broker_name(text);
  return std::string(text);
}

std::string parse_pattern(std::string_view text) {
  protocol::check_pattern(text);
  return std::string(text);
}

std::string parse_site(std::string_view text) {
  if (text.size() > protocol::max_name_size) {
    throw InputError(fmt::format("longer than {} bytes", protocol::max_name_size));
  }
  return std::string(text);
}

overlay::Severity parse_log_level(std::string_view text) {
  constexpr auto names = std::to_array<std::string_view>({"debug", "info", "warning"});
  return protocol::parse_choice<overlay::Severity>("level", names, text);
}

LogFormat parse_log_format(std::string_view text) {
  constexpr auto names = std::to_array<std::string_view>({"text", "json"});
  return protocol::parse_choice<LogFormat>("format", names, text);
}

void note_unused(Settings& settings, std::string_view key) {
  if (std::ranges::count(settings.unused, key) == 0) settings.unused.emplace_back(key);
}

void read_general(const Section& top, const std::filesystem::path& folder, Settings& settings) {
  top.read("name", settings.node.overlay.name, parse_name);
  top.read("site", settings.node.overlay.site, parse_site);
  top.read("log_level", settings.log_level, parse_log_level);
  top.read("log_format", settings.log_format, parse_log_format);
  if (std::string name; top.read("data_dir", name, any_text)) {
    if (name.empty()) top.refuse("data_dir", "it names no folder");
    settings.data_dir = folder / name;
  }
  top.read_count("io_threads", settings.io_threads, 1, 256);
}

void read_listeners(const Section& top, Settings& settings) {
  const auto listen = top.table("listen", {"native", "mqtt", "http"});
  if (!listen) return;
  settings.native = settings.mqtt = settings.http = std::nullopt;
  std::map<std::string, const char*> taken;
  const auto read = [&](const char* key, std::optional<Address>& address) {
    listen->read(key, address, Address::parse);
    if (!address || address->port == 0) return;
    if (const auto [other, fresh] = taken.emplace(address->to_string(), key); !fresh)
      listen->refuse(key, fmt::format("{} has that address; each needs its own", other->second));
  };
  read("native", settings.native);
  read("mqtt", settings.mqtt);
  read("http", settings.http);
}

void read_peers(const Section& top, overlay::Options& options) {
  Distinct names("name");
  Distinct addresses("address");
  for (const Section& entry :
       top.list("peer", {"name", "address", "bandwidth", "datagrams", "compress"}, max_peers)) {
    if (!top.has("name"))
      top.refuse("name", "missing; a broker with peers needs a name of its own");
    entry.require("name");
    entry.require("address");
    overlay::PeerOptions peer;
    entry.read("name", peer.name, parse_name);
    entry.read("address", peer.address, Address::parse);
    entry.read("bandwidth", peer.bandwidth, protocol::parse_bandwidth);
    entry.read_flag("datagrams", peer.datagrams);
    entry.read_flag("compress", peer.compress);
    if (peer.address.port == 0) entry.refuse("address", "port 0 cannot be dialled");
    names.add(entry, peer.name);
    addresses.add(entry, peer.address.to_string());
    // One list of peers can then serve every site.
    if (peer.name != options.name) options.peers.push_back(std::move(peer));
  }
}

void read_topics(const Section& top, Settings& settings) {
  const Section::Keys keys{"pattern",     "budget",        "routing",        "paths",
                           "delivery",    "retention",     "retention_size", "copies",
                           "ack_timeout", "max_deliveries"};
  Distinct patterns("pattern");
  for (const Section& entry : top.list("topic", keys, qos::max_policies)) {
    entry.require("pattern");
    qos::Policy policy;
    entry.read("pattern", policy.pattern, parse_pattern);
    entry.read("routing", policy.routing, qos::parse_routing);
    entry.read("delivery", policy.delivery, qos::parse_delivery);
    if (Duration budget{}; entry.read_duration("budget", budget, 1us, protocol::max_budget)) {
      policy.budget = budget;
    }
    if (std::size_t paths = 0; entry.read_count("paths", paths, 2, qos::max_paths)) {
      policy.paths = paths;
      if (!policy.has_paths())
        note_unused(settings, "topic.paths without multipath or coded routing");
    }
    entry.read("retention", policy.retention.age, qos::parse_retention);
    entry.read("retention_size", policy.retention.size, qos::parse_retention_size);
    entry.read_count("copies", policy.copies, 1, qos::max_copies);
    entry.read("ack_timeout", policy.ack_timeout, qos::parse_ack_timeout);
    entry.read_count("max_deliveries", policy.max_deliveries, 1, qos::most_deliveries);
    if (policy.delivery != qos::Delivery::durable) {
      for (const std::string_view key : qos::durable_fields) {
        if (entry.has(key))
          note_unused(settings, fmt::format("topic.{} without durable delivery", key));
      }
    } else if (!settings.data_dir) {
      entry.refuse("delivery", "a durable topic needs a data_dir, above the first table");
    }
    patterns.add(entry, policy.pattern);
    settings.node.qos.policies.push_back(std::move(policy));
  }
}

void read_limits(const Section& top, NodeOptions& node) {
  const auto limits =
      top.table("limits", {"connections", "subscriptions", "client_window", "client_buffer",
                           "lane_window", "destination_buffer", "link_queue", "minimum_pace",
                           "handshakes", "retained", "unfinished_input", "spill", "memory"});
  if (!limits) return;
  constexpr std::size_t least = 64 * KiB;
  constexpr std::size_t most = 64 * KiB * MiB;
  limits->read_count("connections", node.clients.connections, 1, 10'000'000);
  limits->read_count("handshakes", node.clients.handshakes, 1, 10'000'000);
  limits->read_size("retained", node.clients.retained, least, most);
  limits->read_size("unfinished_input", node.clients.unfinished_input, least, most);
  limits->read_count("subscriptions", node.clients.subscriptions, 1, 1'000'000'000);
  limits->read_size("client_window", node.clients.window, least, most);
  limits->read_size("client_buffer", node.clients.buffer, least, most);
  limits->read_size("spill", node.qos.spill, 0, 1024 * most);
  if (limits->has("memory"))
    limits->read_size("memory", node.qos.memory.emplace(), 32 * MiB, 1024 * most);
  limits->read_size("lane_window", node.qos.lane_window, least, most);
  limits->read_size("destination_buffer", node.qos.destination_buffer, least, most);
  limits->read_size("link_queue", node.qos.link_queue, least, most);
  limits->read_size("minimum_pace", node.qos.minimum_pace, 0, 1024 * MiB);

  const auto check_order = [&](std::string_view window, std::size_t window_size,
                               std::string_view buffer, std::size_t buffer_size) {
    if (window_size <= buffer_size) return;
    limits->refuse(
        limits->has(buffer) ? buffer : window,
        fmt::format("{} ({} bytes) has to be at least {} ({} bytes), which is a part of it", buffer,
                    buffer_size, window, window_size));
  };
  check_order("client_window", node.clients.window, "client_buffer", node.clients.buffer);
  check_order("lane_window", node.qos.lane_window, "destination_buffer",
              node.qos.destination_buffer);
}

void read_timing(const Section& top, Settings& settings) {
  NodeOptions& node = settings.node;
  const auto timing =
      top.table("timing", {"down_after", "handshake_timeout", "join_wait", "forget_after",
                           "stuck_after", "resume_within", "vanished_after"});
  if (!timing) return;
  timing->read_duration("down_after", node.overlay.down_after, 500ms, 10min);
  timing->read_duration("handshake_timeout", node.overlay.handshake_timeout, 100ms, 10min);
  timing->read_duration("join_wait", node.overlay.join_wait, 0s, 10min);
  timing->read_duration("forget_after", node.overlay.forget_after, 1s, 7 * 24h);
  timing->read_duration("stuck_after", node.qos.stuck_after, 100ms, 1h);
  timing->read_duration("resume_within", node.clients.resume_within, 0s, 24h);
  timing->read_duration("vanished_after", settings.vanished_after, 2s, 12h);
}

void read_queries(const Section& top, query_layer::RuntimeOptions& options) {
  const auto queries =
      top.table("queries", {"workers", "memory", "capacity", "rebalance", "speculate", "voters"});
  if (!queries) return;
  queries->read_count("workers", options.workers, 1, 256);
  queries->read_size("memory", options.memory_limit, 1 * MiB, 64 * KiB * MiB);
  if (double capacity = 0; queries->read_number("capacity", capacity, 0, 256))
    options.capacity = capacity;
  queries->read_duration("rebalance", options.rebalance, 0s, 24h);
  if (options.rebalance > 0s && options.rebalance < 1s)
    queries->refuse("rebalance", "expected at least 1s, or 0s to turn it off");
  queries->read_flag("speculate", options.speculate);
  queries->read_list("voters", options.voters, parse_name);
  if (std::set(options.voters.begin(), options.voters.end()).size() != options.voters.size())
    queries->refuse("voters", "a broker is named twice");
  if (options.voters.size() > qos::max_voters)
    queries->refuse("voters", fmt::format("expected at most {} names", qos::max_voters));
}

void read_offload(const Section& top, qos::OffloadOptions& options) {
  top.read_flag("standby", options.standby);
  const auto offload = top.table(
      "offload", {"enabled", "advertise", "advertise_mqtt", "redirect_mqtt", "threshold"});
  if (!offload) return;
  offload->read_flag("enabled", options.enabled);
  offload->read_flag("redirect_mqtt", options.redirect_mqtt);
  const auto parse_entrance = [](std::string_view text) {
    const Address address = Address::parse(text);
    if (address.port == 0 || address.is_wildcard())
      throw InputError("expected an address that clients can dial");
    return address.to_string();
  };
  offload->read("advertise", options.address, parse_entrance);
  offload->read("advertise_mqtt", options.mqtt_address, parse_entrance);
  if (double threshold = 0; offload->read_number("threshold", threshold, 0, 16))
    options.threshold = static_cast<float>(threshold);
  if (options.standby && !options.enabled)
    offload->refuse("enabled", "a standby with offload turned off would never be used");
}

Service parse_service(std::string_view text) {
  return protocol::parse_choice<Service>("listener", service_names, text);
}

Action parse_action(std::string_view text) {
  constexpr auto names = std::to_array<std::string_view>({"publish", "subscribe", "admin"});
  return protocol::parse_choice<Action>("action", names, text);
}

std::string parse_user(std::string_view text) {
  protocol::check_user_name(text);
  return std::string(text);
}

void check_edge(const Section& top, Settings& settings) {
  if (!top.has("name")) top.refuse("role", "an edge needs a name, by which its hubs know it");
  // Its hubs take that name as a user's.
  std::string user;
  top.read("name", user, parse_user);
  const std::size_t hubs = settings.node.overlay.peers.size();
  if (hubs == 0) top.refuse("role", "an edge needs a [[peer]] for each of its hubs, and has none");
  if (hubs > max_hubs)
    top.refuse("peer", fmt::format("an edge has at most {} hubs, and this has {}", max_hubs, hubs));
  if (settings.node.offload.standby)
    top.refuse("standby", "an edge takes no work from other brokers, so it cannot be a standby");
  if (top.has("offload")) note_unused(settings, "[offload] at an edge");
}

std::string parse_rule_user(std::string_view text) {
  if (text == every_user || text == protocol::anonymous_user) return std::string(text);
  return parse_user(text);
}

/// Taken literally, a near miss of the placeholder would leave a denial without effect.
std::string parse_rule_pattern(std::string_view text) {
  for (protocol::Levels levels(text); const auto level = levels.next();) {
    if (*level != user_level && boost::icontains(*level, user_level)) {
      throw InputError(fmt::format("{} has to be a whole level, in lower case", user_level));
    }
  }
  return parse_pattern(text);
}

/// Normalises an origin to the form that a browser sends (RFC 6454, section 6.2).
std::string parse_origin(std::string_view text) {
  std::string origin = boost::to_lower_copy(std::string(text));
  if (origin.ends_with('/')) origin.pop_back();
  const std::size_t scheme_end = origin.find("://");
  if (scheme_end == std::string::npos ||
      origin.find_first_of("/* ", scheme_end + 3) != std::string::npos) {
    throw InputError(fmt::format(
        R"({} is no origin: write a scheme and one host, like "https://example.com:8443")",
        protocol::quote(text)));
  }
  if (origin.ends_with(origin.starts_with("https:") ? ":443" : ":80")) {
    origin.erase(origin.rfind(':'));
  }
  return origin;
}

void read_tls(const Section& top, const std::filesystem::path& folder, Settings& settings) {
  const auto table =
      top.table("tls", {"ca", "cert", "key", "crl", "client_ca", "brokers", "plain"});
  if (!table) return;
  const auto parse_path = [&](std::string_view text) {
    // Errors about a file show its name.
    if (text.empty() || text.find("-----") != std::string_view::npos) {
      throw InputError("expected the name of a file");
    }
    return folder / text;
  };
  table->require("cert");
  table->require("key");
  TlsSettings& tls = settings.tls.emplace();
  table->read("cert", tls.cert, parse_path);
  table->read("key", tls.key, parse_path);
  table->read("ca", tls.ca, parse_path);
  table->read("client_ca", tls.client_ca, parse_path);
  table->read("crl", tls.crl, parse_path);
  if (table->has("brokers")) table->read_list("brokers", tls.brokers.emplace(), parse_name);
  table->read_list("plain", tls.plain, parse_service);
}

void read_users(const Section& top, CheckHash check_hash, Access& access) {
  const auto parse_hash = [&](std::string_view text) {
    check_hash(text);
    return std::string(text);
  };
  Distinct names("name");
  for (const Section& entry : top.list("user", {"name", "password"}, max_users)) {
    entry.require("name");
    if (!entry.has("password")) {
      entry.refuse("password", "missing; a user with a certificate needs no [[user]]");
    }
    std::string name;
    entry.read("name", name, parse_user);
    names.add(entry, name);
    entry.read("password", access.passwords[name], parse_hash);
  }
}

void read_rules(const Section& top, Access& access) {
  for (const Section& entry : top.list("rule", {"users", "allow", "deny", "pattern"}, max_rules)) {
    Rule rule{.allow = !entry.has("deny")};
    if (entry.has("allow") && entry.has("deny")) {
      entry.refuse("deny", "a rule either allows or denies; make it two rules");
    }
    entry.read_list("users", rule.users, parse_rule_user);
    if (rule.users.empty()) entry.refuse("users", R"(name some, like ["sensor"], or all: ["*"])");
    const std::string_view verb = rule.allow ? "allow" : "deny";
    std::vector<Action> actions;
    entry.read_list(verb, actions, parse_action);
    if (actions.empty()) entry.refuse(verb, R"(name some of ["publish", "subscribe", "admin"])");
    rule.actions.insert(actions.begin(), actions.end());
    entry.require("pattern");
    entry.read("pattern", rule.pattern, parse_rule_pattern);
    access.rules.push_back(std::move(rule));
  }
}

void read_security(const Section& top, const std::filesystem::path& folder, CheckHash check_hash,
                   Settings& settings) {
  Access& access = settings.node.access;
  top.read_flag("insecure", settings.insecure);
  top.read_flag("anonymous", access.anonymous);
  read_tls(top, folder, settings);
  if (const auto http = top.table("http", {"origins"})) {
    http->read_list("origins", settings.origins, parse_origin);
  }
  read_users(top, check_hash, access);
  read_rules(top, access);
  access.links_need_certificate = settings.links_need_certificate();
}

}  // namespace

const std::optional<Address>& Settings::address_of(Service service) const {
  if (service == Service::native) return native;
  return service == Service::mqtt ? mqtt : http;
}

bool Settings::encrypts(Service service) const {
  return tls && std::ranges::count(tls->plain, service) == 0;
}

bool Settings::links_need_certificate() const {
  return encrypts(Service::native) || (node.access.enforced() && !insecure);
}

Settings standalone_settings() {
  Settings settings;
  settings.node.overlay.join_wait = 0s;
  return settings;
}

Settings parse_settings(std::string_view text, std::string_view source, CheckHash check_hash) {
  if (text.size() > max_settings_size) {
    throw InputError(fmt::format("{}: over the limit of {} MiB for a settings file",
                                 protocol::printable(source), max_settings_size / MiB));
  }
  const toml::table document = parse_toml(text, source);
  const Section top(
      document,
      {"name",  "site",   "log_level", "log_format", "data_dir", "io_threads", "listen", "peer",
       "topic", "limits", "timing",    "queries",    "insecure", "anonymous",  "tls",    "http",
       "user",  "rule",   "standby",   "offload",    "role",     "transit"});
  Settings settings;
  const std::filesystem::path folder = std::filesystem::path(source).parent_path();
  read_general(top, folder, settings);
  read_listeners(top, settings);
  read_peers(top, settings.node.overlay);
  read_topics(top, settings);
  read_limits(top, settings.node);
  read_timing(top, settings);
  read_queries(top, settings.node.queries);
  read_offload(top, settings.node.offload);
  apply_role(read_role(top), settings.node);
  if (settings.node.overlay.edge) check_edge(top, settings);
  read_security(top, folder, check_hash, settings);
  return settings;
}

Settings load_settings(const std::filesystem::path& file, CheckHash check_hash) {
  return parse_settings(read_file(file, max_settings_size + 1), file.string(), check_hash);
}

}  // namespace plait::config
