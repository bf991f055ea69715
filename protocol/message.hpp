// One message, and its record: the bytes that the publisher writes and the subscriber reads, which
// no broker re-encodes.
#pragma once

#include <cstdint>

#include "protocol/bytes.hpp"
#include "protocol/errors.hpp"

namespace plait::protocol {

/// MQTT's promise for the hop to a subscriber, which is never stronger than the publisher's was.
enum class Qos : std::uint8_t { at_most_once, at_least_once, exactly_once };

struct MessageView {
  std::string_view topic;
  /// As append_attribute writes them.
  ByteView attributes;
  ByteView payload;
  /// As encode_properties writes them.
  ByteView properties{};
  Qos qos = Qos::exactly_once;
  /// It becomes its topic's retained message or, with no payload, deletes that.
  bool retain = false;
};

/// A record is this; 32 bits each for the sizes of its attributes and properties, where it has any;
/// then topic, attributes, payload and properties.
struct RecordHead {
  static constexpr unsigned has_attributes = 1;
  static constexpr unsigned has_properties = 2;
  static constexpr unsigned retain = 4;
  static constexpr unsigned at_most_once = 8;
  static constexpr unsigned at_least_once = 16;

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
  if (head.flags == 0) return {take(head.topic_size), {}, take(head.payload_size)};

  const auto has = [&](unsigned flag) { return (head.flags & flag) != 0; };
  const auto size_if = [&](unsigned flag) { return has(flag) ? load<std::uint32_t>(take(4)) : 0; };
  const std::uint32_t attributes_size = size_if(RecordHead::has_attributes);
  const std::uint32_t properties_size = size_if(RecordHead::has_properties);
  MessageView message{take(head.topic_size), take(attributes_size), take(head.payload_size),
                      take(properties_size)};
  if (has(RecordHead::at_most_once)) message.qos = Qos::at_most_once;
  if (has(RecordHead::at_least_once)) message.qos = Qos::at_least_once;
  message.retain = has(RecordHead::retain);
  return message;
}

}  // namespace plait::protocol
