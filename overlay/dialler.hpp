// Dials each listed peer for as long as there is no link to it, with a jittered back-off.
#pragma once

#include <vector>

#include "overlay/links.hpp"
#include "overlay/options.hpp"
#include "protocol/base/back_off.hpp"
#include "protocol/base/random.hpp"

namespace plait::overlay {

class Dialler {
 public:
  struct Peer {
    PeerOptions options;
    BrokerId id;
    /// The dial, handshake or link in progress that this end began.
    ConnectionId connection{};
    /// When to dial, or to give up a dial that has not connected.
    Instant due;
    Duration back_off{};
    /// The token of the last link lost, which the other end may still believe in.
    std::uint64_t lost_token = 0;
    bool tried = false;
    /// Logged once, not at every attempt.
    std::string last_failure;
  };

  Dialler(const Options& options, Connections& connections, Links& links, Effects& effects,
          protocol::Random& random, Instant now);

  /// Hangs up on those no longer listed. A changed address or bandwidth is for the next link.
  void set_peers(const std::vector<PeerOptions>& listed, Instant now);

  /// No dial begins before then.
  void postpone(Instant until) {
    for (Peer& peer : peers_) peer.due = std::max(peer.due, until);
  }

  /// Returns the peer that this connection was dialled for, if it was.
  const Peer* handle_connected(ConnectionId connection);
  void handle_closed(const Closed& closed, Instant now);
  void handle_link_lost(const Link& link, Instant now);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

  [[nodiscard]] const std::vector<Peer>& peers() const { return peers_; }
  [[nodiscard]] const Peer* find(BrokerId id) const;

 private:
  void back_off(Peer& peer, Instant now);

  Duration connect_timeout_;
  protocol::BackOff back_off_;
  Connections& connections_;
  Links& links_;
  Effects& effects_;
  protocol::Random& random_;
  std::vector<Peer> peers_;
};

}  // namespace plait::overlay
