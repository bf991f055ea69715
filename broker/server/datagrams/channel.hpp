// One end of a link's datagram channel, with no socket or timer: the handshake, the protection of
// packets, and the proof of the dialler's address. A datagram is a flight's envelope or one DTLS
// record, after the channel's id if it is the dialler's.
//
// Until the handshake is done, packets are dropped, and the dialler sends its last flight in their
// place. The listener only ever answers a flight, to where that came from.
#pragma once

#include "broker/server/datagrams/dtls.hpp"
#include "broker/server/datagrams/path_validator.hpp"

namespace plait::broker::server {

class Channel {
 public:
  /// Throws std::runtime_error.
  Channel(const ChannelKeys& keys, bool dials);

  /// A packet has 1 to `max_packet_size` bytes, and a first byte below 0x80. Others are dropped.
  void send(std::span<const Bytes> packets, Outbox& out);
  /// Returns the datagram's packet, which is valid until the next call. It is empty unless the
  /// datagram is authentic, new, and has one.
  ByteView receive(const Incoming& datagram, Outbox& out);

  [[nodiscard]] ChannelId id() const { return keys_.id; }

 private:
  /// The first bytes of the channel's own packets, which a token follows.
  enum class Signal : std::uint8_t { challenge = 0x80, response };

  Bytes& begin_datagram(const UdpPath& path, Outbox& out) const;
  void send_to_dialler(ByteView packet, Outbox& out);
  void send_signal(Signal signal, PathValidator::Token token, const UdpPath& path, Outbox& out);
  void challenge(const Incoming& datagram, Outbox& out);
  void receive_flight(const Incoming& datagram, ByteView envelope, Outbox& out);
  void receive_signal(ByteView packet, Outbox& out);
  /// Gives DTLS the awaited flight, and prepares this end's next.
  void advance_handshake(ByteView records);

  ChannelKeys keys_;
  bool dials_;
  Dtls dtls_;
  std::uint8_t awaited_flight_;
  /// This end's last flight, for as long as the other may lack it.
  Bytes envelope_;
  /// Only a listener uses it.
  PathValidator paths_;
};

}  // namespace plait::broker::server
