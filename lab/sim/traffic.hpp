// What crossed a link, counted from the bytes on it and not from what the brokers say.
#pragma once

#include <cstdint>
#include <map>

#include "overlay/transport/stream_packing.hpp"
#include "overlay/transport/symbol_receiver.hpp"

namespace plait::lab::sim {

struct Traffic {
  /// Frames and packets that carry messages, or repair them.
  std::uint64_t data_bytes = 0;
  /// Every other frame and packet.
  std::uint64_t control_bytes = 0;
  /// Messages, each time that one is sent, not counting a hop's own repair.
  std::uint64_t crossings = 0;
  /// What the network and encryption would add to the bytes, TCP's acknowledgements included.
  std::uint64_t header_bytes = 0;

  [[nodiscard]] std::uint64_t bytes() const { return data_bytes + control_bytes; }

  [[nodiscard]] std::uint64_t wire_bytes() const { return bytes() + header_bytes; }

  Traffic& operator+=(const Traffic& other);
  Traffic operator-(const Traffic& earlier) const;
};

/// Follows one direction of one connection. It skips verification to stay cheap, so it is only for
/// what a Node wrote.
class TrafficMeter {
 public:
  /// Counts each frame once the whole of it has been fed.
  void feed(ByteView bytes, Traffic& traffic);
  void feed_datagram(ByteView packet, Traffic& traffic);

 private:
  /// Each counts the messages, and returns whether the bytes were spent on any.
  bool count_frame(ByteView frame, Traffic& traffic);
  bool count_frames(ByteView frames, Traffic& traffic);
  bool count_packet(ByteView encoded, Traffic& traffic);

  Bytes partial_;
  std::map<std::uint32_t, Bytes> fragments_;
  overlay::StreamUnpacker unpacker_;
  overlay::SymbolReceiver symbols_;
};

}  // namespace plait::lab::sim
