#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "broker/admin/reports.hpp"
#include "protocol/text.hpp"
#include "protocol/topic.hpp"

namespace plait::broker::admin {
namespace {

namespace json = boost::json;

BrokerId broker_named(const overlay::Roster& roster, std::string_view name) {
  const BrokerId broker = protocol::broker_id(name);
  if (roster.find(broker) != nullptr) return broker;
  std::vector<std::string_view> names;
  for (const auto& [id, member] : roster.members()) names.push_back(member.record.name);
  throw protocol::InputError(
      fmt::format("unknown broker {}{}", protocol::quote(name), protocol::suggestion(name, names)));
}

json::object describe_path(Layers& layers, const routing::Path& path) {
  overlay::Roster& roster = layers.overlay.roster();
  const routing::PathMeasure measure = layers.router.measure(path);
  BrokerId from = layers.overlay.self().id;
  json::array brokers;
  brokers.emplace_back(roster.name_of(from));
  json::array hops;
  for (std::size_t i = 0; i < path.size(); from = path[i++]) {
    const overlay::Edge* edge = roster.graph().edge(from, path[i]);
    const char* const state = edge == nullptr ? "down" : edge->suspect ? "suspect" : "up";
    brokers.emplace_back(roster.name_of(path[i]));
    hops.push_back(json::object{{"from", roster.name_of(from)},
                                {"to", roster.name_of(path[i])},
                                {"latency_ms", protocol::to_millis(measure.hops[i])},
                                {"state", state}});
  }
  return {{"brokers", std::move(brokers)},
          {"latency_ms", protocol::to_millis(measure.latency)},
          {"hops", std::move(hops)}};
}

}  // namespace

std::string route_report(Layers& layers, std::string_view topic, std::string_view to, Instant now) {
  protocol::check_topic(topic);
  const BrokerId destination = broker_named(layers.overlay.roster(), to);
  const bool local = destination == layers.overlay.self().id;
  layers.router.advance(now);
  const qos::Policy& policy = layers.lanes.lane_of(topic).policy;
  const qos::Plan plan = local ? qos::Plan{.reason = "It is this broker; no link is crossed."}
                               : qos::make_plan(layers.router, policy, destination);
  const bool reachable = local || !plan.path.empty();
  json::array paths;
  if (reachable) paths.push_back(describe_path(layers, plan.path));
  return json::serialize(json::object{
      {"topic", topic},
      {"from", layers.overlay.self().name},
      {"to", to},
      {"pattern", policy.pattern.empty() ? json::value() : json::value(policy.pattern)},
      {"routing", to_string(policy.routing)},
      {"delivery", to_string(policy.delivery)},
      {"reachable", reachable},
      {"paths", std::move(paths)},
      {"reason", plan.reason}});
}

}  // namespace plait::broker::admin
