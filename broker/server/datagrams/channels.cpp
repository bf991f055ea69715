#include "broker/server/datagrams/channels.hpp"

#include "broker/server/clock.hpp"

namespace plait::broker::server {
namespace {

/// No further batch is begun after this much of a turn.
constexpr Duration datagram_read_time = 1ms;

}  // namespace

std::uint16_t Channels::listen(const asio::ip::udp::endpoint& local) {
  await_input(listening, listener_.emplace(UdpSocket::bound_to(io_, local)));
  return listener_->port();
}

void Channels::dial(ConnectionId id, ByteView secret, const asio::ip::udp::endpoint& remote) {
  const auto [entry, added] =
      dialled_.try_emplace(id, UdpSocket::connected_to(io_, remote), ChannelKeys(secret));
  if (added) await_input(id, entry->second.socket);
}

void Channels::accept(ConnectionId id, ByteView secret) {
  if (!listener_) return;
  accepted_.open(id, ChannelKeys(secret), outbox_);
  flush(*listener_);
}

void Channels::send(ConnectionId id, std::span<const Bytes> packets) {
  if (Channel* channel = accepted_.find(id)) {
    send_on(*listener_, *channel, packets);
  } else if (const auto found = dialled_.find(id); found != dialled_.end()) {
    send_on(found->second.socket, found->second.channel, packets);
  }
}

void Channels::close(ConnectionId id) {
  accepted_.close(id);
  dialled_.erase(id);
}

void Channels::read() {
  if (readable_.empty()) return;
  const Instant end = read_clocks().steady + datagram_read_time;
  do {
    const ConnectionId id = readable_.front();
    readable_.pop_front();
    if (id == listening) {
      read_from(id, *listener_, nullptr);
    } else if (const auto found = dialled_.find(id); found != dialled_.end()) {
      read_from(id, found->second.socket, &found->second.channel);
    }
  } while (!readable_.empty() && read_clocks().steady < end);
}

void Channels::await_input(ConnectionId id, UdpSocket& socket) {
  socket.when_readable([this, id] { readable_.push_back(id); });
}

void Channels::read_from(ConnectionId id, UdpSocket& socket, Channel* channel) {
  if (socket.receive(inbox_)) {
    readable_.push_back(id);
  } else {
    await_input(id, socket);
  }
  for (const Incoming& datagram : inbox_.datagrams) {
    const auto [connection, packet] =
        channel != nullptr ? AcceptedChannels::Received{id, channel->receive(datagram, outbox_)}
                           : accepted_.receive(datagram, outbox_);
    if (!packet.empty()) received_(connection, packet, datagram.arrived, inbox_.now);
  }
  flush(socket);
}

void Channels::send_on(UdpSocket& socket, Channel& channel, std::span<const Bytes> packets) {
  for (std::size_t at = 0; at < packets.size(); at += datagram_batch) {
    channel.send(packets.subspan(at, std::min(datagram_batch, packets.size() - at)), outbox_);
    flush(socket);
  }
}

void Channels::flush(UdpSocket& socket) {
  socket.send(outbox_.datagrams());
  outbox_.clear();
}

}  // namespace plait::broker::server
