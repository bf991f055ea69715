#include <boost/json/value.hpp>

#include "broker/node/admin/edge_inquiry.hpp"
#include "broker/node/admin/edge_reports.hpp"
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
    brokers.emplace_back(shown_name(layers, path[i]));
    json::object hop{
        {"from", link_state.name_of(from)},
        {"to", shown_name(layers, path[i])},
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

/// Adds the last hop to a route that ends at the edge's hub. `edge` is as that hub describes it.
void extend_to_edge(json::object& route, const json::object& edge) {
  const json::value hub = std::exchange(route["to"], edge.at("name"));
  const bool linked = edge.at("state") != "away";
  const double latency =
      edge.at("rtt_ms").is_number() ? edge.at("rtt_ms").to_number<double>() / 2 : 0;
  json::object hop{{"from", hub},
                   {"to", edge.at("name")},
                   {"latency_ms", latency},
                   {"share_ms", nullptr},
                   {"state", linked ? "up" : "down"}};
  for (const char* const name : {"transport", "loss", "bandwidth_bps", "repair_share"})
    hop[name] = edge.at(name);
  json::array& paths = route.at("paths").as_array();
  for (json::value& path : paths) {
    path.at("brokers").as_array().push_back(edge.at("name"));
    path.at("hops").as_array().push_back(hop);
    path.at("latency_ms") = path.at("latency_ms").to_number<double>() + latency;
  }
  route["reachable"] = linked && !paths.empty();
  if (const json::value& budget = route.at("budget_ms"); budget.is_number()) {
    route["budget_met"] =
        route.at("reachable").as_bool() &&
        paths.front().at("latency_ms").to_number<double>() <= budget.to_number<double>();
  }
  route["reason"] = fmt::format(
      linked ? fmt::runtime("It is an edge, and hub {} serves it.{}")
             : fmt::runtime("It is an edge that is away; its messages wait at hub {}.{}"),
      hub.as_string().c_str(),
      hub == route.at("from")
          ? ""
          : fmt::format(" The way to that hub: {}", route.at("reason").as_string().c_str()));
}

}  // namespace

void report_route(Layers& layers, const Caller& caller, const std::string& topic,
                  const std::string& to, Instant now) {
  protocol::check_topic(topic);
  layers.router.advance(now);
  overlay::LinkStateDatabase& link_state = layers.overlay.link_state();
  const BrokerId destination = link_state.stand_in(protocol::broker_id(to));
  if (link_state.find(destination) != nullptr && !layers.logs.retired(to)) {
    json::object route = describe_route(layers, topic, destination, now);
    if (route.at("to").as_string() != to) {
      route["reason"] =
          "An edge sends everything by the hub that serves it; ask there for the rest of the way.";
    }
    return caller.reply(Outcome::done, records::json_text(route));
  }
  const auto conclude = [&layers, caller, topic, to](const json::object& reports, Now then) {
    const auto rank = [](const auto& report) {
      const json::value& state = report.value().at("state");
      return std::tuple(state == "serving", state == "away", state == "standby");
    };
    const auto* hub = std::ranges::max_element(reports, {}, rank);
    const bool is_edge = caller.rights->allows(Action::admin, "#") && hub != reports.end() &&
                         rank(*hub) != std::tuple(false, false, false);
    json::object route = describe_route(
        layers, topic,
        broker_named(layers.overlay.link_state(), is_edge ? std::string(hub->key()) : to),
        then.steady);
    if (is_edge) extend_to_edge(route, hub->value().as_object());
    caller.reply(Outcome::done, records::json_text(route));
  };
  ask_about_edge(layers, caller, to, wire::EdgeQuery::report, conclude, now);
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
      {"to", shown_name(layers, destination)},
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
