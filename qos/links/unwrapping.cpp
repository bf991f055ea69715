#include "qos/links/unwrapping.hpp"

namespace plait::qos {
namespace {

void take_each(ByteView frames, wire::Content wrapper, const TakeInner& take) {
  protocol::FrameReader reader;
  reader.feed(frames);
  while (std::optional<protocol::Frame> frame = reader.next()) {
    if (frame->content.type == wire::Content::Packet ||
        frame->content.type == wire::Content::Packed)
      throw protocol::WireError("packed frames may not be packed again");
    if (!take(*frame, wrapper)) return;
  }
}

}  // namespace

bool unwrap(overlay::Link& link, Forwarder& forwarder, const protocol::Frame& frame,
            const TakeInner& take, Instant now) {
  if (frame.content.type == wire::Content::Packet) {
    link.packet_frames_received += frame.encoded.size();
    unwrap_packet(link, overlay::Carrier::stream, frame.body, take, now, now);
  } else if (const wire::PackedT* packed = frame.content.AsPacked()) {
    take_each(link.unpacker.unpack(*packed, frame.body), wire::Content::Packed, take);
  } else if (frame.content.type != wire::Content::Fragment) {
    return false;
  } else if (const std::optional<Bytes> encoded = forwarder.reassemble(link, frame)) {
    protocol::Frame whole = protocol::decode_frame(*encoded);
    take(whole, wire::Content::Fragment);
  }
  return true;
}

void unwrap_packet(overlay::Link& link, overlay::Carrier carrier, ByteView packet,
                   const TakeInner& take, Instant arrived, Instant now) {
  take_each(link.transport.handle_packet(carrier, packet, arrived, now), wire::Content::Packet,
            take);
}

}  // namespace plait::qos
