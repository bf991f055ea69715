// A client's side of each protocol, with no sockets, so that one generator drives them all.
#pragma once

#include <functional>
#include <memory>

#include "cases.hpp"
#include "mqtt_packets.hpp"

namespace plait::peers {

class Speaker {
 public:
  using OnMessage = std::function<void(ByteView payload)>;

  virtual ~Speaker() = default;

  /// The server has taken the greeting and every subscription.
  [[nodiscard]] virtual bool ready() const = 0;
  /// False if the protocol's own window is full.
  virtual bool publish(std::string_view topic, ByteView payload) = 0;
  /// Appends what there is to send.
  virtual void write(Bytes& out) = 0;
  /// Takes whole packets off the front. Throws if the server reports a loss or an error.
  virtual void read(ByteView& input, const OnMessage& on_message) = 0;
};

/// `number` is unique among the connections to the servers.
std::unique_ptr<Speaker> make_speaker(Side side, const Workload& workload, std::size_t number,
                                      const std::vector<std::string>& subscriptions);

/// Each SUBSCRIBE has those `properties`.
std::unique_ptr<Speaker> make_mqtt_speaker(const testing::mqtt::Hello& hello, unsigned qos,
                                           const std::vector<std::string>& subscriptions,
                                           ByteView properties = {});

}  // namespace plait::peers
