#include "lab/sim/traffic.hpp"

#include <boost/container/small_vector.hpp>

#include "lab/packet_path.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::lab::sim {

Traffic& Traffic::operator+=(const Traffic& other) {
  data_bytes += other.data_bytes;
  control_bytes += other.control_bytes;
  crossings += other.crossings;
  header_bytes += other.header_bytes;
  return *this;
}

Traffic Traffic::operator-(const Traffic& earlier) const {
  return {data_bytes - earlier.data_bytes, control_bytes - earlier.control_bytes,
          crossings - earlier.crossings, header_bytes - earlier.header_bytes};
}

void TrafficMeter::feed(ByteView bytes, Traffic& traffic) {
  // IP and TCP with time stamps for each segment and for every second one's answer, and TLS.
  const std::size_t segments = 1 + (bytes.size() / PacketPath::segment_size);
  traffic.header_bytes += (52 * (segments + ((segments + 1) / 2))) + 22;
  partial_ += bytes;
  ByteView rest = partial_;
  while (rest.size() >= protocol::frame_prefix_size) {
    const std::size_t size = protocol::size_of_frame(rest);
    if (size > rest.size()) break;
    (count_frame(rest.substr(0, size), traffic) ? traffic.data_bytes : traffic.control_bytes) +=
        size;
    rest.remove_prefix(size);
  }
  partial_.erase(0, partial_.size() - rest.size());
}

void TrafficMeter::feed_datagram(ByteView packet, Traffic& traffic) {
  traffic.header_bytes += overlay::datagram_overhead;
  (count_packet(packet, traffic) ? traffic.data_bytes : traffic.control_bytes) += packet.size();
}

bool TrafficMeter::count_packet(ByteView encoded, Traffic& traffic) {
  const overlay::Packet packet = overlay::decode_packet(encoded);
  if (packet.repair) return true;
  Bytes frames;
  symbols_.handle_packet(packet, frames);
  return count_frames(frames, traffic) || (packet.source && frames.empty());
}

bool TrafficMeter::count_frames(ByteView frames, Traffic& traffic) {
  bool any = false;
  for (; !frames.empty(); frames.remove_prefix(protocol::size_of_frame(frames)))
    any = count_frame(frames.substr(0, protocol::size_of_frame(frames)), traffic) || any;
  return any;
}

bool TrafficMeter::count_frame(ByteView frame, Traffic& traffic) {
  const std::size_t header_size = protocol::load<std::uint32_t>(frame);
  if (header_size == 0)
    return count_frames(unpacker_.unpack({}, frame.substr(protocol::frame_prefix_size)), traffic);
  boost::container::small_vector<std::uint64_t, 64> aligned((header_size + 7) / 8,
                                                            boost::container::default_init);
  std::memcpy(aligned.data(), frame.data() + protocol::frame_prefix_size, header_size);
  const wire::Header& header = *wire::GetHeader(aligned.data());
  const ByteView body = frame.substr(protocol::frame_prefix_size + header_size);

  if (header.content_as_Packet() != nullptr) return count_packet(body, traffic);
  if (const auto* packed = header.content_as_Packed())
    return count_frames(unpacker_.unpack({.plain_size = packed->plain_size()}, body), traffic);
  if (const auto* fragment = header.content_as_Fragment()) {
    fragments_[fragment->frame()] += body;
    return !fragment->last() ||
           count_frame(fragments_.extract(fragment->frame()).mapped(), traffic);
  }
  std::uint64_t messages = 0;
  if (const auto* data = header.content_as_Data(); data != nullptr && data->present() != nullptr) {
    for (const wire::Run* run : *data->present()) messages += run->count();
  }
  traffic.crossings += messages;
  return messages > 0;
}

}  // namespace plait::lab::sim
