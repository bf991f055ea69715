// The publishers and subscribers that last for the whole run.
#pragma once

#include "group.hpp"
#include "mqtt_client.hpp"
#include "query.hpp"
#include "reader.hpp"

namespace plait::soak {

class Traffic {
 public:
  /// Returns once everything flows.
  explicit Traffic(Sites& sites);

  /// The streams of a pattern that ends in `/#`.
  [[nodiscard]] Streams streams(std::string_view pattern) const;
  /// A client that stays at that site.
  [[nodiscard]] Station& resident(std::string_view site) { return residents_.find(site)->second; }
  [[nodiscard]] Group& group() { return *group_; }

  /// Offers `video/#` large messages for a while, from a spared site other than `target`.
  void flood(std::string_view target, Duration length);
  void hang_up_mqtt();
  /// Waits until its subscribers have all that was published so far, which is then awaited of any
  /// other subscriber too. This and `finish` throw std::runtime_error if one does not catch up.
  void settle();
  /// Stops publishing, waits for the last messages, and replays the durable ones.
  void finish();

 private:
  Stream& add_stream(std::string_view topic, Station* publisher,
                     Delivery delivery = Delivery::reliable);
  void add_streams();
  void add_readers();
  void add_mqtt_clients();
  void publish_steadily(const std::stop_token& stop);
  void await_subscribers() const;

  Sites& sites_;
  std::map<std::string, Station, std::less<>> residents_;
  std::deque<Station> roamers_;
  std::deque<Stream> streams_;
  /// Those that `publish_steadily` serves, and how far they and the MQTT clients should be.
  std::vector<Stream*> steady_;
  std::atomic<std::int64_t> due_ = 0;
  std::deque<Reader> readers_;
  std::optional<Group> group_;
  std::deque<Subscription> members_;
  std::deque<MqttClient> mqtt_clients_;
  std::deque<Query> queries_;
  std::jthread publisher_;
};

}  // namespace plait::soak
