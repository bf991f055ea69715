// An MQTT client with a persistent session, on a thread of its own. It redials for as long as it
// lasts, and finishes the exchanges that a break left open.
#pragma once

#include <deque>
#include <set>

#include "mqtt_packets.hpp"
#include "raw_socket.hpp"
#include "record.hpp"

namespace plait::soak {

class MqttClient : public Watch {
 public:
  struct Role {
    std::string_view site;
    /// It speaks version 3.1.1 at QoS 1, and version 5 at QoS 2.
    unsigned qos = 1;
    std::string pattern;
    Streams reads;
    bool filtered = false;
    /// It publishes this, as far as `due` says.
    Stream* writes = nullptr;
  };

  /// Returns once it is subscribed, or throws std::runtime_error.
  MqttClient(Sites& sites, Role role, const std::atomic<std::int64_t>& due);

  /// Drops the connection without a word, with messages under way, and stays away for a moment.
  void hang_up() { hangs_up_ = true; }
  [[nodiscard]] std::string lag() const override { return record_.lag(); }

 private:
  struct Exchange {
    std::int64_t number;
    bool is_released = false;
  };

  [[nodiscard]] unsigned level() const { return role_.qos == 2 ? 5 : 4; }
  void run(const std::stop_token& stop);
  void converse(testing::RawSocket& socket, const std::stop_token& stop);
  /// These return what is to be sent.
  Bytes resume(const testing::mqtt::Received& connack);
  Bytes answer(const testing::mqtt::Received& packet);
  Bytes take(const testing::mqtt::Received& publish);
  [[nodiscard]] Bytes packet_of(const Exchange& exchange, bool again) const;

  Ledger& ledger_;
  Role role_;
  const std::atomic<std::int64_t>& due_;
  std::uint16_t port_;
  std::string id_;
  Record record_;
  std::deque<Exchange> outgoing_;
  /// The identifiers of QoS 2 messages that were taken and are not released yet.
  std::set<unsigned> incoming_;
  std::atomic<bool> is_subscribed_ = false;
  std::atomic<bool> hangs_up_ = false;
  std::jthread thread_;
};

}  // namespace plait::soak
