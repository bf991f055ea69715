#include "broker/server/datagrams/channel.hpp"

#include "broker/server/datagrams/flight.hpp"

namespace plait::broker::server {
namespace {

constexpr std::size_t signal_size = 1 + sizeof(PathValidator::Token);

bool is_signal(ByteView packet) {
  return protocol::load<std::uint8_t>(packet) >= 0x80;
}

}  // namespace

Channel::Channel(const ChannelKeys& keys, bool dials)
    : keys_(keys),
      dials_(dials),
      dtls_(keys.records, dials),
      awaited_flight_(dials ? Flight::first - 1 : Flight::first) {
  if (dials_) advance_handshake({});
}

void Channel::send(std::span<const Bytes> packets, Outbox& out) {
  if (!dtls_.established()) {
    if (dials_ && !packets.empty()) begin_datagram({}, out) += envelope_;
    return;
  }
  for (const Bytes& packet : packets) {
    if (packet.empty() || packet.size() > protocol::max_packet_size || is_signal(packet)) continue;
    if (dials_) {
      dtls_.seal(packet, begin_datagram({}, out));
    } else {
      send_to_dialler(packet, out);
    }
  }
}

Bytes& Channel::begin_datagram(const UdpPath& path, Outbox& out) const {
  Bytes& datagram = out.add(path);
  if (dials_) protocol::store(datagram, keys_.id);
  return datagram;
}

/// While it is in doubt where the dialler is, both paths get the record. It is opened only once.
void Channel::send_to_dialler(ByteView packet, Outbox& out) {
  const std::optional<UdpPath>& proven = paths_.proven();
  if (proven) dtls_.seal(packet, out.add(*proven));
  const UdpPath* candidate = paths_.newest_candidate();
  if (candidate == nullptr || !paths_.spend(*candidate, Dtls::overhead + packet.size())) return;
  if (proven) {
    const Bytes record = out.datagrams().back().bytes;
    out.add(*candidate) = record;
  } else {
    dtls_.seal(packet, out.add(*candidate));
  }
}

void Channel::send_signal(Signal signal, PathValidator::Token token, const UdpPath& path,
                          Outbox& out) {
  Bytes packet;
  protocol::store(packet, signal);
  protocol::store(packet, token);
  dtls_.seal(packet, begin_datagram(path, out));
}

void Channel::challenge(const Incoming& datagram, Outbox& out) {
  if (const auto token =
          paths_.poll_challenge(datagram.path, Dtls::overhead + signal_size, datagram.arrived))
    send_signal(Signal::challenge, *token, datagram.path, out);
}

ByteView Channel::receive(const Incoming& datagram, Outbox& out) {
  const std::size_t start = dials_ ? 0 : sizeof(ChannelId);
  if (datagram.bytes.size() <= start) return {};
  const ByteView body = datagram.bytes.substr(start);
  if (protocol::load<std::uint8_t>(body) <= Flight::last) {
    receive_flight(datagram, body, out);
    return {};
  }
  const std::optional<Dtls::Opened> opened = dtls_.open(body);
  if (!opened) return {};
  envelope_.clear();
  if (!dials_) paths_.handle_datagram(datagram, opened->sequence);
  const bool signal = is_signal(opened->packet);
  if (signal) receive_signal(opened->packet, out);
  if (!dials_) challenge(datagram, out);
  return signal ? ByteView() : opened->packet;
}

void Channel::receive_flight(const Incoming& datagram, ByteView envelope, Outbox& out) {
  const auto number = protocol::load<std::uint8_t>(envelope);
  const bool repeated = !dials_ && !envelope_.empty() && number + 2 == awaited_flight_;
  if (number != awaited_flight_ && !repeated) return;
  const std::optional<Flight> flight = unwrap_flight(keys_.flights, envelope);
  if (!flight) return;
  if (!repeated) advance_handshake(flight->records);
  if (dials_) {
    if (!dtls_.established()) begin_datagram({}, out) += envelope_;
    return;
  }
  paths_.handle_datagram(datagram, 0);
  if (paths_.spend(datagram.path, envelope_.size())) out.add(datagram.path) = envelope_;
  if (dtls_.established()) challenge(datagram, out);
}

void Channel::receive_signal(ByteView packet, Outbox& out) {
  if (packet.size() < signal_size) return;
  const auto signal = protocol::load<Signal>(packet);
  const auto token = protocol::load<PathValidator::Token>(packet.substr(1));
  if (signal == Signal::challenge && dials_) send_signal(Signal::response, token, {}, out);
  if (signal == Signal::response) paths_.handle_response(token);
}

void Channel::advance_handshake(ByteView records) {
  const auto number = static_cast<std::uint8_t>(awaited_flight_ + 1);
  envelope_ = wrap_flight(keys_.flights, {number, dtls_.shake_hands(records)});
  awaited_flight_ = static_cast<std::uint8_t>(number + 1);
}

}  // namespace plait::broker::server
