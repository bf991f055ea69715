#include "lab/sim/mqtt_wire.hpp"

#include <map>

namespace plait::lab::sim::mqtt_wire {
namespace {

constexpr unsigned message_expiry_property = 0x02;
constexpr unsigned session_expiry_property = 0x11;
constexpr unsigned keep_alive_property = 0x13;
constexpr unsigned will_delay_property = 0x18;
constexpr unsigned receive_maximum_property = 0x21;

Bytes big_endian(std::size_t size, std::uint64_t value) {
  Bytes bytes;
  while (size-- > 0) bytes += static_cast<char>(value >> (8 * size));
  return bytes;
}

Bytes field(ByteView value) {
  return big_endian(2, value.size()) + Bytes(value);
}

/// Prefixes the body with its length as a variable byte integer (1.5.5).
Bytes sized(const Bytes& body) {
  Bytes bytes;
  std::size_t size = body.size();
  for (; size > 127; size /= 128) bytes += static_cast<char>(128 + size % 128);
  return bytes + static_cast<char>(size) + body;
}

Bytes packet_of(Type type, unsigned flags, const Bytes& body) {
  return big_endian(1, static_cast<unsigned>(type) << 4 | flags) + sized(body);
}

Bytes property_list(bool v5, const Bytes& properties) {
  return v5 ? sized(properties) : Bytes();
}

Bytes seconds_property(unsigned id, std::optional<std::chrono::seconds> value) {
  if (!value) return {};
  return big_endian(1, id) + big_endian(4, static_cast<std::uint64_t>(value->count()));
}

std::optional<std::size_t> take_variable(ByteView& bytes) {
  std::size_t value = 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    if (at == 4) throw Violation("a variable byte integer has five bytes");
    const auto digit = static_cast<std::uint8_t>(bytes[at]);
    value |= std::size_t{digit & 127U} << (7 * at);
    if (digit > 127) continue;
    bytes.remove_prefix(at + 1);
    return value;
  }
  return std::nullopt;
}

struct BodyReader {
  ByteView rest;

  ByteView take(std::size_t size) {
    if (size > rest.size()) throw Violation("a packet is cut short");
    const ByteView taken = rest.substr(0, size);
    rest.remove_prefix(size);
    return taken;
  }
  unsigned number(std::size_t size) {
    unsigned value = 0;
    for (const char digit : take(size)) value = value << 8 | static_cast<std::uint8_t>(digit);
    return value;
  }
  std::size_t variable() {
    if (const auto value = take_variable(rest)) return *value;
    throw Violation("a packet is cut short");
  }
  ByteView text() { return take(number(2)); }
};

/// Reads a property list (2.2.2.2), and returns the numeric properties by their identifiers.
std::map<unsigned, unsigned> take_properties(BodyReader& body) {
  constexpr ByteView one_byte = "\x01\x17\x19\x24\x25\x28\x29\x2A";
  constexpr ByteView two_bytes = "\x13\x21\x22\x23";
  constexpr ByteView four_bytes = "\x02\x11\x18\x27";
  constexpr ByteView strings = "\x03\x08\x09\x12\x15\x16\x1A\x1C\x1F";
  constexpr unsigned subscription_id = 0x0B;
  constexpr unsigned user_property = 0x26;
  std::map<unsigned, unsigned> numbers;
  for (BodyReader list{body.take(body.variable())}; !list.rest.empty();) {
    const unsigned id = list.number(1);
    const auto among = [&](ByteView ids) { return ids.find(static_cast<char>(id)) != ids.npos; };
    if (among(one_byte)) {
      numbers[id] = list.number(1);
    } else if (among(two_bytes)) {
      numbers[id] = list.number(2);
    } else if (among(four_bytes)) {
      numbers[id] = list.number(4);
    } else if (id == subscription_id) {
      list.variable();
    } else if (among(strings) || id == user_property) {
      list.text();
      if (id == user_property) list.text();
    } else {
      throw Violation("property " + std::to_string(id) + " does not exist");
    }
  }
  return numbers;
}

void read_properties(BodyReader& body, Packet& packet) {
  for (const auto& [id, value] : take_properties(body)) {
    if (id == message_expiry_property) packet.message.expiry.emplace(value);
    if (id == keep_alive_property) packet.keep_alive.emplace(value);
    if (id == receive_maximum_property) packet.receive_maximum = value;
  }
}

void read_publish(BodyReader& body, unsigned flags, bool v5, Packet& packet) {
  MqttMessage& message = packet.message;
  message.retain = (flags & 1) != 0;
  message.qos = flags >> 1 & 3;
  packet.duplicate = (flags & 8) != 0;
  message.topic = body.text();
  if (message.qos > 0) packet.id = body.number(2);
  if (message.qos == 3) throw Violation("a PUBLISH has QoS 3");
  if (message.topic.empty()) throw Violation("a PUBLISH has no topic");
  if (message.qos > 0 && packet.id == 0) throw Violation("a PUBLISH has packet id 0");
  if (message.qos == 0 && packet.duplicate) throw Violation("a PUBLISH at QoS 0 has DUP set");
  if (v5) read_properties(body, packet);
  message.payload = body.take(body.rest.size());
}

Packet read_packet(unsigned first_byte, BodyReader body, bool v5) {
  Packet packet{.type = static_cast<Type>(first_byte >> 4)};
  const unsigned flags = first_byte & 15;
  if (packet.type != Type::publish && flags != (packet.type == Type::pubrel ? 2U : 0U))
    throw Violation("a packet has reserved flags set");
  switch (packet.type) {
    case Type::connack:
      packet.session_present = body.number(1) != 0;
      packet.code = body.number(1);
      break;
    case Type::publish:
      read_publish(body, flags, v5, packet);
      break;
    case Type::puback:
    case Type::pubrec:
    case Type::pubrel:
    case Type::pubcomp:
      packet.id = body.number(2);
      if (v5 && !body.rest.empty()) packet.code = body.number(1);
      break;
    case Type::suback:
    case Type::unsuback:
      packet.id = body.number(2);
      if (v5) read_properties(body, packet);
      if (v5 || packet.type == Type::suback) packet.code = body.number(1);
      break;
    case Type::pingresp:
      break;
    case Type::disconnect:
      if (!v5) throw Violation("a DISCONNECT came in 3.1.1");
      if (!body.rest.empty()) packet.code = body.number(1);
      break;
    default:
      throw Violation("a packet of type " + std::to_string(first_byte >> 4) + " came");
  }
  if (v5 && !body.rest.empty()) read_properties(body, packet);
  if (!body.rest.empty()) throw Violation("a packet has bytes left over");
  return packet;
}

}  // namespace

