#include <boost/json/value.hpp>

#include "broker/admin/json.hpp"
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

json::object describe_path(Layers& layers, const qos::Route& route, std::string_view role) {
  const routing::Path& path = route.path;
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
    hops.push_back(
        json::object{{"from", roster.name_of(from)},
                     {"to", roster.name_of(path[i])},
                     {"latency_ms", protocol::to_millis(measure.hops[i])},
                     {"share_ms", millis_or_null(route.shares.empty() ? 0s : route.shares[i])},
                     {"state", state}});
  }
  return {{"role", role},
          {"brokers", std::move(brokers)},
          {"latency_ms", protocol::to_millis(measure.latency)},
          {"hops", std::move(hops)}};
}

}  // namespace

std::string route_report(Layers& layers, std::string_view topic, std::string_view to, Instant now) {
  protocol::check_topic(topic);
  layers.router.advance(now);
  return json_text(describe_route(layers, topic, broker_named(layers.overlay.roster(), to)));
}

json::object describe_route(Layers& layers, std::string_view topic, BrokerId destination) {
  const bool local = destination == layers.overlay.self().id;
  const qos::LaneSpec& lane = layers.lanes.lane_of(topic);
  const qos::Plan plan = local ? qos::Plan{.terms = lane.terms_for(destination),
                                           .routes = {qos::Route{}},
                                           .reason = "It is this broker; no link is crossed."}
                               : layers.outbound.plan_for(lane, destination);
  json::array paths;
  for (const qos::Route& route : plan.routes) {
    const char* const role = paths.empty() ? "first" : plan.hedge_after ? "standby" : "copy";
    paths.push_back(describe_path(layers, route, role));
  }
  json::value met;
  if (plan.terms.budgeted()) {
    met = !plan.routes.empty() && plan.routes.front().latency <= plan.terms.budget;
  }
  return json::object{
      {"topic", topic},
      {"from", layers.overlay.self().name},
      {"to", layers.overlay.roster().name_of(destination)},
      {"pattern", text_or_null(lane.policy.pattern)},
      {"routing", to_string(lane.policy.routing)},
      {"delivery", to_string(lane.policy.delivery)},
      {"budget_ms", millis_or_null(plan.terms.budget)},
      {"budget_from_subscriber", plan.terms.budget != lane.policy.budget.value_or(0s)},
      {"budget_met", met},
      {"fastest_ms", millis_or_null(plan.terms.fastest)},
      {"hedge_after_ms", millis_or_null(plan.hedge_after.value_or(0s))},
      {"reachable", !plan.routes.empty()},
      {"paths", std::move(paths)},
      {"reason", fmt::format("{}{}{}", plan.reason, plan.copies_reason.empty() ? "" : " ",
                             plan.copies_reason)}};
}

}  // namespace plait::broker::admin
