// A client in any of the dialects, for one thread. The SDK's is the real one, and MQTT's uses
// QoS 1. Losing a connection throws, unless the SDK mends it.
#pragma once

#include "peers/speaker.hpp"
#include "routing/interest/summary.hpp"
#include "sites.hpp"

namespace plait::isolation {

using Clock = std::chrono::steady_clock;

struct Subscriber {
  std::vector<routing::Interest> interests{};
  std::optional<Duration> budget{};
  /// For MQTT.
  std::string id{};
  Bytes connect_properties{};
};

class Endpoint {
 public:
  virtual ~Endpoint() = default;

  /// False if there is no room for now.
  virtual bool publish(std::string_view topic, ByteView payload) = 0;
  /// Sends what it has, and waits at most that long for input.
  virtual void serve(Duration timeout) = 0;
  [[nodiscard]] virtual std::size_t gaps() const { return 0; }
};

/// Returns once the subscriptions are confirmed. `on_message` is never called twice at a time.
std::unique_ptr<Endpoint> connect(
    Door door, const Subscriber& subscriber = {},
    peers::Speaker::OnMessage on_message = [](ByteView) {});

}  // namespace plait::isolation
