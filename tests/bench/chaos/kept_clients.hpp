// The clients of a `chaos --kept` run: what they do, and how their records get to the judge. A
// payload is "m", the message's number and padding.
#pragma once

#include "kept_world.hpp"
#include "outcome.hpp"

namespace plait::chaos {

class KeptClients {
 public:
  /// An MQTT client with a lasting session, and at most one subscription besides its notices.
  struct Device {
    MqttClient* client;
    Broker* broker;
    kept::Reader reader;
    const MqttClient::Subscription* notices = nullptr;
    const MqttClient::Subscription* subscription = nullptr;
    /// Of its publications, in their order.
    std::vector<std::size_t> numbers{};
    /// How many violations it had seen when its broker was first rolled back.
    std::optional<std::size_t> violations_before_rollback{};
  };

  /// An SDK client, with at most one subscription.
  struct Application {
    Client* client = nullptr;
    Broker* broker = nullptr;
    kept::Reader* reader = nullptr;
    client::SubscriptionSpec spec{};
    Inbox* inbox = nullptr;
    bool confirmed = false;
    /// Its messages that are neither acknowledged nor in doubt.
    std::set<std::size_t> awaited{};

    /// For a named subscription: its place, and when and with which arrival it took up the name.
    protocol::Position position{};
    Instant resumed{};
    std::size_t first_arrival = 0;
    /// The arrivals that the position which is being saved comes after.
    std::optional<std::pair<std::size_t, std::size_t>> saving{};
  };

  KeptClients(KeptWorld& world, Outcome& outcome) : world_(world), outcome_(outcome) {}

  /// Those that the run begins with.
  void populate();
  /// One client does one thing.
  void act();
  /// A few messages from a client of that broker, or of any if it has none.
  void publish_near(const Broker& broker);
  void add_publishers(Broker& broker);
  void note_rollback(const Broker& broker);

  /// Empty if every client is connected and has all its answers. Otherwise one that does not.
  [[nodiscard]] std::string pending() const;
  /// How many messages all clients have been given so far.
  [[nodiscard]] std::size_t arrivals() const;
  /// Each client publishes on a reliable topic, and on a durable one if its broker can take that.
  void publish_everywhere();
  /// Empty if all have every message from that number on that they want. Otherwise one who lacks.
  [[nodiscard]] std::string lacking(std::size_t first) const;
  /// A replay of all history, and a look at each broker's retained messages.
  void add_auditors();
  /// Adds what the MQTT clients have recorded to the world's records. Call it once, at the end.
  void hand_in();

  [[nodiscard]] std::deque<Device>& devices() { return devices_; }
  [[nodiscard]] std::deque<Application>& applications() { return applications_; }

 private:
  Device& add_device(Broker& broker, bool subscribes);
  Application& add_application(Broker& broker);
  void connect(Application& application, Broker& broker);
  void add_subscriber(Broker& broker, client::SubscriptionSpec spec);
  void add_late_subscriber();
  void subscribe(Application& application);
  void tend_name(Application& application);

  /// The topic is that of a retained message if it ends in a slash.
  std::string any_topic(const Broker& broker);
  kept::Sent& record(const Host& publisher, const Broker& broker, const std::string& topic,
                     Bytes& payload);
  void publish(Device& device, const std::string& topic, unsigned qos);
  void publish(Application& application, const std::string& topic);
  void publish_some(std::size_t client);

  void observe(Application& application, const client::Event& event);
  void observe(Application& application, const Message& message);
  static Bytes payload_of(std::size_t number, std::size_t size);
  /// Throws if the payload is not as it was sent.
  [[nodiscard]] std::size_t number_in(ByteView payload) const;
  /// The CONNACKs with which the device's sessions began. One of them says that a session is
  /// present if the device has missed the one before, which a restarted broker without a store had
  /// sent.
  static std::vector<MqttClient::Connack> session_starts(const Device& device);
  /// It takes a new session for its old one, so it does not subscribe again (MQTT 5.0, 3.2.2.1.1).
  static bool is_misled(const Device& device);
  void hand_in_sessions(const Device& device);

  KeptWorld& world_;
  Outcome& outcome_;
  std::deque<Device> devices_;
  std::deque<Application> applications_;
  std::vector<std::pair<const Broker*, const Inbox*>> retained_views_;
  std::size_t late_subscribers_ = 0;
};

}  // namespace plait::chaos
