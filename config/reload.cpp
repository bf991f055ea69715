#include "config/reload.hpp"

#include <tuple>

namespace plait::config {
namespace {

auto limits_in(NodeOptions& node) {
  return std::tie(node.clients.connections, node.clients.subscriptions, node.clients.window,
                  node.clients.buffer, node.clients.retained, node.clients.handshakes,
                  node.clients.unfinished_input, node.qos.lane_window, node.qos.destination_buffer,
                  node.qos.link_queue, node.qos.minimum_pace, node.qos.spill, node.qos.memory);
}

auto timing_in(Settings& settings) {
  NodeOptions& node = settings.node;
  return std::tie(node.overlay.down_after, node.overlay.handshake_timeout, node.overlay.join_wait,
                  node.overlay.forget_after, node.qos.stuck_after, node.clients.resume_within,
                  settings.vanished_after);
}

}  // namespace

Reload plan_reload(Settings running, Settings wanted) {
  std::vector<std::string_view> postponed;
  const auto keep = [&](std::string_view what, auto&& next, const auto& now) {
    if (next != now) postponed.push_back(what);
    next = now;
  };
  overlay::Options& self = wanted.node.overlay;
  keep("name", self.name, running.node.overlay.name);
  keep("site", self.site, running.node.overlay.site);
  // Peers that are meant as hubs must not be dialled as equals, nor the other way round.
  if (self.edge != running.node.overlay.edge) self.peers = running.node.overlay.peers;
  keep("role", self.edge, running.node.overlay.edge);
  keep("transit", self.transit, running.node.overlay.transit);
  keep("data_dir", wanted.data_dir, running.data_dir);
  keep("io_threads", wanted.io_threads, running.io_threads);
  keep("[listen]", std::tie(wanted.native, wanted.mqtt, wanted.http),
       std::tie(running.native, running.mqtt, running.http));
  keep("[limits]", limits_in(wanted.node), limits_in(running.node));
  keep("[timing]", timing_in(wanted), timing_in(running));
  keep("[queries]", wanted.node.queries, running.node.queries);
  keep("standby and [offload]", wanted.node.offload, running.node.offload);
  if (wanted.tls.has_value() != running.tls.has_value()) {
    postponed.emplace_back(running.tls ? "turning TLS off" : "turning TLS on");
    wanted.tls = running.tls;
  } else if (wanted.tls) {
    keep("tls.plain", wanted.tls->plain, running.tls->plain);
  }
  std::erase_if(self.peers,
                [&](const overlay::PeerOptions& peer) { return peer.name == self.name; });
  wanted.node.access.links_need_certificate = wanted.links_need_certificate();
  return {std::move(wanted), std::move(postponed)};
}

}  // namespace plait::config
