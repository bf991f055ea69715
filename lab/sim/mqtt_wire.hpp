// The client's side of the MQTT 3.1.1 and 5.0 packet formats. It shares no code with the broker's
// codec, so that a mistake there is not made here too. Section numbers are those of MQTT 5.0.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>

#include "protocol/base/bytes.hpp"

namespace plait::lab::sim {

struct MqttMessage {
  std::string topic;
  Bytes payload{};
  unsigned qos = 1;
  bool retain = false;
  /// Version 5 only.
  std::optional<std::chrono::seconds> expiry{};
};

struct MqttOptions {
  static constexpr std::chrono::seconds for_ever{0xFFFF'FFFF};

  /// By default the name of its host.
  std::string id{};
  /// Otherwise 3.1.1.
  bool v5 = true;
  /// Its session outlives its connections. Otherwise each connection starts clean.
  bool lasting = true;
  /// Of a lasting session in version 5.
  std::chrono::seconds session_expiry = for_ever;
  std::chrono::seconds keep_alive{10};
  /// Version 5 only.
  unsigned receive_maximum = 0xFFFF;
  /// The most publishes that it has in flight.
  unsigned window = 20;
  std::optional<MqttMessage> will{};
  /// Version 5 only.
  std::chrono::seconds will_delay{};
  /// The QoS at which it subscribes to $plait/notices, if it does.
  std::optional<unsigned> notices = 1;
};

namespace mqtt_wire {

enum class Type : std::uint8_t {
  connect = 1,
  connack,
  publish,
  puback,
  pubrec,
  pubrel,
  pubcomp,
  subscribe,
  suback,
  unsubscribe,
  unsuback,
  pingreq,
  pingresp,
  disconnect,
};

/// Reason codes from this one on are failures (2.4).
inline constexpr unsigned first_failure = 0x80;
inline constexpr unsigned disconnect_with_will = 0x04;
inline constexpr unsigned packet_id_not_found = 0x92;

/// The broker has broken a rule of the specification.
class Violation : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Any packet that a broker sends.
struct Packet {
  Type type = Type::connect;
  unsigned id = 0;
  /// The reason code; of a SUBACK, the first.
  unsigned code = 0;
  bool session_present = false;
  std::optional<unsigned> receive_maximum{};
  std::optional<std::chrono::seconds> keep_alive{};
  MqttMessage message{};
  bool duplicate = false;
};

/// Takes the first packet off `input`, if it is whole. Throws Violation.
std::optional<Packet> take_packet(ByteView& input, bool v5);

Bytes connect(const MqttOptions& options);
Bytes publish(bool v5, const MqttMessage& message, unsigned id, bool duplicate);
/// A PUBACK, PUBREC, PUBREL or PUBCOMP.
Bytes acknowledge(bool v5, Type type, unsigned id, unsigned code = 0);
/// Unless it is empty, `from` is a user property.
Bytes subscribe(bool v5, unsigned id, std::string_view filter, unsigned qos,
                std::string_view from = {});
Bytes unsubscribe(bool v5, unsigned id, std::string_view filter);
Bytes ping();
Bytes disconnect(bool v5, unsigned code);

}  // namespace mqtt_wire
}  // namespace plait::lab::sim
