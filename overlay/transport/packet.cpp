#include "overlay/transport/packet.hpp"

#include <cmath>

#include "overlay/transport/varint.hpp"

namespace plait::overlay {
namespace {

using protocol::store;

enum class Chunk : std::uint8_t { padding, ack, wall, notes, source, repair };

/// A wait is sent as the square root of its length in these, plus one.
constexpr Duration wait_unit = 125us;
constexpr std::uint64_t longest_run = 1U << 30;

/// A chunk that goes on to the end of its packet needs no size.
void begin_last(Bytes& out, Chunk chunk) {
  out += static_cast<char>((static_cast<unsigned>(chunk) << 1) | 1);
}

void append_chunk(Bytes& out, Chunk chunk, ByteView content) {
  out += static_cast<char>(static_cast<unsigned>(chunk) << 1);
  append_varint(out, content.size());
  out += content;
}

Stamp read_stamp(ByteReader& reader) {
  return Stamp(std::min<std::uint64_t>(reader.varint(), std::chrono::years(50) / 1us));
}

Bytes encode_ack(const Acknowledgement& ack) {
  Bytes out;
  store(out, ack.largest);
  append_varint(out, ack.arrived.count());
  append_varint(out, protocol::to_micros(ack.held));
  out += static_cast<char>((ack.runs.size() << 1) | (ack.stalled ? 1 : 0));
  for (const std::uint32_t run : ack.runs) append_varint(out, run);
  return out;
}

Acknowledgement decode_ack(ByteReader& reader) {
  Acknowledgement ack{.largest = reader.fixed<std::uint16_t>(),
                      .arrived = read_stamp(reader),
                      .held = std::min<Stamp>(read_stamp(reader), 1h)};
  const auto shape = reader.fixed<std::uint8_t>();
  ack.stalled = (shape & 1) != 0;
  for (int runs = shape >> 1; runs > 0; --runs)
    ack.runs.push_back(static_cast<std::uint32_t>(std::min(reader.varint(), longest_run)));
  return ack;
}

void decode_chunk(Chunk chunk, ByteReader content, Packet& packet) {
  switch (chunk) {
    case Chunk::padding:
      packet.padded = true;
      break;
    case Chunk::ack:
      packet.ack = decode_ack(content);
      break;
    case Chunk::wall:
      packet.wall = {read_stamp(content), content.fixed<std::int64_t>()};
      break;
    case Chunk::notes:
      packet.notes = content.rest();
      break;
    case Chunk::source:
      packet.source = {content.fixed<std::uint16_t>(), content.rest()};
      break;
    case Chunk::repair:
      packet.repair = {content.fixed<std::uint16_t>(), content.fixed<std::uint8_t>(),
                       content.fixed<std::uint8_t>(), content.rest()};
      break;
  }
}

}  // namespace

Bytes encode_packet(const Packet& packet) {
  Bytes out;
  out.reserve(64 + packet.notes.size() + (packet.source ? packet.source->bytes.size() : 0));
  int wait = 0;
  if (packet.answer_within) {
    const Duration within = std::min(*packet.answer_within, Packet::longest_wait);
    wait = 1 + static_cast<int>(std::sqrt(within / wait_unit));
  }
  out += static_cast<char>(wait);
  store(out, packet.number);
  if (packet.ack) append_chunk(out, Chunk::ack, encode_ack(*packet.ack));
  if (packet.wall) {
    Bytes reading;
    append_varint(reading, packet.wall->stamp.count());
    store(reading, packet.wall->wall_ns);
    append_chunk(out, Chunk::wall, reading);
  }
  if (!packet.notes.empty()) append_chunk(out, Chunk::notes, packet.notes);
  if (packet.source) {
    begin_last(out, Chunk::source);
    store(out, packet.source->id);
    out += packet.source->bytes;
  } else if (packet.repair) {
    begin_last(out, Chunk::repair);
    store(out, packet.repair->first);
    store(out, packet.repair->count);
    store(out, packet.repair->row);
    out += packet.repair->bytes;
  } else if (packet.padded && out.size() < protocol::max_packet_size) {
    begin_last(out, Chunk::padding);
    out.resize(protocol::max_packet_size);
  }
  return out;
}

Packet decode_packet(ByteView encoded) {
  if (encoded.size() > protocol::max_packet_size)
    throw protocol::WireError("a packet is over its largest size");
  ByteReader reader(encoded);
  const int wait = reader.fixed<std::uint8_t>() & 0x7F;
  Packet packet{.number = reader.fixed<std::uint16_t>()};
  if (wait > 0) packet.answer_within = (wait - 1) * (wait - 1) * wait_unit;
  while (!reader.empty()) {
    const auto tag = reader.fixed<std::uint8_t>();
    const ByteView content = (tag & 1) != 0 ? reader.rest() : reader.take(reader.varint());
    if (tag >> 1 <= static_cast<int>(Chunk::repair))
      decode_chunk(static_cast<Chunk>(tag >> 1), ByteReader(content), packet);
  }
  return packet;
}

}  // namespace plait::overlay
