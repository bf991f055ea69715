// Heavy flows beside a bystander. Every setting has its default, unless a case says otherwise.
#pragma once

#include <ranges>

#include <fmt/format.h>

#include "scenario.hpp"

namespace plait::testing {

/// Counts messages whose payloads start with their numbers, and keeps none.
struct Tally {
  void watch(Inbox& watched) {
    inbox = &watched;
    watched.on_message = [this](const Message& message) {
      in_order = in_order && std::stoul(std::string(message.payload().substr(0, 9))) == count;
      ++count;
    };
  }
  [[nodiscard]] bool has(std::size_t all) const {
    return count == all && in_order && inbox->gaps.empty();
  }

  const Inbox* inbox = nullptr;
  std::size_t count = 0;
  bool in_order = true;
};

class Isolation : public Scenario {
 public:
  /// A client publishes this every 10 ms while time is run by flood().
  struct Flood {
    Client* client;
    std::function<std::string(std::size_t)> topic = [](std::size_t) { return "x"; };
    std::size_t size = 10'000;
    std::size_t per_step = 5;
    std::size_t sent = 0;
  };

  void trickle(Client& from, char to) {
    trickler_ = &from;
    subscribe(to, "y").on_message = [this](const Message& message) {
      const Instant sent{Duration(std::stoll(std::string(message.payload())))};
      slowest = std::max(slowest, now() - sent);
      --outstanding;
    };
  }

  void flood(Flood& heavy, Duration length) {
    for (const Instant end = now() + length; now() < end; run_for(10ms)) {
      for (std::size_t count = 0;
           count < heavy.per_step && heavy.client->unacknowledged() * heavy.size < 2 * MiB;
           ++count) {
        Bytes payload = std::to_string(heavy.sent) + ' ';
        payload.resize(heavy.size, '.');
        heavy.client->publish(heavy.topic(heavy.sent++), std::move(payload));
      }
      if (trickler_ == nullptr) continue;
      trickler_->publish("y", std::to_string(now().time_since_epoch().count()));
      ++outstanding;
    }
  }

  void check_bystander(Duration limit = 25ms) {
    run_for(limit);
    CHECK(outstanding == 0);
    CHECK(protocol::to_millis(slowest) < protocol::to_millis(limit));
  }

  Duration slowest{};
  int outstanding = 0;

 private:
  Client* trickler_ = nullptr;
};

}  // namespace plait::testing