std::optional<Packet> take_packet(ByteView& input, bool v5) {
  if (input.empty()) return std::nullopt;
  const auto first_byte = static_cast<std::uint8_t>(input.front());
  ByteView rest = input.substr(1);
  const std::optional<std::size_t> size = take_variable(rest);
  if (!size || *size > rest.size()) return std::nullopt;
  input = rest.substr(*size);
  return read_packet(first_byte, {rest.substr(0, *size)}, v5);
}

Bytes connect(const MqttOptions& options) {
  unsigned flags = options.lasting ? 0 : 0x02;
  Bytes properties =
      big_endian(1, receive_maximum_property) + big_endian(2, options.receive_maximum);
  if (options.lasting)
    properties += seconds_property(session_expiry_property, options.session_expiry);
  Bytes payload = field(options.id);
  if (const auto& will = options.will) {
    flags |= 0x04U | will->qos << 3 | (will->retain ? 0x20U : 0U);
    payload +=
        property_list(options.v5, seconds_property(will_delay_property, options.will_delay) +
                                      seconds_property(message_expiry_property, will->expiry));
    payload += field(will->topic) + field(will->payload);
  }
  return packet_of(Type::connect, 0,
                   field("MQTT") + big_endian(1, options.v5 ? 5 : 4) + big_endian(1, flags) +
                       big_endian(2, static_cast<std::uint64_t>(options.keep_alive.count())) +
                       property_list(options.v5, properties) + payload);
}

Bytes publish(bool v5, const MqttMessage& message, unsigned id, bool duplicate) {
  return packet_of(
      Type::publish, (duplicate ? 8U : 0U) | message.qos << 1 | (message.retain ? 1U : 0U),
      field(message.topic) + big_endian(message.qos > 0 ? 2 : 0, id) +
          property_list(v5, seconds_property(message_expiry_property, message.expiry)) +
          message.payload);
}

Bytes acknowledge(bool v5, Type type, unsigned id, unsigned code) {
  return packet_of(type, type == Type::pubrel ? 2 : 0,
                   big_endian(2, id) + big_endian(v5 && code != 0 ? 1 : 0, code));
}

Bytes subscribe(bool v5, unsigned id, std::string_view filter, unsigned qos,
                std::string_view from) {
  constexpr unsigned user_property = 0x26;
  const Bytes properties =
      from.empty() ? "" : big_endian(1, user_property) + field("from") + field(from);
  return packet_of(
      Type::subscribe, 2,
      big_endian(2, id) + property_list(v5, properties) + field(filter) + big_endian(1, qos));
}

Bytes unsubscribe(bool v5, unsigned id, std::string_view filter) {
  return packet_of(Type::unsubscribe, 2, big_endian(2, id) + property_list(v5, {}) + field(filter));
}

Bytes ping() {
  return packet_of(Type::pingreq, 0, {});
}

Bytes disconnect(bool v5, unsigned code) {
  return packet_of(Type::disconnect, 0, big_endian(v5 && code != 0 ? 1 : 0, code));
}

}  // namespace plait::lab::sim::mqtt_wire
