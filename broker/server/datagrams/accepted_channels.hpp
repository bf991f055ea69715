// The channels that share a listener's socket. A datagram finds its own by the id that leads it,
// like a connection id of QUIC or of RFC 9146, and never by its address.
#pragma once

#include <deque>
#include <unordered_map>

#include "broker/server/datagrams/channel.hpp"
#include "protocol/base/ids.hpp"

namespace plait::broker::server {

class AcceptedChannels {
 public:
  struct Received {
    ConnectionId connection = ConnectionId::none;
    /// As Channel::receive gives it.
    ByteView packet;
  };

  /// Answers a first flight that came early. Throws std::runtime_error if the id is in use.
  void open(ConnectionId connection, const ChannelKeys& keys, Outbox& out);
  void close(ConnectionId connection);
  /// Null if the connection has none.
  [[nodiscard]] Channel* find(ConnectionId connection);

  /// Takes anything.
  Received receive(const Incoming& datagram, Outbox& out);

 private:
  std::unordered_map<ConnectionId, Channel> channels_;
  std::unordered_map<ChannelId, ConnectionId> connections_;
  /// The last few first flights of unknown channels: a dialler's may overtake the end of its link's
  /// handshake on TCP. One that is displaced costs only the wait until it is repeated.
  std::deque<std::pair<UdpPath, Bytes>> early_;
};

}  // namespace plait::broker::server
