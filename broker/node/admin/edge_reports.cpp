#include "broker/node/admin/edge_reports.hpp"

#include <boost/json/value.hpp>

#include "broker/node/admin/link_figures.hpp"
#include "records/report_json.hpp"

namespace plait::broker::admin {

std::string_view state_of(const edge::Attachment& attachment) {
  if (attachment.away_since() != never) return "away";
  return attachment.serving() ? "serving" : "standby";
}

boost::json::object describe_edge(Layers& layers, edge::Attachment& attachment, Instant now) {
  const overlay::Link* link = attachment.link().link();
  boost::json::object edge{{"name", attachment.link().name},
                           {"state", state_of(attachment)},
                           {"away_s", nullptr},
                           {"has_store", attachment.has_store()},
                           {"takes_queries", attachment.takes_queries()},
                           {"subscriptions", attachment.session().subscriptions.size()},
                           {"backlog_bytes", attachment.backlog()},
                           {"error", records::text_or_null(attachment.failure())},
                           {"rtt_ms", nullptr}};
  if (attachment.away_since() != never) edge["away_s"] = (now - attachment.away_since()) / 1s;
  add_figures(edge, link != nullptr ? std::optional(figures_of(*link, now)) : std::nullopt);
  add_own_figures(edge, layers, link, attachment.link().forwarder);
  return edge;
}

boost::json::object describe_edges(Layers& layers, std::size_t most, Instant now) {
  std::map<std::string_view, std::size_t> counts{{"serving", 0}, {"standby", 0}, {"away", 0}};
  std::vector<edge::Attachment*> all;
  std::size_t backlog = 0;
  for (const auto& [id, attachment] : layers.edges.all()) {
    ++counts[state_of(*attachment)];
    backlog += attachment->backlog();
    all.push_back(attachment.get());
  }
  const auto listed = std::span(all).first(std::min(most, all.size()));
  std::ranges::partial_sort(all, all.begin() + std::ssize(listed), {}, [](edge::Attachment* each) {
    const std::size_t behind = each->serving() ? each->backlog() / MiB : 0;
    return std::tuple(each->failure().empty(), each->away_since(), ~behind,
                      std::string_view(each->link().name));
  });
  boost::json::array list;
  for (edge::Attachment* each : listed) list.push_back(describe_edge(layers, *each, now));
  boost::json::object report(counts.begin(), counts.end());
  report.insert({{"backlog_bytes", backlog}, {"list", std::move(list)}});
  return report;
}

boost::json::value describe_uplink(Layers& layers) {
  if (!layers.uplink) return nullptr;
  const edge::HubChoice& hubs = layers.uplink->hubs();
  boost::json::array standby;
  for (const overlay::PeerOptions& peer : layers.options.overlay.peers) {
    const overlay::Link* link = hubs.link_to(peer.name);
    if (link != nullptr && link != hubs.serving() && hubs.covered(peer.name))
      standby.emplace_back(peer.name);
  }
  const wire::RefusalsT& refusals = layers.uplink->refusals();
  std::string error = refusals.failure;
  for (const overlay::Dialler::Peer& peer : layers.overlay.dialler().peers()) {
    if (hubs.serving() == nullptr && !peer.last_failure.empty())
      error = fmt::format("{}: {}", peer.options.name, peer.last_failure);
  }
  if (layers.uplink->retired()) error = "it has retired";
  return boost::json::object{
      {"hub", records::text_or_null(hubs.serving() != nullptr ? hubs.serving()->name : "")},
      {"standby", std::move(standby)},
      {"waiting", layers.uplink->uploader().waiting()},
      {"error", records::text_or_null(error)},
      {"denied", boost::json::array(refusals.denied.begin(), refusals.denied.end())},
      {"unreadable", boost::json::array(refusals.unreadable.begin(), refusals.unreadable.end())}};
}

std::string shown_name(Layers& layers, BrokerId broker) {
  const overlay::Link* link = layers.overlay.links().find(broker);
  return link != nullptr ? link->name : layers.overlay.link_state().name_of(broker);
}

}  // namespace plait::broker::admin
