// A broker's datagram channels and their sockets: the listener's, which all accepted links share,
// and one for each link that was dialled. As with connections, the event loop's callbacks merely
// note which sockets are ready, and `read` serves those in round robin for one slice of the turn.
#pragma once

#include "broker/server/datagrams/accepted_channels.hpp"
#include "broker/server/datagrams/udp_socket.hpp"

namespace plait::broker::server {

/// It has to last as long as the event loop runs.
class Channels {
 public:
  /// It must not call back into this class.
  using Received = std::function<void(ConnectionId, ByteView packet, Instant arrived, Now now)>;

  Channels(asio::io_context& io, Received received) : io_(io), received_(std::move(received)) {}

  /// Returns the port. Throws boost::system::system_error, and can then be called again.
  std::uint16_t listen(const asio::ip::udp::endpoint& local);

  /// Each opens one end of a connection's channel, or throws std::runtime_error. Both ends give the
  /// same secret, which no other channel has. Without a listener, `accept` does nothing.
  void dial(ConnectionId id, ByteView secret, const asio::ip::udp::endpoint& remote);
  void accept(ConnectionId id, ByteView secret);
  /// These do nothing for a connection that has no channel.
  void send(ConnectionId id, std::span<const Bytes> packets);
  void close(ConnectionId id);

  void read();
  /// While this holds, the loop must not sleep.
  [[nodiscard]] bool has_unread() const { return !readable_.empty(); }

 private:
  /// Stands for the listener's socket where sockets are named by their connections.
  static constexpr ConnectionId listening = ConnectionId::none;

  struct Dialled {
    Dialled(UdpSocket own, const ChannelKeys& keys) : socket(std::move(own)), channel(keys, true) {}

    UdpSocket socket;
    Channel channel;
  };

  void await_input(ConnectionId id, UdpSocket& socket);
  /// Reads one batch. `channel` is null for the listener's socket.
  void read_from(ConnectionId id, UdpSocket& socket, Channel* channel);
  void send_on(UdpSocket& socket, Channel& channel, std::span<const Bytes> packets);
  void flush(UdpSocket& socket);

  asio::io_context& io_;
  Received received_;
  std::optional<UdpSocket> listener_;
  AcceptedChannels accepted_;
  std::unordered_map<ConnectionId, Dialled> dialled_;
  /// Each socket is either here or waits for input.
  std::deque<ConnectionId> readable_;
  Inbox inbox_;
  Outbox outbox_;
};

}  // namespace plait::broker::server
