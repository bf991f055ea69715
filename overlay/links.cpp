#include "overlay/links.hpp"

#include "protocol/base/errors.hpp"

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

void Links::rename(Link& link, BrokerId peer) {
  auto node = by_peer_.extract(link.peer);
  node.key() = link.peer = peer;
  by_peer_.insert(std::move(node));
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

void Links::flood_record(const wire::LinkStateT& record, ByteView frame, const Link& from) {
  for (const auto& [peer, link] : by_peer_) {
    const auto direct = std::ranges::lower_bound(record.links, peer, {}, &wire::AdjacencyT::peer);
    const bool has_it = record.routine && direct != record.links.end() && direct->peer == peer &&
                        direct->health == wire::LinkHealth::up && !direct->held_down;
    if (&link != &from && !has_it) connections_.send_encoded(link.connection, frame);
  }
}

bool Links::ends_here(const std::vector<BrokerId>& path) const {
  if (path.size() > protocol::max_path_hops + 1 || std::ranges::find(path, self_) == path.end())
    throw protocol::WireError("a frame is not on its path");
  return path.back() == self_;
}

Link* Links::next_on(const std::vector<BrokerId>& path) {
  // From this broker's last place there, so that no path can make a frame go round for ever.
  const auto here = std::find(path.rbegin(), path.rend(), self_);
  const bool goes_on =
      here != path.rend() && here != path.rbegin() && path.size() <= protocol::max_path_hops + 1;
  return goes_on ? find(*std::prev(here)) : nullptr;
}

void Links::pass_on(const wire::RoutedT& routed, ByteView frame, Instant now) {
  Link* link = next_on(routed.path);
  if (link == nullptr) return;
  if (routed.series != 0 && routed.wait_us > 0 && frame.size() <= Transport::max_note_size) {
    const Duration wait =
        std::min<Duration>(protocol::from_micros(routed.wait_us), link->terms.metered ? 5s : 1s);
    link->transport.send_note(frame, routed.series, now + wait);
  } else if (Bytes* out = connections_.output_of(link->connection)) {
    if (routed.series == 0 || !link->packer.wants(frame.size(), routed.series)) {
      *out += frame;
    } else {
      link->packer.add(*out, frame, routed.series, now);
      link->packer.flush(*out);
    }
  }
}

}  // namespace plait::overlay
