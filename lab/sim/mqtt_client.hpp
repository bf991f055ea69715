// An MQTT 3.1.1 or 5.0 client on a simulated machine, written from the specifications. It keeps its
// half of the session (MQTT 5.0, 4.1) through every absence, reconnects by itself, and records what
// it did and saw. All times in its records are the network's.
//
//   MqttClient& device = sim.add_mqtt_client(paris, {.v5 = false});
//   device.subscribe("commands/#", 2);
//   sim.run_until([&] { return device.settled(); });
//   device.go_away();
#pragma once

#include <deque>
#include <list>
#include <set>

#include "lab/sim/host.hpp"
#include "lab/sim/mqtt_wire.hpp"

namespace plait::lab::sim {

class MqttClient : public Host {
 public:
  enum class Outcome : std::uint8_t {
    pending,
    /// At QoS 0, which has no answer.
    sent,
    /// By a PUBACK or a PUBREC.
    acknowledged,
    refused,
    /// It was in flight when the session ended.
    abandoned,
  };

  struct Publication {
    MqttMessage message;
    Outcome outcome = Outcome::pending;
    /// The reason code of its PUBACK or PUBREC.
    unsigned code = 0;
    unsigned packet_id = 0;
    /// How often its PUBLISH was written.
    unsigned sends = 0;
    Instant first_sent = never;
    Instant ended = never;
    /// When its packet id became free.
    Instant completed = never;
  };

  struct Subscription {
    std::string filter;
    unsigned qos = 0;
    /// Of the SUBACK in the current session: the QoS that was granted, or a failure.
    std::optional<unsigned> code{};
    /// When the first SUBACK granted it.
    Instant acknowledged = never;
    /// The time of each SUBACK that did, so one for each session.
    std::vector<Instant> grants{};
  };

  /// A message that went to the application.
  struct Received : MqttMessage {
    unsigned packet_id = 0;
    bool duplicate = false;
    Instant time{};
  };

  /// A message on $plait/notices. What it lacks is empty.
  struct Notice {
    /// "gap", "refused" and so on.
    std::string kind;
    std::string filter;
    std::string cause;
    std::string origin;
    std::optional<std::uint64_t> count;
    /// The whole of it, as JSON.
    std::string text;
    unsigned qos = 0;
    Instant time;
  };

  struct Connack {
    bool session_present = false;
    unsigned code = 0;
    Instance broker;
    Instant time;
    /// The client's previous CONNECT had no answer.
    bool follows_unanswered = false;
  };

  /// It dials at once.
  MqttClient(Network& network, const std::string& name, protocol::Address broker,
             MqttOptions initial);

  /// Read at each connection.
  MqttOptions options;
  /// If set, it is asked about each new message at QoS 1 or 2, which it may refuse with reason
  /// 0x80.
  std::function<bool(const MqttMessage&)> refuses;

  /// Messages leave in order, once it is connected and its window has room. The record lives as
  /// long as the client.
  const Publication& publish(MqttMessage message);
  const Publication& publish(std::string topic, Bytes payload, unsigned qos = 1) {
    return publish({std::move(topic), std::move(payload), qos});
  }
  /// It asks again until it is answered, and in each new session, but never in one that it resumes.
  const Subscription& subscribe(std::string filter, unsigned qos = 1);
  void unsubscribe(const std::string& filter);

  /// Sends a DISCONNECT, and stays away. Only version 5 can ask for its will.
  void go_away(bool with_will = false);
  /// Stays away with no DISCONNECT. With Peers::reset the broker sees the connection fail.
  void vanish(Peers peers = Peers::left_waiting);
  void come_back();
  /// While it holds them, it takes messages but sends no PUBACK, PUBREC or PUBCOMP.
  void hold_acknowledgements(bool hold);

  /// The broker has accepted its current connection.
  [[nodiscard]] bool connected() const { return stage_ == Stage::connected; }
  /// It is connected, and no exchange in either direction is unfinished.
  [[nodiscard]] bool settled() const;
  /// QoS 2 messages that it has taken, and whose PUBREL has not come.
  [[nodiscard]] std::size_t unreleased() const { return unreleased_.size(); }
  /// Publishes that wait to be sent, or for the last packet of their exchange.
  [[nodiscard]] std::size_t unfinished() const { return unsent_.size() + in_flight_.size(); }

