#include "broker/node/admin/link_figures.hpp"

#include <boost/json/value.hpp>

#include "records/report_json.hpp"

namespace plait::broker::admin {

LinkFigures figures_of(const overlay::Link& link, Instant now) {
  const overlay::Transport& transport = link.transport;
  return {.datagrams = transport.uses_datagrams(),
          .loss = transport.loss(),
          .bandwidth = transport.pacer().controller().bandwidth(),
          .repair_share = transport.repair_share(now)};
}

std::optional<LinkFigures> figures_of(Layers& layers, BrokerId from, BrokerId to, Instant now) {
  if (from == layers.overlay.self().id) {
    const overlay::Link* link = layers.overlay.links().find(to);
    return link != nullptr ? std::optional(figures_of(*link, now)) : std::nullopt;
  }
  overlay::LinkStateDatabase& link_state = layers.overlay.link_state();
  if (!link_state.reachable(from)) return std::nullopt;
  const std::vector<wire::AdjacencyT>& links = link_state.find(from)->links;
  const auto told = std::ranges::find(links, to, &wire::AdjacencyT::peer);
  if (told == links.end() || told->health == wire::LinkHealth::down) return std::nullopt;
  return LinkFigures{.datagrams = told->datagrams,
                     .loss = told->loss,
                     .bandwidth = {static_cast<std::uint64_t>(std::llround(told->bandwidth))},
                     .repair_share = told->repair_share};
}

bool has_fallen_back(const overlay::Link& link) {
  return link.terms.datagrams && !link.transport.uses_datagrams();
}

void add_figures(boost::json::object& report, const std::optional<LinkFigures>& figures) {
  for (const char* const name : {"transport", "loss", "bandwidth_bps", "repair_share"})
    report[name] = nullptr;
  if (!figures) return;
  report["transport"] = figures->datagrams ? "datagram" : "tcp";
  report["loss"] = records::rounded(figures->loss);
  if (figures->bandwidth.limited()) report["bandwidth_bps"] = figures->bandwidth.bits_per_second;
  report["repair_share"] = records::rounded(figures->repair_share);
}

void add_own_figures(boost::json::object& report, Layers& layers, const overlay::Link* link,
                     const qos::Forwarder& forwarder) {
  const overlay::Connection* connection = layers.connection_of(link);
  if (connection == nullptr) return;
  if (link->prober().round_trip().known())
    report["rtt_ms"] = protocol::to_millis(link->prober().round_trip().estimate());
  report["fallen_back"] = has_fallen_back(*link);
  report["bytes_sent"] = link->bytes_sent(*connection);
  report["bytes_received"] = link->bytes_received(*connection);
  report["queued_bytes"] = forwarder.queued_bytes(link->connection);
}

}  // namespace plait::broker::admin
