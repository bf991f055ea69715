#include "overlay/dialler.hpp"

namespace plait::overlay {
namespace {

constexpr protocol::BackOff dial_back_off{25ms, 1s};
/// An edge may pay for each try, and has thousands of others beside it.
constexpr protocol::BackOff edge_back_off{25ms, 20s};

}  // namespace

Dialler::Dialler(const Options& options, Connections& connections, Links& links, Effects& effects,
                 protocol::Random& random, Instant now)
    // A fresh dial beats waiting for the kernel's ever rarer retries of the old one.
    : connect_timeout_(std::min(options.handshake_timeout, options.down_after)),
      back_off_(options.edge ? edge_back_off : dial_back_off),
      connections_(connections),
      links_(links),
      effects_(effects),
      random_(random) {
  set_peers(options.peers, now);
}

void Dialler::set_peers(const std::vector<PeerOptions>& listed, Instant now) {
  std::erase_if(peers_, [&](const Peer& peer) {
    if (std::ranges::count(listed, peer.options.name, &PeerOptions::name) > 0) return false;
    connections_.close(peer.connection, wire::CloseCause::other, "the peer is no longer listed");
    return true;
  });
  for (const PeerOptions& options : listed) {
    const BrokerId id = protocol::broker_id(options.name);
    if (const auto known = std::ranges::find(peers_, id, &Peer::id); known != peers_.end()) {
      known->options = options;
    } else {
      peers_.push_back({.options = options, .id = id, .due = now});
    }
  }
}

const Dialler::Peer* Dialler::handle_connected(ConnectionId connection) {
  const auto peer = std::ranges::find(peers_, connection, &Peer::connection);
  if (peer == peers_.end()) return nullptr;
  peer->due = never;
  return &*peer;
}

void Dialler::handle_closed(const Closed& closed, Instant now) {
  const auto peer = std::ranges::find(peers_, closed.connection, &Peer::connection);
  if (peer == peers_.end()) return;
  peer->connection = ConnectionId::none;
  peer->tried = true;
  back_off(*peer, now);
  if (links_.find(peer->id) == nullptr &&
      std::exchange(peer->last_failure, closed.reason) != closed.reason) {
    effects_.log(Severity::warning, "cannot link to {} at {}: {}; still trying", peer->options.name,
                 peer->options.address.to_string(), closed.reason);
  }
}

void Dialler::handle_link_lost(const Link& link, Instant now) {
  const auto peer = std::ranges::find(peers_, protocol::broker_id(link.name), &Peer::id);
  if (peer == peers_.end()) return;
  peer->lost_token = link.token;
  peer->last_failure.clear();
  // A link that dies before it has been measured is a failed attempt, not a fresh start.
  if (link.prober().round_trip().mature()) peer->back_off = 0s;
  if (peer->connection == link.connection) peer->connection = ConnectionId::none;
  if (peer->connection == ConnectionId::none) back_off(*peer, now);
}

void Dialler::back_off(Peer& peer, Instant now) {
  peer.back_off = back_off_.after(peer.back_off);
  peer.due = now + random_.between(peer.back_off / 2, peer.back_off);
}

void Dialler::advance(Instant now) {
  for (Peer& peer : peers_) {
    if (now < peer.due) continue;
    peer.due = never;
    if (peer.connection != ConnectionId::none) {
      connections_.close(peer.connection, wire::CloseCause::timeout, "no answer");
    } else if (links_.find(peer.id) == nullptr) {
      peer.connection = connections_.open(peer.options.address.to_string(), now);
      connections_.find(peer.connection)->role = Role::peer;
      peer.due = now + connect_timeout_;
      effects_.push(Dial{peer.connection, peer.options.address, peer.options.name});
    }
  }
}

Instant Dialler::next_deadline() const {
  Instant deadline = never;
  for (const Peer& peer : peers_) deadline = std::min(deadline, peer.due);
  return deadline;
}

const Dialler::Peer* Dialler::find(BrokerId id) const {
  const auto peer = std::ranges::find(peers_, id, &Peer::id);
  return peer == peers_.end() ? nullptr : &*peer;
}

}  // namespace plait::overlay
