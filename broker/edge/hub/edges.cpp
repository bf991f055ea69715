#include "broker/edge/hub/edges.hpp"

namespace plait::broker::edge {
namespace {

/// A broadcast to thousands of edges takes several turns, so that others get theirs in between.
constexpr std::size_t edges_per_turn = 128;

LinkSettings settings_for(const config::NodeOptions& hub, Instant now) {
  LinkSettings settings{hub.overlay, hub.qos, qos::FlowMeter({.enabled = false}, now)};
  settings.overlay.peers.clear();
  settings.overlay.edge = false;
  settings.overlay.serves_edge = true;
  qos::Options& qos = settings.qos;
  qos.policies.clear();
  qos.edge_lanes = true;
  qos.lane_window = qos::edge_lane_window;
  // The Downstream sees to the room in its lanes, so nothing is dropped from them.
  qos.destination_buffer = 128 * qos::edge_lane_window;
  qos.link_queue = edge_link_queue;
  qos.inbound_lanes = 4096;
  qos.inbound_bytes = 4 * qos::edge_lane_window;
  qos.fragments = 2 * protocol::max_frame_size;
  return settings;
}

}  // namespace

Edges::Edges(Hub hub, qos::Confirmations& confirmations, Authenticator& authenticator, Now now)
    : hub_(std::move(hub)),
      authenticator_(authenticator),
      shared_{settings_for(hub_.options, now.steady),
              Views(hub_.summaries, hub_.router, hub_.table, confirmations),
              PlacedQueries(hub_.overlay, hub_.catalog, hub_.query_client),
              Mirror(hub_.overlay.link_state(), hub_.logs, hub_.table, shared_.queries),
              StorelessEdges(hub_.storage, max_edges)},
      now_(now) {}

Attachment* Edges::find(BrokerId edge) const {
  const auto found = attachments_.find(edge);
  return found != attachments_.end() ? found->second.get() : nullptr;
}

Attachment* Edges::find(ConnectionId id) const {
  const auto found = by_connection_.find(id);
  return found != by_connection_.end() ? find(found->second) : nullptr;
}

bool Edges::handle_frame(ConnectionId id, protocol::Frame& frame, Instant now) {
  Attachment* attachment = find(id);
  if (const wire::PeerHelloT* hello = frame.content.AsPeerHello(); attachment == nullptr) {
    if (hello == nullptr || !hello->edge || hub_.overlay.is_edge() || hub_.overlay.knows(id))
      return false;
    attachment = admit(id, *hello, at(now));
  }
  // What it is told at first has to be up to date, as it gets only the changes afterwards.
  if (frame.content.type == wire::Content::Serve) follow_mirror(now);
  if (attachment != nullptr) attachment->handle_frame(id, frame, at(now));
  return true;
}

std::string Edges::objection_to(const wire::PeerHelloT& hello) const {
  const std::string& name = hello.name;
  const overlay::LinkStateDatabase& link_state = hub_.overlay.link_state();
  const BrokerId id = protocol::broker_id(name);
  if (has_retired(id) && retired_.at(id) == hello.incarnation)
    return fmt::format("edge {} is retired, and takes part again only if it is restarted", name);
  if (link_state.find(id) == nullptr || (hub_.logs.retired(name) && id != hub_.overlay.self().id))
    return {};
  return fmt::format(
      "{0} is the name of a broker in the core; to make that an edge, run `plait retire {0}` first",
      name);
}

Attachment* Edges::admit(ConnectionId id, const wire::PeerHelloT& hello, Now now) {
  protocol::check_received([&] {
    protocol::check_broker_name(hello.name);
    protocol::check_user_name(hello.name);
  });
  const BrokerId edge = protocol::broker_id(hello.name);
  std::string objection = objection_to(hello);
  if (objection.empty() && !attachments_.contains(edge) && !make_room(now.steady))
    objection = fmt::format("the hub has its limit of {} edges", max_edges);
  if (const Attachment* known = find(edge);
      objection.empty() && known != nullptr && known->session().rights->login().user != hello.name)
    objection = "another edge has a name with the same hash";
  overlay::Connections& connections = hub_.overlay.connections();
  if (!objection.empty()) {
    ++hub_.counters.connections_refused;
    authenticator_.log_refusal(*connections.find(id), objection, now.steady);
    connections.close(id, wire::CloseCause::not_authorized, objection);
    return nullptr;
  }
  std::unique_ptr<Attachment>& attachment = attachments_[edge];
  if (!attachment) {
    attachment = std::make_unique<Attachment>(
        hello.name, shared_.queries.rights_of(hello.name), hub_, shared_,
        [this, edge] { stirred_.insert(edge); }, now);
  }
  by_connection_[id] = edge;
  retired_.erase(edge);
  return attachment.get();
}

bool Edges::make_room(Instant now) {
  if (attachments_.size() < max_edges) return true;
  const auto longest = std::ranges::min_element(
      attachments_, {}, [](const auto& each) { return each.second->away_since(); });
  if (longest->second->away_since() == never) return false;
  remove(longest->first, "the hub has no room for it", now);
  return true;
}

void Edges::retire(const std::string& name, Instant now) {
  shared_.storeless.forget(name);
  const BrokerId edge = protocol::broker_id(name);
  const Attachment* attachment = find(edge);
  if (attachment == nullptr) return;
  if (retired_.size() >= max_edges) retired_.clear();
  retired_[edge] = attachment->incarnation();
  remove(edge, "this edge is retired", now);
}

void Edges::remove(BrokerId edge, const std::string& reason, Instant now) {
  Attachment* attachment = find(edge);
  if (attachment == nullptr) return;
  attachment->dismiss(reason, true, now);
  erase_if(by_connection_, [&](const auto& each) {
    if (each.second == edge)
      hub_.overlay.connections().close(each.first, wire::CloseCause::other, reason);
    return each.second == edge;
  });
  attachments_.erase(edge);
}

bool Edges::handle_datagram(ConnectionId id, ByteView packet, Instant arrived, Instant now) {
  Attachment* attachment = find(id);
  if (attachment != nullptr) attachment->handle_datagram(id, packet, arrived, at(now));
  return attachment != nullptr;
}

bool Edges::poll_output(ConnectionId id, std::size_t ahead, Bytes& out, Instant now) {
  Attachment* attachment = find(id);
  if (attachment == nullptr) return false;
  const std::size_t before = out.size();
  attachment->poll_output(id, ahead, out, now);
  // What has left its queue has made room, and what has not needs a timer.
  if (out.size() > before || attachment->link().queued_bytes() > 0) {
    const Instant paced = attachment->link().forwarder.next_poll(id);
    agenda_.bring_forward(attachment->link().id, out.size() > before ? now : paced);
  }
  return true;
}

void Edges::handle_closed(const overlay::Closed& closed, Instant now) {
  Attachment* attachment = find(closed.connection);
  if (by_connection_.erase(closed.connection) == 0) return;
  const BrokerId edge = attachment->link().id;
  attachment->handle_closed(closed, now);
  stirred_.insert(edge);
  if (attachment->retired()) return retire(std::string(attachment->link().name), now);
  if (attachment->over()) attachments_.erase(edge);
}

void Edges::handle_reload(Instant now) {
  shared_.queries.handle_reload();
  follow_mirror(now);
  for (const auto& [edge, attachment] : attachments_)
    attachment->handle_rights(shared_.queries.rights_of(attachment->link().name), now);
}

void Edges::handle_table_change(std::span<const std::string> moved) {
  const bool policies = std::exchange(policies_, hub_.table.policies()) != hub_.table.policies();
  if (policies) {
    shared_.mirror.handle_change();
    shared_.views.handle_policies();
  }
  for (const auto& [edge, attachment] : attachments_)
    attachment->handle_table_change(moved, policies);
}

void Edges::follow_mirror(Instant now) {
  if (attachments_.empty()) return;
  const std::set<BrokerId> hosts = shared_.queries.refresh();
  if (!hosts.empty()) shared_.mirror.handle_change();
  if (shared_.mirror.refresh()) {
    for (const auto& [edge, attachment] : attachments_) attachment->handle_mirror_change();
  }
  for (const BrokerId host : hosts) {
    if (Attachment* attachment = find(host))
      attachment->handle_rights(shared_.queries.rights_of(attachment->link().name), now);
  }
}

void Edges::add_query_reports(boost::json::object& reports, std::string_view name, Instant now) {
  follow_mirror(now);
  const auto served = [this](BrokerId edge) {
    Attachment* attachment = find(edge);
    const bool linked = attachment != nullptr && attachment->away_since() == never;
    return linked && attachment->serving() ? &attachment->link() : nullptr;
  };
  shared_.queries.add_reports(reports, name, served, now);
}

void Edges::receive(Now now) {
  now_ = now;
  shared_.views.set_time(now.steady);
  if (!was_ready_ && hub_.ready()) {
    was_ready_ = true;
    for (const auto& [edge, attachment] : attachments_) stirred_.insert(edge);
  }
  while (const std::optional<BrokerId> edge = agenda_.pop(now.steady)) stirred_.insert(*edge);
  for (const BrokerId edge : next_in_turn()) {
    if (Attachment* attachment = find(edge)) attachment->receive(now);
  }
}

std::vector<BrokerId> Edges::next_in_turn() const {
  std::vector<BrokerId> edges;
  auto at = stirred_.upper_bound(last_served_);
  while (edges.size() < std::min(edges_per_turn, stirred_.size())) {
    if (at == stirred_.end()) at = stirred_.begin();
    edges.push_back(*at++);
  }
  return edges;
}

void Edges::send(Now now) {
  follow_mirror(now.steady);
  for (const BrokerId edge : next_in_turn()) {
    last_served_ = edge;
    Attachment* attachment = find(edge);
    if (attachment != nullptr) {
      // Acknowledgements go out in the turn that has settled their messages.
      attachment->receive(now);
      attachment->send(now);
    }
    stirred_.erase(edge);
    agenda_.set(edge, attachment != nullptr ? attachment->next_deadline() : never);
  }
  shared_.views.advance();
}

void Edges::handle_shutdown() {
  for (const auto& [edge, attachment] : attachments_) attachment->handle_shutdown();
}

bool Edges::flushed() {
  return std::ranges::all_of(attachments_, [](const auto& each) {
    Attachment& attachment = *each.second;
    return attachment.away_since() != never || !attachment.serving() || attachment.backlog() == 0;
  });
}

}  // namespace plait::broker::edge
