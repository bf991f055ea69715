// What every broker sees of budgets, routes and load, gathered for the dashboard. Reports travel
// among the control frames, so each is bounded. docs/reports.md names the members.

#include "broker/node/admin/edge_inquiry.hpp"
#include "broker/node/admin/edge_reports.hpp"
#include "broker/node/admin/link_figures.hpp"
#include "broker/node/admin/reports.hpp"
#include "query_layer/cluster/unit_manager.hpp"
#include "records/report_json.hpp"

namespace plait::broker::admin {
namespace {

namespace json = boost::json;

constexpr Duration survey_timeout = 1s;
constexpr std::size_t most_rows = 64;
constexpr std::size_t most_flows = 10;
constexpr std::size_t most_edges = 10;
constexpr std::size_t most_moves = 20;
constexpr Duration oldest_event = 1h;

json::array survey_links(Layers& layers, Instant now) {
  const wire::LinkStateT& record = *layers.overlay.link_state().find(layers.overlay.self().id);
  json::array links;
  for (const wire::AdjacencyT& adjacency : record.links) {
    const overlay::Link* link = layers.overlay.links().find(adjacency.peer);
    const overlay::Connection* connection = layers.connection_of(link);
    if (connection == nullptr) continue;
    json::value load;
    for (const wire::LinkLoad& known : record.link_loads) {
      if (known.peer() == link->peer && known.capacity() > 0)
        load = records::rounded(known.used() / known.capacity());
    }
    json::object description{{"to", link->name},
                             {"bytes_sent", link->bytes_sent(*connection)},
                             {"queued_bytes", layers.forwarder.queued_bytes(link->connection)},
                             {"load", load},
                             {"fallen_back", has_fallen_back(*link)}};
    add_figures(description, figures_of(*link, now));
    links.push_back(std::move(description));
  }
  return links;
}

/// The rows of `pattern` come first, if there is one.
json::array survey_latency(const qos::LatencyBook& book, const std::string* pattern, Instant now) {
  struct Row {
    const qos::LatencyBook::Key* key;
    Duration budget;
    qos::LatencyBook::Tally tally;
  };
  std::vector<Row> rows;
  for (const auto& [key, page] : book.pages()) {
    Row row{&key, page.budget(), page.last_second(now)};
    if (row.tally.latency.count() + row.tally.missed > 0) rows.push_back(std::move(row));
  }
  std::ranges::stable_sort(rows, std::greater(), [&](const Row& row) {
    return std::tuple(pattern != nullptr && row.key->first == *pattern, row.tally.missed,
                      row.budget > 0s);
  });
  json::array latency;
  for (const Row& row : std::span(rows).first(std::min(rows.size(), most_rows)))
    latency.push_back(describe_latency(*row.key, row.budget, row.tally));
  return latency;
}

json::array survey_routes(Layers& layers, LaneId lane, std::string_view topic, Instant now) {
  json::array routes;
  if (layers.outbound.traffic_of(lane).bytes < 1) return routes;
  for (const BrokerId destination : layers.outbound.destinations_of(lane)) {
    if (routes.size() < most_rows)
      routes.push_back(describe_route(layers, topic, destination, now));
  }
  return routes;
}

std::string cause_of(const qos::Reroute& reroute) {
  const routing::PathMeasure& old = reroute.old_measure;
  if (!old.connected) return "A link of the old path went down.";
  if (old.suspect) return "A link of the old path stopped answering in time.";
  const bool over = reroute.budget > 0s && old.latency > reroute.budget;
  return fmt::format("The old path took {:.1f} ms{}.", protocol::to_millis(old.latency),
                     over ? ", which is over the budget" : "");
}

/// A plan calls its path "It".
std::string merit_of(const qos::Reroute& reroute) {
  if (!reroute.reason.starts_with("It ")) return std::string(reroute.reason);
  return fmt::format("The new path{}", reroute.reason.substr(2));
}

json::array survey_events(Layers& layers, const json::array& moves, Instant now) {
  const auto names_on = [&](const routing::Path& path) {
    json::array names;
    names.emplace_back(layers.overlay.self().name);
    for (const BrokerId broker : path)
      names.emplace_back(layers.overlay.link_state().name_of(broker));
    return names;
  };
  json::array events;
  for (const qos::Reroute& reroute : layers.outbound.reroutes()) {
    events.push_back(
        json::object{{"kind", "reroute"},
                     {"subject", records::text_or_null(reroute.pattern)},
                     {"to", layers.overlay.link_state().name_of(reroute.new_path.back())},
                     {"reason", fmt::format("{} {}", cause_of(reroute), merit_of(reroute))},
                     {"age_s", protocol::to_seconds(now - reroute.at)},
                     {"old_path", names_on(reroute.old_path)},
                     {"new_path", names_on(reroute.new_path)}});
  }
  // Whatever moved a query, the broker that got it reports that: the old one may be dead.
  for (const json::value& move : std::span(moves).last(std::min(moves.size(), most_moves))) {
    if (move.at("kind") != "query") events.push_back(move);
  }
  for (const query_layer::Accession& accession : layers.unit_manager.accessions()) {
    events.push_back(json::object{{"kind", "query"},
                                  {"subject", accession.query},
                                  {"to", layers.overlay.self().name},
                                  {"reason", accession.reason},
                                  {"age_s", protocol::to_seconds(now - accession.at)}});
  }
  const auto old = std::ranges::remove_if(events, [](const json::value& event) {
    return event.at("age_s").to_number<double>() > protocol::to_seconds(oldest_event);
  });
  events.erase(old.begin(), old.end());
  return events;
}

json::object survey_report(Layers& layers, std::string_view topic, Instant now) {
  layers.router.advance(now);
  const qos::LaneSpec* lane = topic.empty() ? nullptr : &layers.lanes.lane_of(topic);
  json::object offload = layers.offload.flows(now);
  json::array& flows = offload.at("flows").as_array();
  flows.resize(std::min(flows.size(), most_flows));
  json::object report{
      {"utilisation", offload.at("utilisation")},
      {"hindrance", offload.at("hindrance")},
      {"clients", layers.clients()},
      {"published", layers.counters.published},
      {"delivered", layers.counters.delivered},
      {"links", survey_links(layers, now)},
      {"edges", describe_edges(layers, most_edges, now)},
      {"flows", flows},
      {"latency",
       survey_latency(layers.latencies, lane != nullptr ? &lane->policy.pattern : nullptr, now)},
      {"pattern", records::text_or_null(lane != nullptr ? lane->policy.pattern : "")},
      {"routes", lane != nullptr ? survey_routes(layers, lane->id, topic, now) : json::array()},
      {"events", survey_events(layers, offload.at("moves").as_array(), now)}};
  for (const json::value& broker : offload.at("brokers").as_array()) {
    if (broker.at("name") == offload.at("name"))
      report.insert({{"state", broker.at("state")}, {"load", broker.at("load")}});
  }
  return report;
}

}  // namespace

json::object report_on(Layers& layers, const wire::HostQueryT& asked, Instant now) {
  if (!asked.overrides.empty()) return report_doomed(layers, asked, now);
  if (asked.edge != wire::EdgeQuery::none) return answer_about_edge(layers, asked, now);
  if (asked.queues) return layers.work_queues.reports(now);
  if (!asked.survey) {
    json::object reports = layers.unit_manager.reports(asked.name, now);
    layers.edges.add_query_reports(reports, asked.name, now);
    return reports;
  }
  try {
    if (!asked.name.empty()) protocol::check_topic(asked.name);
  } catch (const protocol::InputError& error) {
    throw protocol::WireError(error.what());
  }
  return {{layers.overlay.self().name, survey_report(layers, asked.name, now)}};
}

void start_survey(Layers& layers, const Caller& caller, std::string_view topic, Instant now) {
  if (!topic.empty()) protocol::check_topic(topic);
  layers.inquiries.check_room();
  const std::vector<BrokerId> everybody = layers.overlay.link_state().fellows();
  const auto conclude = [caller](const json::object& reports, Now /*then*/) {
    caller.reply(Outcome::done, records::json_text(json::object{{"brokers", reports}}));
  };
  layers.inquiries.ask({{everybody.begin(), everybody.end()},
                        {.name = std::string(topic), .survey = true},
                        survey_timeout,
                        qos::Inquiries::any_answer,
                        conclude},
                       now);
}

}  // namespace plait::broker::admin
