// Simulated brokers with disks, on which "t/#" is durable.
#pragma once

#include "scenario.hpp"

namespace plait::testing {

inline Texts part_of(const Texts& all, std::ptrdiff_t first, std::ptrdiff_t end) {
  return {all.begin() + first, all.begin() + end};
}

inline bool has_gap(const Inbox& inbox, GapCause cause) {
  return std::ranges::count(inbox.gaps, cause, &Gap::cause) > 0;
}

inline std::string position_after(const Inbox& inbox, const client::Delivered& last) {
  protocol::Position position = inbox.confirmation.value_or(client::Confirmed{}).start;
  const wire::Place& place = last.delivery->batch.place();
  position.pass(place.log(), place.first_offset() + last.wanted.end());
  return position.text();
}

struct Stored : Scenario {
  using Scenario::Scenario;

  void start_with_disks(std::initializer_list<std::string_view> links, qos::Policy policy = {},
                        const Shape& each = {.delay = 5ms}) {
    build(links, each);
    policy.pattern = "t/#";
    policy.delivery = qos::Delivery::durable;
    for (const char name : std::string_view("abcdefgh").substr(0, brokers().size())) {
      replace_disk(name);
      at(name).options.qos.policies = {policy};
      at(name).options.qos.lane_window = at(name).options.clients.window = 256 * KiB;
      at(name).options.overlay.forget_after = 20s;
    }
    REQUIRE_MESSAGE(converge(), discord());
    run_for(1s);
  }

  void replace_disk(char name) { at(name).disk = std::make_unique<Disk>(random().next()); }
  void restart(char name) {
    at(name).crash();
    at(name).start();
  }

  void store(char name, const Texts& payloads, const std::string& topic = "t/x") {
    Client& client = connect(name);
    publish_all(client, topic, payloads);
    REQUIRE(flushes(client));
  }

  /// Of all the logs that the broker holds.
  std::uint64_t bytes_at(char name) {
    std::uint64_t bytes = 0;
    for (const auto& [log, extent] : at(name).disk->load().logs) bytes += extent.bytes;
    return bytes;
  }

  Inbox& follow(Client& client, client::SubscriptionSpec spec) {
    if (spec.pattern.empty()) spec.pattern = "t/#";
    return confirmed(client, std::move(spec));
  }
  /// As the SDK asks for one: without the retained messages, which are in the logs too.
  Inbox& replay(char name, const std::string& from = "earliest") {
    return follow(connect(name), {.retained = false, .from = from});
  }

  /// Just these, in order, and no gap.
  void check_gets(const Inbox& inbox, const Texts& payloads) {
    CHECK(receives(inbox, payloads.size(), 2min));
    run_for(1s);
    CHECK(inbox.messages.size() == payloads.size());
    CHECK(inbox.payloads() == payloads);
    for (const Gap& gap : inbox.gaps)
      CHECK_MESSAGE(gap.cause == GapCause::unreachable, to_string(gap));
  }
};

}  // namespace plait::testing
