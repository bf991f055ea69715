#include "endpoint.hpp"

#include <atomic>

#include <fmt/format.h>
#include <plait/client.hpp>

#include "peers/connection.hpp"
#include "protocol/base/units.hpp"
#include "raw_socket.hpp"

namespace plait::isolation {
namespace {

using OnMessage = peers::Speaker::OnMessage;

class SdkEndpoint final : public Endpoint {
 public:
  SdkEndpoint(Door door, const Subscriber& subscriber, OnMessage on_message)
      : on_message_(std::move(on_message)),
        client_({.brokers = {fmt::format("127.0.0.1:{}", door.port)}, .close_timeout = 0s}) {
    for (const auto& [topic, filter] : subscriber.interests) {
      subscriptions_.push_back(client_.subscribe(
          topic, [this](const Message& message) { on_message_(message.payload()); },
          {.filter = filter, .budget = subscriber.budget, .on_gap = [this](const Gap&) {
             ++gaps_;
           }}));
    }
    if (!subscriptions_.empty() && !subscriptions_.back().wait_confirmed(2min))
      throw std::runtime_error("a subscription was not confirmed");
  }
  ~SdkEndpoint() override { client_.close(); }

  bool publish(std::string_view topic, ByteView payload) override {
    return client_.try_publish(topic, payload);
  }
  void serve(Duration timeout) override { std::this_thread::sleep_for(timeout); }
  [[nodiscard]] std::size_t gaps() const override { return gaps_; }

 private:
  OnMessage on_message_;
  std::atomic<std::size_t> gaps_ = 0;
  Client client_;
  std::vector<Subscription> subscriptions_;
};

std::unique_ptr<peers::Speaker> speaker_for(Dialect dialect, const Subscriber& subscriber) {
  std::vector<std::string> topics;
  topics.reserve(subscriber.interests.size());
  for (const auto& [topic, filter] : subscriber.interests)
    topics.push_back(filter.empty() ? topic : fmt::format("$where/{}/{}", filter, topic));
  if (dialect == Dialect::nats) return peers::make_speaker(peers::Side::nats, {}, 0, topics);
  const Bytes budget =
      subscriber.budget
          ? testing::mqtt::user_property("budget", protocol::format_duration(*subscriber.budget))
          : "";
  return peers::make_mqtt_speaker({.id = subscriber.id,
                                   .clean = subscriber.id.empty(),
                                   .properties = subscriber.connect_properties},
                                  1, topics, budget);
}

class SocketEndpoint final : public Endpoint {
 public:
  SocketEndpoint(Door door, const Subscriber& subscriber, OnMessage on_message)
      : on_message_(std::move(on_message)),
        connection_(door.port, peers::Side::plait, false, speaker_for(door.dialect, subscriber)) {
    for (const Instant limit = Clock::now() + 2min; !connection_.speaker().ready(); exchange(1ms)) {
      if (Clock::now() > limit) throw std::runtime_error("a subscription was not confirmed");
    }
  }

  bool publish(std::string_view topic, ByteView payload) override {
    if (unflushed_ >= 64 * KiB && !connection_.flush()) return false;
    unflushed_ = unflushed_ % (64 * KiB) + payload.size();
    return connection_.speaker().publish(topic, payload);
  }
  void serve(Duration timeout) override { exchange(timeout); }

 private:
  void exchange(Duration timeout) {
    connection_.flush();
    if (!testing::is_readable(connection_.socket(), timeout)) return;
    connection_.receive(on_message_);
    connection_.flush();
  }

  OnMessage on_message_;
  peers::Connection connection_;
  std::size_t unflushed_ = 0;
};

}  // namespace

std::unique_ptr<Endpoint> connect(Door door, const Subscriber& subscriber, OnMessage on_message) {
  if (door.dialect == Dialect::sdk)
    return std::make_unique<SdkEndpoint>(door, subscriber, std::move(on_message));
  return std::make_unique<SocketEndpoint>(door, subscriber, std::move(on_message));
}

}  // namespace plait::isolation
