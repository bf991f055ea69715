#include "speaker.hpp"

#include "broker/gateways/mqtt/codec/fields.hpp"
#include "cli/bench/nats_text.hpp"
#include "client/session.hpp"
#include "relay.hpp"

namespace plait::peers {
namespace {

using Topics = std::vector<std::string>;

/// The SDK's own protocol code, without its threads.
class NativeSpeaker final : public Speaker {
 public:
  NativeSpeaker(const Workload& workload, std::size_t number, const Topics& subscriptions)
      : session_("bench", number + 1), unconfirmed_(subscriptions.size()) {
    session_.handle_connected(std::chrono::steady_clock::now());
    for (const std::string& topic : subscriptions)
      session_.subscribe({.pattern = topic, .filter = std::string(workload.filter)});
  }

  [[nodiscard]] bool ready() const override { return session_.connected() && unconfirmed_ == 0; }
  bool publish(std::string_view topic, ByteView payload) override {
    return session_.try_publish({.topic = topic, .payload = payload});
  }
  void write(Bytes& out) override {
    const Instant now = std::chrono::steady_clock::now();
    session_.advance(now);
    while (session_.has_output()) session_.poll_output(out, now);
  }
  void read(ByteView& input, const OnMessage& on_message) override {
    session_.handle_bytes(std::exchange(input, {}), std::chrono::steady_clock::now());
    while (const std::optional<client::Event> event = session_.poll_event()) {
      if (const auto* delivered = std::get_if<client::Delivered>(&*event)) {
        for (auto cursor = delivered->messages(); !cursor.done();)
          on_message(cursor.next().payload());
        session_.consume(delivered->receipt);
      } else if (const auto* confirmed = std::get_if<client::Confirmed>(&*event)) {
        if (!confirmed->error.empty()) throw std::runtime_error(confirmed->error);
        --unconfirmed_;
      } else if (const auto* end = std::get_if<client::Disconnected>(&*event)) {
        throw std::runtime_error(end->reason);
      } else if (std::holds_alternative<client::Missed>(*event)) {
        throw std::runtime_error("Plait reported a gap");
      }
    }
  }

 private:
  client::Session session_;
  std::size_t unconfirmed_;
};

/// Whose packets wait in a buffer.
class BufferedSpeaker : public Speaker {
 public:
  [[nodiscard]] bool ready() const final { return awaited_ == 0; }
  void write(Bytes& out) final {
    if (out.empty()) out.swap(output_);
    out += output_;
    output_.clear();
  }

 protected:
  Bytes& output() { return output_; }
  void await_answer() { ++awaited_; }
  void take_answer() { --awaited_; }

 private:
  Bytes output_;
  std::size_t awaited_ = 0;
};

class NatsSpeaker final : public BufferedSpeaker {
 public:
  explicit NatsSpeaker(const Topics& subscriptions) {
    output() = cli::nats_greeting;
    for (std::size_t id = 0; id < subscriptions.size(); ++id)
      output() += fmt::format("SUB {} {}\r\n", subscriptions[id], id);
    output() += "PING\r\n";
    await_answer();
  }

  bool publish(std::string_view topic, ByteView payload) override {
    cli::put_nats_message(output(), topic, payload);
    return true;
  }
  void read(ByteView& input, const OnMessage& on_message) override {
    while (const std::optional<cli::NatsItem> item = cli::take_nats_item(input)) {
      if (item->payload) on_message(*item->payload);
      if (item->line == "PING") output() += "PONG\r\n";
      if (item->line == "PONG") take_answer();
    }
  }
};

class MqttSpeaker final : public BufferedSpeaker {
 public:
  static constexpr std::size_t most_in_flight = 1000;

  MqttSpeaker(const testing::mqtt::Hello& hello, unsigned qos, const Topics& subscriptions,
              ByteView properties)
      : qos_(qos), properties_size_(hello.level == 5 ? 1 : 0) {
    output() = testing::mqtt::connect(hello);
    await_answer();
    for (const std::string& topic : subscriptions) {
      output() += testing::mqtt::subscribe(hello.level, topic, qos, properties);
      await_answer();
    }
  }

  bool publish(std::string_view topic, ByteView payload) override {
    if (in_flight_ == most_in_flight) return false;
    in_flight_ += qos_;
    Bytes& out = output();
    out += static_cast<char>(0x30 | qos_ << 1);
    broker::mqtt::put_varint(out, 2 + topic.size() + 2 * qos_ + properties_size_ + payload.size());
    broker::mqtt::put_field(out, topic);
    if (qos_ > 0) broker::mqtt::put_number(out, 2, sent_++ % 0xFFFF + 1);
    out.append(properties_size_, '\0').append(payload);
    return true;
  }

  void read(ByteView& input, const OnMessage& on_message) override {
    while (!input.empty()) {
      ByteView rest = input.substr(1);
      const std::optional<std::uint32_t> size = broker::mqtt::take_varint(rest);
      if (!size || rest.size() < *size) return;
      take(static_cast<std::uint8_t>(input[0]) >> 4, rest.substr(0, *size), on_message);
      input = rest.substr(*size);
    }
  }

 private:
  void take(unsigned type, ByteView body, const OnMessage& on_message) {
    constexpr unsigned publish_type = 3;
    constexpr unsigned puback_type = 4;
    if (type == puback_type) {
      --in_flight_;
    } else if (type == publish_type) {
      broker::mqtt::Fields fields(body);
      fields.binary("the topic");
      if (qos_ > 0) output().append("\x40\x02").append(fields.take(2, "the identifier"));
      ByteView rest = fields.rest();
      if (properties_size_ > 0) rest.remove_prefix(broker::mqtt::take_varint(rest).value());
      on_message(rest);
    } else {
      take_answer();
    }
  }

  unsigned qos_;
  /// Of none.
  std::size_t properties_size_;
  std::size_t in_flight_ = 0;
  std::size_t sent_ = 0;
};

class RelaySpeaker final : public BufferedSpeaker {
 public:
  RelaySpeaker(std::size_t size, bool subscribes) : size_(size) {
    output() = subscribes ? relay_subscriber : relay_publisher;
  }

  bool publish(std::string_view /*topic*/, ByteView payload) override {
    output() += payload;
    return true;
  }
  void read(ByteView& input, const OnMessage& on_message) override {
    for (; input.size() >= size_; input.remove_prefix(size_)) on_message(input.substr(0, size_));
  }

 private:
  std::size_t size_;
};

}  // namespace

std::unique_ptr<Speaker> make_speaker(Side side, const Workload& workload, std::size_t number,
                                      const Topics& subscriptions) {
  if (side == Side::nats) return std::make_unique<NatsSpeaker>(subscriptions);
  if (side == Side::relay)
    return std::make_unique<RelaySpeaker>(workload.size, !subscriptions.empty());
  if (side == Side::plait_mqtt || side == Side::mosquitto)
    return make_mqtt_speaker({.id = fmt::format("bench{}", number), .level = 4}, workload.qos,
                             subscriptions);
  return std::make_unique<NativeSpeaker>(workload, number, subscriptions);
}

std::unique_ptr<Speaker> make_mqtt_speaker(const testing::mqtt::Hello& hello, unsigned qos,
                                           const Topics& subscriptions, ByteView properties) {
  return std::make_unique<MqttSpeaker>(hello, qos, subscriptions, properties);
}

}  // namespace plait::peers
