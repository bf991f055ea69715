// One message, and its record: the bytes that the publisher writes and the subscriber reads, which
// no broker re-encodes.
#pragma once

#include <cstdint>

#include "protocol/bytes.hpp"
#include "protocol/errors.hpp"

namespace plait::protocol {

struct MessageView {
  std::string_view topic;
  /// As append_attribute writes them.
  ByteView attributes;
  ByteView payload;
};

/// A record is this, the attributes' size as 32 bits if it has any, then topic, attributes,
/// payload.
struct RecordHead {
  static constexpr std::uint16_t has_attributes = 1;

  std::uint32_t payload_size;
  std::uint16_t topic_size;
  std::uint16_t flags;
};

/// Throws InputError if the payload is over its limit. The caller has checked the topic.
void append_record(Bytes& records, const MessageView& message);

/// Takes one record off the front. Throws WireError if it is cut short, and checks nothing else.
inline MessageView take_record(ByteView& records) {
  const auto take = [&](std::size_t size) {
    if (size > records.size()) [[unlikely]]
      throw WireError("a message is cut short");
    const ByteView taken = records.substr(0, size);
    records.remove_prefix(size);
    return taken;
  };
  const auto head = load<RecordHead>(take(sizeof(RecordHead)));
  const std::uint32_t attributes_size =
      (head.flags & RecordHead::has_attributes) != 0 ? load<std::uint32_t>(take(4)) : 0;
  return {take(head.topic_size), take(attributes_size), take(head.payload_size)};
}

}  // namespace plait::protocol