  [[nodiscard]] const std::deque<Publication>& published() const { return published_; }
  [[nodiscard]] std::size_t count(Outcome outcome) const;
  /// Without notices, and without the repeats that QoS 2 lets it drop.
  [[nodiscard]] const std::vector<Received>& received() const { return received_; }
  [[nodiscard]] std::vector<std::string> payloads() const;
  /// New messages that it had to drop as repeats, because they came under an id that was in use.
  [[nodiscard]] const std::vector<Received>& mistaken() const { return mistaken_; }
  [[nodiscard]] const std::vector<Notice>& notices() const { return notices_; }
  /// The notices of kind "gap".
  [[nodiscard]] std::vector<Notice> gaps() const;
  [[nodiscard]] const std::vector<Connack>& connacks() const { return connacks_; }
  /// Why each accepted connection ended, unless by go_away() or vanish().
  [[nodiscard]] const std::vector<std::string>& disconnections() const { return disconnections_; }
  /// The rules of the protocol that the broker has broken.
  [[nodiscard]] const std::vector<std::string>& violations() const { return violations_; }

 private:
  enum class Stage : std::uint8_t { away, waiting, dialling, greeting, connected };

  struct InFlight {
    Publication* publication;
    /// Its PUBREC has come.
    bool released = false;
  };

  /// A SUBSCRIBE, or without `subscription` an UNSUBSCRIBE.
  struct Request {
    std::string filter;
    Subscription* subscription = nullptr;
    /// Zero until it has been sent on this connection.
    unsigned id = 0;
  };

  [[nodiscard]] bool speaks_mqtt() const override { return true; }
  void on_connected(ConnectionId connection) override;
  void on_bytes(ConnectionId connection, ByteView bytes) override;
  void on_closed(ConnectionId connection, std::string_view reason) override;
  void advance() override;
  void poll_output(ConnectionId connection, Bytes& out) override;
  [[nodiscard]] Instant next_deadline() const override { return due_; }

  void on_timer();
  void hang_up(std::string_view reason);
  void leave(const Bytes& farewell);
  void expect_traffic();
  void note_violation(const std::string& what);
  void trace(std::string_view verb, const MqttMessage& message, unsigned id) const;

  void handle(const mqtt_wire::Packet& packet);
  void handle_connack(const mqtt_wire::Packet& packet);
  void begin_session();
  void handle_answer(const mqtt_wire::Packet& packet);
  void handle_request_answer(const mqtt_wire::Packet& packet);
  void handle_publish(const mqtt_wire::Packet& packet);
  void hand_to_application(const mqtt_wire::Packet& packet);
  void answer(mqtt_wire::Type type, unsigned id, unsigned code = 0);

  void send_waiting();
  void send(Publication& publication);
  [[nodiscard]] unsigned lowest_free_id() const;

  protocol::Address broker_;
  Stage stage_ = Stage::waiting;
  ConnectionId connection_ = ConnectionId::none;
  std::uint64_t dials_ = 0;
  /// When the stage's timer ends, on its own clock.
  Instant due_;
  Duration back_off_{};
  Instant accepted_;
  Duration keep_alive_{};
  bool pinged_ = false;
  std::size_t window_ = 0;
  Bytes input_;
  Bytes outgoing_;

  std::deque<Publication*> unsent_;
  /// In the order in which they are to be repeated (4.6).
  std::list<InFlight> in_flight_;
  std::list<Request> requests_;
  std::map<std::string, Subscription*> subscribed_;
  /// The QoS 2 messages whose PUBREL has not come, by packet id.
  std::map<unsigned, MqttMessage> unreleased_;
  /// The ids that came on this connection and still count against its Receive Maximum.
  std::set<unsigned> owed_;
  bool holding_ = false;
  /// The CONNECTs since the last one that was accepted.
  std::size_t unanswered_ = 0;
  std::vector<mqtt_wire::Packet> held_;

  std::deque<Publication> published_;
  std::deque<Subscription> subscriptions_;
  std::vector<Received> received_;
  std::vector<Received> mistaken_;
  std::vector<Notice> notices_;
  std::vector<Connack> connacks_;
  std::vector<std::string> disconnections_;
  std::vector<std::string> violations_;
};

}  // namespace plait::lab::sim
