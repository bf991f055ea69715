// Two transports with unrelated clocks, and a link between them.
#pragma once

#include <functional>

#include "overlay/transport/transport.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::overlay {

/// A frame whose header changes a little with `number`.
inline Bytes numbered_frame(std::uint64_t number, std::size_t size = 10) {
  return protocol::encode_frame(
      wire::PageT{
          .path = {BrokerId{1}, BrokerId{2}}, .request_id = number + 1, .first = (3 * number) + 1},
      Bytes(size, static_cast<char>(number)));
}

class Linked {
 public:
  Instant now{1h};
  Transport near{now - 1s, {}, now};
  Transport far{now - 20min, {}, now};
  Duration delay = 10ms;
  /// Says whether a packet is lost.
  std::function<bool(Carrier, const Packet&)> loses = [](Carrier, const Packet&) { return false; };
  /// What `far` has received.
  Bytes frames;

  void run_for(Duration time) {
    for (const Instant end = now + time; now < end; now += 1ms) {
      while (!flying_.empty() && flying_.begin()->first <= now) {
        const auto [arrival, each] = *flying_.begin();
        flying_.erase(flying_.begin());
        frames += each.to->handle_packet(each.carrier, each.packet, arrival, now);
      }
      turn(near, far);
      turn(far, near);
    }
  }

 private:
  struct Flying {
    Transport* to;
    Carrier carrier;
    Bytes packet;
  };

  void turn(Transport& from, Transport& to) {
    const auto launch = [&](Carrier carrier, ByteView packet) {
      if (!loses(carrier, decode_packet(packet)))
        flying_.insert({now + delay, {&to, carrier, Bytes(packet)}});
    };
    from.advance(now);
    const Transport::Output output = from.transmit(now);
    for (const Bytes& packet : output.datagrams) launch(Carrier::datagram, packet);
    protocol::FrameReader reader;
    reader.feed(output.stream);
    while (const auto frame = reader.next()) launch(Carrier::stream, frame->body);
  }

  std::multimap<Instant, Flying> flying_;
};

}  // namespace plait::overlay
