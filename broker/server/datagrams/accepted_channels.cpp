#include "broker/server/datagrams/accepted_channels.hpp"

#include "broker/server/datagrams/flight.hpp"

namespace plait::broker::server {
namespace {

constexpr std::size_t max_early_flights = 64;

}  // namespace

void AcceptedChannels::open(ConnectionId connection, const ChannelKeys& keys, Outbox& out) {
  if (connections_.contains(keys.id)) throw std::runtime_error("another link has its channel's id");
  Channel& channel = channels_.try_emplace(connection, keys, false).first->second;
  connections_.emplace(channel.id(), connection);
  for (const auto& [path, bytes] : early_) {
    if (protocol::load<ChannelId>(bytes) == keys.id) channel.receive({path, bytes}, out);
  }
}

void AcceptedChannels::close(ConnectionId connection) {
  if (const auto closed = channels_.extract(connection)) connections_.erase(closed.mapped().id());
}

Channel* AcceptedChannels::find(ConnectionId connection) {
  const auto found = channels_.find(connection);
  return found == channels_.end() ? nullptr : &found->second;
}

AcceptedChannels::Received AcceptedChannels::receive(const Incoming& datagram, Outbox& out) {
  const ByteView bytes = datagram.bytes;
  if (bytes.size() <= sizeof(ChannelId)) return {};
  if (const auto found = connections_.find(protocol::load<ChannelId>(bytes));
      found != connections_.end())
    return {found->second, channels_.at(found->second).receive(datagram, out)};
  if (bytes[sizeof(ChannelId)] == Flight::first) {
    if (early_.size() == max_early_flights) early_.pop_front();
    early_.emplace_back(datagram.path, bytes);
  }
  return {};
}

}  // namespace plait::broker::server
