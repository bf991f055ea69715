#include "overlay/links.hpp"

namespace plait::overlay {

Link& Links::add(Link link) {
  const BrokerId peer = link.peer;
  Link& added = by_peer_.emplace(peer, std::move(link)).first->second;
  by_connection_[added.connection] = &added;
  return added;
}

void Links::remove(const Link& link) {
  by_connection_.erase(link.connection);
  by_peer_.erase(BrokerId{link.peer});
}

Link* Links::find(BrokerId peer) {
  const auto found = by_peer_.find(peer);
  return found == by_peer_.end() ? nullptr : &found->second;
}

Link* Links::find(ConnectionId connection) {
  const auto found = by_connection_.find(connection);
  return found == by_connection_.end() ? nullptr : found->second;
}

void Links::flood(ByteView frame, const Link* except) {
  for (const auto& [peer, link] : by_peer_) {
    if (&link != except) connections_.send_encoded(link.connection, frame);
  }
}

void Links::pass_on(wire::RoutedT& routed) {
  if (routed.hop == protocol::max_path_hops || routed.hop + 1U >= routed.path.size()) return;
  if (const Link* link = find(routed.path[++routed.hop]))
    connections_.send(link->connection, routed);
}

}  // namespace plait::overlay
