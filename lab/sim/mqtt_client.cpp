#include "lab/sim/mqtt_client.hpp"

#include <utility>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include "protocol/base/back_off.hpp"

namespace plait::lab::sim {
namespace {

using mqtt_wire::Type;

constexpr std::string_view mqtt_notices_topic = "$plait/notices";

MqttClient::Notice parse_notice(const MqttMessage& message, Instant time) {
  boost::json::error_code error;
  const boost::json::value json = boost::json::parse(message.payload, error);
  if (error || !json.is_object()) throw mqtt_wire::Violation("a notice is no JSON object");
  const auto text = [&](const char* name) {
    const boost::json::value* member = json.get_object().if_contains(name);
    return member != nullptr && member->is_string() ? std::string(member->get_string()) : "";
  };
  std::optional<std::uint64_t> count;
  if (const auto* member = json.get_object().if_contains("count"); member && member->is_number())
    count = member->to_number<std::uint64_t>();
  return {text("notice"), text("filter"),  text("cause"), text("origin"),
          count,          message.payload, message.qos,   time};
}

}  // namespace

MqttClient::MqttClient(Network& network, const std::string& name, protocol::Address broker,
                       MqttOptions initial)
    : Host(network, name), options(std::move(initial)), broker_(std::move(broker)) {
  if (options.id.empty()) options.id = name;
  if (options.notices) subscribe(std::string(mqtt_notices_topic), *options.notices);
  boot();
}

const MqttClient::Publication& MqttClient::publish(MqttMessage message) {
  unsent_.push_back(&published_.emplace_back(Publication{std::move(message)}));
  wake();
  return published_.back();
}

const MqttClient::Subscription& MqttClient::subscribe(std::string filter, unsigned qos) {
  Subscription& added = subscriptions_.emplace_back(Subscription{filter, qos});
  subscribed_[filter] = &added;
  requests_.push_back({std::move(filter), &added});
  wake();
  return added;
}

void MqttClient::unsubscribe(const std::string& filter) {
  subscribed_.erase(filter);
  requests_.push_back({filter});
  wake();
}

void MqttClient::go_away(bool with_will) {
  const unsigned code = with_will ? mqtt_wire::disconnect_with_will : 0;
  network().log(name(), "goes away");
  leave(stage_ >= Stage::greeting ? outgoing_ + mqtt_wire::disconnect(options.v5, code) : Bytes());
}

void MqttClient::vanish(Peers peers) {
  network().log(name(), "vanishes");
  halt(peers);
  leave({});
}

void MqttClient::come_back() {
  if (stage_ != Stage::away) return;
  stage_ = Stage::waiting;
  due_ = now().steady;
  back_off_ = {};
  boot();
}

void MqttClient::hold_acknowledgements(bool hold) {
  holding_ = hold;
  for (const auto& packet : std::exchange(held_, {})) answer(packet.type, packet.id, packet.code);
  wake();
}

bool MqttClient::settled() const {
  return connected() && unfinished() == 0 && requests_.empty() && unreleased_.empty() &&
         held_.empty();
}

std::size_t MqttClient::count(Outcome outcome) const {
  return static_cast<std::size_t>(std::ranges::count(published_, outcome, &Publication::outcome));
}

std::vector<std::string> MqttClient::payloads() const {
  std::vector<std::string> all;
  all.reserve(received_.size());
  for (const Received& message : received_) all.push_back(message.payload);
  return all;
}

std::vector<MqttClient::Notice> MqttClient::gaps() const {
  std::vector<Notice> all = notices_;
  std::erase_if(all, [](const Notice& notice) { return notice.kind != "gap"; });
  return all;
}

void MqttClient::on_connected(ConnectionId /*connection*/) {
  constexpr Duration connack_timeout = 10s;
  stage_ = Stage::greeting;
  ++unanswered_;
  due_ = now().steady + connack_timeout;
  outgoing_ = mqtt_wire::connect(options);
}

void MqttClient::on_bytes(ConnectionId /*connection*/, ByteView bytes) {
  const Bytes all = std::exchange(input_, {}) + Bytes(bytes);
  ByteView rest = all;
  try {
    while (stage_ >= Stage::greeting) {
      const std::optional<mqtt_wire::Packet> packet = mqtt_wire::take_packet(rest, options.v5);
      if (!packet) break;
      handle(*packet);
    }
  } catch (const mqtt_wire::Violation& violation) {
    note_violation(violation.what());
    hang_up(violation.what());
  }
  if (stage_ >= Stage::greeting) input_ = rest;
}

void MqttClient::on_closed(ConnectionId connection, std::string_view reason) {
  if (connection == connection_) hang_up(reason);
}

void MqttClient::advance() {
  if (now().steady >= due_) on_timer();
  if (connected()) send_waiting();
  if (!outgoing_.empty()) mark_writable(connection_);
}

void MqttClient::poll_output(ConnectionId /*connection*/, Bytes& out) {
  out += std::exchange(outgoing_, {});
}

void MqttClient::on_timer() {
  constexpr Duration dial_timeout = 2500ms;
  if (stage_ == Stage::waiting) {
    stage_ = Stage::dialling;
    due_ = now().steady + dial_timeout;
    connection_ = ConnectionId{++dials_};
    dial(connection_, broker_);
  } else if (connected() && !std::exchange(pinged_, true)) {
    outgoing_ += mqtt_wire::ping();
    due_ = now().steady + keep_alive_;
  } else {
    hang_up("the broker does not answer");
  }
}

void MqttClient::hang_up(std::string_view reason) {
  constexpr Duration shortest_wait = 50ms;
  constexpr Duration longest_wait = 1s;
  if (connected()) {
    network().log(name(), fmt::format("disconnected: {}", reason));
    disconnections_.emplace_back(reason);
    if (now().steady - accepted_ > longest_wait) back_off_ = {};
  }
  leave({});
  stage_ = Stage::waiting;
  back_off_ = protocol::BackOff{shortest_wait, longest_wait}.after(back_off_);
  due_ = now().steady + back_off_;
}

void MqttClient::leave(const Bytes& farewell) {
  close(std::exchange(connection_, ConnectionId::none), farewell);
  stage_ = Stage::away;
  due_ = never;
  input_.clear();
  outgoing_.clear();
  held_.clear();
  owed_.clear();
  for (Request& request : requests_) request.id = 0;
}

void MqttClient::expect_traffic() {
  pinged_ = false;
  due_ = keep_alive_ > 0s ? now().steady + keep_alive_ : never;
}

void MqttClient::note_violation(const std::string& what) {
  network().log(name(), "violation: " + what);
  violations_.push_back(what);
}

void MqttClient::trace(std::string_view verb, const MqttMessage& message, unsigned id) const {
  if (!network().on_log) return;
  network().log(name(), fmt::format("{} {:.12} on {}, QoS {}, packet id {}", verb, message.payload,
                                    message.topic, message.qos, id));
}

void MqttClient::handle(const mqtt_wire::Packet& packet) {
  if ((packet.type == Type::connack) == connected())
    throw mqtt_wire::Violation("a CONNACK must come first, and once");
  switch (packet.type) {
    case Type::connack:
      return handle_connack(packet);
    case Type::publish:
      return handle_publish(packet);
    case Type::pubrel:
      return answer(Type::pubcomp, packet.id,
                    unreleased_.erase(packet.id) == 0 ? mqtt_wire::packet_id_not_found : 0);
    case Type::suback:
    case Type::unsuback:
      return handle_request_answer(packet);
    case Type::pingresp:
      return expect_traffic();
    case Type::disconnect:
      return hang_up(fmt::format("DISCONNECT {:#04x}", packet.code));
    default:
      return handle_answer(packet);
  }
}

void MqttClient::handle_connack(const mqtt_wire::Packet& packet) {
  connacks_.push_back({packet.session_present, packet.code, remote_incarnation(connection_),
                       network().now(), unanswered_ > 1});
  if (packet.code == 0) unanswered_ = 0;
  network().log(name(), fmt::format("CONNACK {:#04x}, {} session", packet.code,
                                    packet.session_present ? "old" : "new"));
  if (packet.code != 0) return hang_up("refused");
  if (packet.session_present && !options.lasting)
    throw mqtt_wire::Violation("a clean start found a session present");
  stage_ = Stage::connected;
  accepted_ = now().steady;
  keep_alive_ = packet.keep_alive.value_or(options.keep_alive);
  window_ = std::min(options.window, packet.receive_maximum.value_or(options.window));
  expect_traffic();
  if (!packet.session_present) begin_session();
  for (const auto& [publication, released] : in_flight_) {
    if (released) {
      outgoing_ += mqtt_wire::acknowledge(options.v5, Type::pubrel, publication->packet_id);
    } else {
      send(*publication);
    }
  }
}

/// The client must discard its state when the broker has none (3.2.2.1.1).
void MqttClient::begin_session() {
  for (const auto& [publication, released] : std::exchange(in_flight_, {})) {
    if (released) continue;
    publication->outcome = Outcome::abandoned;
    publication->ended = network().now();
  }
  unreleased_.clear();
  requests_.clear();
  for (const auto& [filter, subscription] : subscribed_) {
    subscription->code.reset();
    requests_.push_back({filter, subscription});
  }
}

void MqttClient::handle_answer(const mqtt_wire::Packet& packet) {
  const auto found = std::ranges::find(
      in_flight_, packet.id, [](const InFlight& each) { return each.publication->packet_id; });
  if (found == in_flight_.end())
    return note_violation(fmt::format("packet id {} is answered but not in flight", packet.id));
  Publication& publication = *found->publication;
  const Type first_answer = publication.message.qos == 1 ? Type::puback : Type::pubrec;
  if (packet.type != (found->released ? Type::pubcomp : first_answer))
    return note_violation(fmt::format("packet id {} gets the wrong kind of answer", packet.id));
  in_flight_.erase(found);
  const bool taken = packet.code < mqtt_wire::first_failure;
  if (!taken || packet.type != Type::pubrec) publication.completed = network().now();
  if (packet.type == Type::pubcomp) return trace("completes", publication.message, packet.id);
  trace(taken ? "has the acknowledgement of" : "is refused", publication.message, packet.id);
  publication.outcome = taken ? Outcome::acknowledged : Outcome::refused;
  publication.code = packet.code;
  publication.ended = network().now();
  if (!taken || packet.type == Type::puback) return;
  in_flight_.push_back({&publication, true});
  outgoing_ += mqtt_wire::acknowledge(options.v5, Type::pubrel, packet.id);
}

void MqttClient::handle_request_answer(const mqtt_wire::Packet& packet) {
  const auto found = std::ranges::find(requests_, packet.id, &Request::id);
  if (found == requests_.end() || (found->subscription != nullptr) != (packet.type == Type::suback))
    return note_violation(fmt::format("packet id {} is answered but was not asked", packet.id));
  if (Subscription* subscription = found->subscription) {
    subscription->code = packet.code;
    if (packet.code < mqtt_wire::first_failure) {
      subscription->grants.push_back(network().now());
      subscription->acknowledged = subscription->grants.front();
    }
    network().log(name(), fmt::format("SUBACK {:#04x} for {}", packet.code, found->filter));
  }
  requests_.erase(found);
}

void MqttClient::handle_publish(const mqtt_wire::Packet& packet) {
  const MqttMessage& message = packet.message;
  trace(packet.duplicate ? "gets again" : "gets", message, packet.id);
  if (message.qos == 0) return hand_to_application(packet);
  if (!owed_.insert(packet.id).second)
    note_violation(fmt::format("packet id {} came twice while it was in flight", packet.id));
  if (options.v5 && owed_.size() > options.receive_maximum)
    note_violation("more messages are in flight than the Receive Maximum");
  const auto earlier = unreleased_.find(packet.id);
  const bool known = earlier != unreleased_.end();
  if (known && (message.qos != 2 || earlier->second.topic != message.topic ||
                earlier->second.payload != message.payload)) {
    note_violation(fmt::format("packet id {} is reused for another message", packet.id));
    if (message.qos == 2)
      mistaken_.push_back({message, packet.id, packet.duplicate, network().now()});
  } else if (known && !packet.duplicate) {
    note_violation(fmt::format("packet id {} is repeated without DUP", packet.id));
  }
  // Method B of 4.3.3: the message goes on at once, and its id stands for it until the PUBREL.
  const bool fresh = message.qos == 1 || unreleased_.emplace(packet.id, message).second;
  if (fresh) hand_to_application(packet);
  const bool refused = fresh && refuses && message.topic != mqtt_notices_topic && refuses(message);
  if (refused) unreleased_.erase(packet.id);
  answer(message.qos == 1 ? Type::puback : Type::pubrec, packet.id, refused ? 0x80 : 0);
}

void MqttClient::hand_to_application(const mqtt_wire::Packet& packet) {
  if (packet.message.topic == mqtt_notices_topic) {
    network().log(name(), packet.message.payload);
    notices_.push_back(parse_notice(packet.message, network().now()));
  } else {
    received_.push_back({packet.message, packet.id, packet.duplicate, network().now()});
  }
}

void MqttClient::answer(Type type, unsigned id, unsigned code) {
  if (holding_) return held_.push_back({.type = type, .id = id, .code = code});
  if (type != Type::pubrec || code >= 0x80) owed_.erase(id);
  outgoing_ += mqtt_wire::acknowledge(options.v5, type, id, code);
}

void MqttClient::send_waiting() {
  for (Request& request : requests_) {
    if (request.id != 0) continue;
    request.id = lowest_free_id();
    outgoing_ += request.subscription == nullptr
                     ? mqtt_wire::unsubscribe(options.v5, request.id, request.filter)
                     : mqtt_wire::subscribe(options.v5, request.id, request.filter,
                                            request.subscription->qos);
  }
  for (; !unsent_.empty() && in_flight_.size() < window_; unsent_.pop_front()) {
    Publication& publication = *unsent_.front();
    publication.first_sent = network().now();
    if (publication.message.qos == 0) {
      publication.outcome = Outcome::sent;
      publication.ended = network().now();
    } else {
      publication.packet_id = lowest_free_id();
      in_flight_.push_back({&publication});
    }
    send(publication);
  }
}

void MqttClient::send(Publication& publication) {
  trace(publication.sends > 0 ? "repeats" : "sends", publication.message, publication.packet_id);
  outgoing_ += mqtt_wire::publish(options.v5, publication.message, publication.packet_id,
                                  publication.sends++ > 0);
}

/// An id is used again as soon as it is free, which shows up a broker that remembers it too long.
unsigned MqttClient::lowest_free_id() const {
  std::vector<bool> used(in_flight_.size() + requests_.size() + 2);
  const auto mark = [&](unsigned id) {
    if (id < used.size()) used[id] = true;
  };
  for (const InFlight& each : in_flight_) mark(each.publication->packet_id);
  for (const Request& each : requests_) mark(each.id);
  return static_cast<unsigned>(std::find(used.begin() + 1, used.end(), false) - used.begin());
}

}  // namespace plait::lab::sim
