#include "packet_target.hpp"

#include "overlay/transport/transport.hpp"
#include "overlay/transport/varint.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::testing {
namespace {

using overlay::Carrier;

/// A transport that sends a frame whenever it can.
class TalkingEnd {
 public:
  Bytes hear(ByteView packet) {
    return transport_.handle_packet(Carrier::datagram, packet, now_, now_);
  }

  std::vector<Bytes> turn() {
    now_ += 1ms;
    transport_.advance(now_);
    if (transport_.takes_urgent_at() <= now_) {
      const wire::PageT header{.request_id = ++sent_};
      transport_.send_urgent(protocol::encode_frame(header, Bytes(sent_ % 8 == 0 ? 1300 : 5, 'x')),
                             1, {5ms, wire::Duty::first}, now_ + 20ms, now_);
      transport_.send_note(protocol::encode_frame(header), 2, now_ + 2ms);
    }
    std::vector<Bytes> packets = transport_.transmit(now_).datagrams;
    for (const Bytes& packet : packets) {
      if (packet.size() > protocol::max_packet_size)
        throw std::logic_error("it sent too large a packet");
    }
    if (transport_.next_deadline() < now_) throw std::logic_error("its deadline does not advance");
    return packets;
  }

 private:
  Instant now_{1h};
  overlay::Transport transport_{now_ - 1s, {}, now_};
  std::uint64_t sent_ = 0;
};

}  // namespace

bool run_packets(ByteView input) {
  TalkingEnd end;
  try {
    for (overlay::ByteReader reader(input); !reader.empty();) {
      end.turn();
      end.hear(reader.take(reader.fixed<std::uint16_t>()));
    }
  } catch (const protocol::WireError&) {
    return false;
  }
  return true;
}

std::vector<Bytes> packet_seeds() {
  TalkingEnd near;
  TalkingEnd far;
  Bytes heard;
  for (int turn = 0, count = 0; turn < 40; ++turn) {
    for (const Bytes& packet : near.turn()) far.hear(packet);
    for (const Bytes& packet : far.turn()) {
      // Some are lost, so that repair symbols have work to do.
      if (++count % 7 == 0) continue;
      near.hear(packet);
      protocol::store(heard, static_cast<std::uint16_t>(packet.size()));
      heard += packet;
    }
  }
  return {heard};
}

}  // namespace plait::testing
