#include <boost/json/value.hpp>

#include "broker/node/admin/edge_reports.hpp"
#include "broker/node/admin/link_figures.hpp"
#include "broker/node/admin/reports.hpp"
#include "records/report_json.hpp"

namespace plait::broker::admin {
namespace {

namespace json = boost::json;

std::map<std::string_view, BrokerId> current_members(const overlay::LinkStateDatabase& link_state) {
  std::map<std::string_view, BrokerId> members;
  for (const auto& [broker, member] : link_state.members()) {
    if (member.current() && !member.assumed) members[member.record.name] = broker;
  }
  return members;
}

std::size_t interests_of(Layers& layers, BrokerId broker) {
  if (broker == layers.overlay.self().id) return layers.summaries.own().size();
  const auto& summaries = layers.summaries.remote().all();
  const auto found = summaries.find(broker);
  return found == summaries.end() ? 0 : found->second.interests.size();
}

json::object describe_broker(Layers& layers, BrokerId broker) {
  overlay::LinkStateDatabase& link_state = layers.overlay.link_state();
  const wire::LinkStateT& record = *link_state.find(broker);
  const bool reachable = link_state.reachable(broker);
  json::value latency;
  if (reachable) {
    latency = protocol::to_millis(layers.router.measure(layers.router.best(broker)).latency);
  }
  const std::optional<Duration> skew = layers.skews.of(broker);
  return {{"name", record.name},
          {"site", record.site},
          {"reachable", reachable},
          {"latency_ms", latency},
          {"clock_skew_ms", skew ? json::value(protocol::to_millis(*skew)) : json::value()},
          {"interests", interests_of(layers, broker)},
          {"retired", layers.logs.retired(record.name)},
          {"transit", record.transit}};
}

json::object describe_link(std::string_view from, std::string_view to,
                           const wire::AdjacencyT& adjacency, bool believed,
                           const std::optional<LinkFigures>& figures) {
  const wire::LinkHealth health = believed ? adjacency.health : wire::LinkHealth::down;
  json::value round_trip;
  if (health != wire::LinkHealth::down) {
    round_trip = protocol::to_millis(2 * protocol::from_micros(adjacency.latency_us));
  }
  json::object link{{"from", from},
                    {"to", to},
                    {"state", EnumNameLinkHealth(health)},
                    {"rtt_ms", round_trip},
                    {"held_down", adjacency.held_down}};
  add_figures(link, figures);
  return link;
}

/// An edge knows only its own links, and of the core only its hubs.
void add_hubs(Layers& layers, json::array& brokers, json::array& links, Instant now) {
  for (const overlay::PeerOptions& peer : layers.options.overlay.peers) {
    const overlay::Link* link = layers.uplink->hubs().link_to(peer.name);
    wire::AdjacencyT adjacency{.health = wire::LinkHealth::down};
    std::optional<LinkFigures> figures;
    json::value latency;
    if (link != nullptr) {
      adjacency.health =
          link->prober().suspect() ? wire::LinkHealth::suspect : wire::LinkHealth::up;
      figures = figures_of(*link, now);
      latency = protocol::to_millis(link->prober().latency(now));
    }
    json::object description =
        describe_link(layers.overlay.self().name, peer.name, adjacency, true, figures);
    add_own_figures(description, layers, link, layers.forwarder);
    links.push_back(std::move(description));
    brokers.push_back(json::object{{"name", peer.name},
                                   {"site", ""},
                                   {"reachable", link != nullptr},
                                   {"latency_ms", latency},
                                   {"clock_skew_ms", nullptr},
                                   {"interests", nullptr},
                                   {"retired", false},
                                   {"transit", nullptr}});
  }
}

json::array describe_links(Layers& layers, Instant now) {
  overlay::LinkStateDatabase& link_state = layers.overlay.link_state();
  const overlay::Self& self = layers.overlay.self();
  std::map<std::pair<std::string, std::string>, json::object> links;
  // A listed peer that has never answered is in no record.
  for (const overlay::PeerOptions& peer : layers.options.overlay.peers) {
    links[{self.name, peer.name}] = describe_link(self.name, peer.name, {}, false, std::nullopt);
  }
  for (const auto& [name, broker] : current_members(link_state)) {
    for (const wire::AdjacencyT& adjacency : link_state.find(broker)->links) {
      if (link_state.find(adjacency.peer) == nullptr) continue;
      const std::string peer = link_state.name_of(adjacency.peer);
      json::object& link = links[{std::string(name), peer}];
      link = describe_link(name, peer, adjacency, link_state.reachable(broker),
                           figures_of(layers, broker, adjacency.peer, now));
      if (broker == self.id)
        add_own_figures(link, layers, layers.overlay.links().find(adjacency.peer),
                        layers.forwarder);
    }
  }
  json::array list;
  for (auto& [ends, link] : links) list.push_back(std::move(link));
  return list;
}

json::object describe_page(const qos::LatencyBook::Key& key, const qos::LatencyBook::Page& page) {
  json::array buckets;
  for (const Duration bound : latency_bounds) {
    buckets.push_back(json::object{{"le_ms", protocol::to_millis(bound)},
                                   {"count", page.ever().latency.count_up_to(bound)}});
  }
  json::object description = describe_latency(key, page.budget(), page.ever());
  description["buckets"] = std::move(buckets);
  return description;
}

json::value describe_store(Layers& layers) {
  if (!layers.storage.present()) return nullptr;
  json::array logs;
  for (const auto& [log, record] : layers.logs.logs()) {
    if (!record.is_kept_by(layers.overlay.self().name)) continue;
    const store::LogExtent extent = layers.storage.extent(log);
    logs.push_back(
        json::object{{"pattern", record.pattern},
                     {"origin", record.origin},
                     {"open", record.open()},
                     {"holders", json::array(record.holders.begin(), record.holders.end())},
                     {"bytes", extent.bytes}});
  }
  return json::object{{"error", records::text_or_null(layers.storage.failure())},
                      {"logs", std::move(logs)}};
}

json::array describe_holdups(const Layers& layers, Instant now) {
  json::array all;
  for (const auto& [kind, holdups] :
       {std::pair("client", layers.holds.holdups()), std::pair("broker", layers.gate.holdups())}) {
    for (const Holdup& holdup : holdups) {
      all.push_back(json::object{{kind, holdup.name},
                                 {"address", records::text_or_null(holdup.address)},
                                 {"topic", holdup.topic},
                                 {"backlog_bytes", holdup.bytes},
                                 {"for_s", (now - holdup.since) / 1s}});
    }
  }
  return all;
}

}  // namespace

json::object describe_latency(const qos::LatencyBook::Key& key, Duration budget,
                              const qos::LatencyBook::Tally& tally) {
  return {{"pattern", records::text_or_null(key.first)},
          {"origin", records::text_or_null(key.second)},
          {"budget_ms", records::millis_or_null(budget)},
          {"count", tally.latency.count()},
          {"missed", tally.missed},
          {"p50_ms", protocol::to_millis(tally.latency.percentile(0.5))},
          {"p99_ms", protocol::to_millis(tally.latency.percentile(0.99))},
          {"max_ms", protocol::to_millis(tally.latency.percentile(1))}};
}

std::string unreadiness(const Layers& layers) {
  if (layers.stop_at != never) return "it is shutting down";
  if (!layers.readiness.ready()) return "it is waiting to hear from its neighbours";
  if (layers.offload.drained()) return "it is drained";
  if (layers.storage.failure().empty()) return {};
  return "its store cannot be written";
}

std::string status_report(Layers& layers, Instant now, std::size_t edges) {
  layers.router.advance(now);
  const overlay::Self& self = layers.overlay.self();
  json::array brokers;
  for (const auto& [name, broker] : current_members(layers.overlay.link_state())) {
    if (layers.logs.retired(std::string(name)) && !layers.overlay.link_state().reachable(broker))
      continue;
    brokers.push_back(describe_broker(layers, broker));
  }
  json::array links = layers.uplink ? json::array() : describe_links(layers, now);
  if (layers.uplink) add_hubs(layers, brokers, links, now);
  json::array latency;
  for (const auto& [key, page] : layers.latencies.pages())
    latency.push_back(describe_page(key, page));
  json::object counters;
  for (const auto& [name, counter] : qos::counter_names) counters[name] = layers.counters.*counter;
  return records::json_text(
      json::object{{"name", self.name},
                   {"site", layers.options.overlay.site},
                   {"version", PLAIT_VERSION},
                   {"uptime_s", (now - self.started.steady) / 1s},
                   {"ready", layers.readiness.ready()},
                   {"brokers", std::move(brokers)},
                   {"links", std::move(links)},
                   {"role", layers.uplink ? "edge" : "core"},
                   {"edges", describe_edges(layers, edges, now)},
                   {"uplink", describe_uplink(layers)},
                   {"clients", layers.clients()},
                   {"sessions_away", layers.mqtt_sessions.away()},
                   {"subscriptions", layers.subscriptions.size()},
                   {"queries", layers.host.size()},
                   {"store", describe_store(layers)},
                   {"retained_topics", layers.retained.size()},
                   {"retained_bytes", layers.retained.bytes()},
                   {"memory_bytes", layers.memory.used()},
                   {"memory_limit_bytes", layers.memory.limit()},
                   {"spilled_bytes", layers.pages.bytes()},
                   {"longest_turn_ms", protocol::to_millis(layers.turns.percentile(1))},
                   {"holding_back", describe_holdups(layers, now)},
                   {"inbound_lanes", layers.inbound.size()},
                   {"latency", std::move(latency)},
                   {"counters", std::move(counters)}});
}

}  // namespace plait::broker::admin
