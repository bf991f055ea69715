#include "bystander.hpp"

namespace plait::isolation {
namespace {

constexpr Duration bystander_interval = 5ms;
constexpr std::string_view probe = "probe";

}  // namespace

Bystander::Bystander(Door from, Door to, std::string topic)
    : topic_(std::move(topic)),
      subscriber_(connect(to, {{{topic_, ""}}}, std::bind_front(&Bystander::take, this))),
      publisher_(connect(from)) {
  // NATS confirms a subscription before its other servers know of it.
  const bool reached = lab::eventually([&] {
    publisher_->publish(topic_, probe);
    publisher_->serve(0s);
    subscriber_->serve(0s);
    return reached_.load();
  });
  if (!reached) throw std::runtime_error("a bystander gets nothing");
  listener_ = std::async(std::launch::async, [this] {
    while (listening_) subscriber_->serve(20ms);
  });
  sender_ = std::async(std::launch::async, [this] { publish(); });
}

void Bystander::publish() {
  for (Instant due = Clock::now(); publishing_; due += bystander_interval, ++sent_) {
    std::this_thread::sleep_until(due);
    const std::string payload = std::to_string(due.time_since_epoch().count());
    while (!publisher_->publish(topic_, payload) && listening_) publisher_->serve(1ms);
    publisher_->serve(0s);
  }
}

void Bystander::take(ByteView payload) {
  reached_ = true;
  if (payload == probe) return;
  latency_.add(Clock::now() - Instant(Duration(std::stoll(std::string(payload)))));
  ++received_;
}

Bystander::Result Bystander::finish() {
  publishing_ = false;
  sender_.get();
  std::ignore = lab::eventually([&] {
    publisher_->serve(0s);
    return received_ >= sent_;
  });
  listening_ = false;
  listener_.get();
  subscriber_.reset();
  if (received_ > sent_) throw std::runtime_error("a bystander got a message twice");
  return {latency_, sent_ - received_};
}

}  // namespace plait::isolation
