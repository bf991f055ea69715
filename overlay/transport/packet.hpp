// The packets of a link, which travel as datagrams or inside its stream. docs/wire-format.md has
// their layout. A packet is a list of chunks, and a reader skips those that it does not know.
#pragma once

#include <optional>

#include <boost/container/small_vector.hpp>

#include "overlay/peer_clock.hpp"
#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"

namespace plait::overlay {

/// Each carrier numbers its own packets, and a packet is acknowledged on the carrier that it took.
enum class Carrier : std::uint8_t { stream, datagram };

/// IPv4, UDP, the channel id and DTLS.
inline constexpr std::size_t datagram_overhead =
    28 + protocol::max_datagram_size - protocol::max_packet_size;
/// The most that a source symbol holds, so that a repair symbol for it still fits a packet.
inline constexpr std::size_t max_symbol_size = protocol::max_packet_size - 10;

struct Acknowledgement {
  static constexpr std::size_t max_runs = 63;

  std::uint16_t largest = 0;
  /// When that packet arrived, and how long ago that was.
  Stamp arrived{};
  Duration held{};
  /// The sender's loop has stood still, so it may answer late through no fault of the link.
  bool stalled = false;
  /// From `largest` down: so many packets arrived, so many did not, and so on in turn.
  boost::container::small_vector<std::uint32_t, 7> runs;
};

/// A piece of the link's urgent frames, which is sent until it has arrived.
struct SourceSymbol {
  std::uint16_t id = 0;
  ByteView bytes;
};

/// A combination of `count` source symbols, by one row of the code (linear_code.hpp).
struct RepairSymbol {
  std::uint16_t first = 0;
  std::uint8_t count = 0;
  std::uint8_t row = 0;
  ByteView bytes;
};

/// The sender's wall clock at a moment, in Unix nanoseconds.
struct WallReading {
  Stamp stamp{};
  std::int64_t wall_ns = 0;
};

struct Packet {
  static constexpr Duration longest_wait = 1984ms;

  std::uint16_t number = 0;
  /// It is to be acknowledged within this time, which is rounded down on the wire.
  std::optional<Duration> answer_within{};
  std::optional<Acknowledgement> ack{};
  std::optional<WallReading> wall{};
  /// Frames with compressed headers, which are sent only once.
  ByteView notes{};
  std::optional<SourceSymbol> source{};
  std::optional<RepairSymbol> repair{};
  /// It is filled up to the largest size, to learn whether the path carries that.
  bool padded = false;
};

Bytes encode_packet(const Packet& packet);
/// Throws WireError. The result borrows from `encoded`.
Packet decode_packet(ByteView encoded);

}  // namespace plait::overlay
