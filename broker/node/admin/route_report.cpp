#include <boost/json/value.hpp>

#include "broker/node/admin/link_figures.hpp"
#include "broker/node/admin/reports.hpp"
#include "protocol/base/text.hpp"
#include "records/report_json.hpp"

namespace plait::broker::admin {
namespace {

namespace json = boost::json;

BrokerId broker_named(const overlay::LinkStateDatabase& link_state, std::string_view name) {
  const BrokerId broker = protocol::broker_id(name);
  if (link_state.find(broker) != nullptr) return broker;
  std::vector<std::string_view> names;
  for (const auto& [id, member] : link_state.members()) names.push_back(member.record.name);
  throw protocol::InputError(
      fmt::format("unknown broker {}{}", protocol::quote(name), protocol::suggestion(name, names)));
}

json::object describe_path(Layers& layers, const qos::Route& route, std::string_view role,
                           Instant now) {
  const routing::Path& path = route.path;
  overlay::LinkStateDatabase& link_state = layers.overlay.link_state();
  const routing::PathMeasure measure = layers.router.measure(path);
  BrokerId from = layers.overlay.self().id;
  json::array brokers;
  brokers.emplace_back(link_state.name_of(from));
  json::array hops;
  for (std::size_t i = 0; i < path.size(); from = path[i++]) {
    const overlay::Edge* edge = link_state.graph().edge(from, path[i]);
    const char* const state = edge == nullptr ? "down" : edge->suspect ? "suspect" : "up";
    brokers.emplace_back(link_state.name_of(path[i]));
    json::object hop{
        {"from", link_state.name_of(from)},
        {"to", link_state.name_of(path[i])},
        {"latency_ms", protocol::to_millis(measure.hops[i])},
        {"share_ms", records::millis_or_null(route.shares.empty() ? 0s : route.shares[i])},
        {"state", state}};
    add_figures(hop, figures_of(layers, from, path[i], now));
    hops.push_back(std::move(hop));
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
  return records::json_text(
      describe_route(layers, topic, broker_named(layers.overlay.link_state(), to), now));
}

json::object describe_route(Layers& layers, std::string_view topic, BrokerId destination,
                            Instant now) {
  const bool local = destination == layers.overlay.self().id;
  const qos::LaneSpec& lane = layers.lanes.lane_of(topic);
  const qos::Plan plan = local ? qos::Plan{.terms = lane.terms_for(destination),
                                           .routes = {qos::Route{}},
                                           .reason = "It is this broker; no link is crossed."}
                               : layers.outbound.plan_for(lane, destination);
  json::array paths;
  for (const qos::Route& route : plan.routes) {
    const char* const role = paths.empty()      ? "first"
                             : plan.stripes > 0 ? "stripe"
                             : plan.hedge_after ? "standby"
                                                : "copy";
    paths.push_back(describe_path(layers, route, role, now));
  }
  json::value met;
  if (plan.terms.budgeted()) {
    met = !plan.routes.empty() && plan.routes.front().latency <= plan.terms.aim();
  }
  return json::object{
      {"topic", topic},
      {"from", layers.overlay.self().name},
      {"to", layers.overlay.link_state().name_of(destination)},
      {"pattern", records::text_or_null(lane.policy.pattern)},
      {"routing", to_string(lane.policy.routing)},
      {"delivery", to_string(lane.policy.delivery)},
      {"budget_ms", records::millis_or_null(plan.terms.aim())},
      {"budget_from_subscriber", plan.terms.aim() != lane.policy.budget.value_or(0s)},
      {"budget_met", met},
      {"fastest_ms", records::millis_or_null(plan.terms.fastest)},
      {"hedge_after_ms", records::millis_or_null(plan.hedge_after.value_or(0s))},
      {"stripes", plan.stripes > 0 ? json::value(plan.stripes) : json::value()},
      {"reachable", !plan.routes.empty()},
      {"paths", std::move(paths)},
      {"reason", fmt::format("{}{}{}", plan.reason, plan.copies_reason.empty() ? "" : " ",
                             plan.copies_reason)}};
}

}  // namespace plait::broker::admin
