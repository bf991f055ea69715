// A budgeted stream of 200 messages a second from a to one other site, over links with faults.
#pragma once

#include "scenario.hpp"

namespace plait::testing {

class WideArea : public Scenario {
 public:
  static constexpr Duration spacing = 5ms;

  struct Result {
    double on_time = 0;
    /// On all links and with all headers, for each byte of payload.
    double bytes = 0;
    Duration median{};
    /// From the start of the stream to the last late message.
    Duration late_until{};
  };

  using Scenario::Scenario;

  /// Starts the overlay, and subscribes to "t" at `to`.
  void open(std::initializer_list<std::string_view> links, const Shape& each, qos::Policy policy,
            char to = 'b') {
    policy.pattern = "t";
    budget_ = policy.budget.value_or(0s);
    defaults.qos.policies = {policy};
    start(links, each);
    inbox = &subscribe(to, "t");
    publisher_ = &connect('a');
    run_for(3s);
  }
  void open_mesh(const Shape& each, const qos::Policy& policy) {
    open({"ab", "ac", "ad", "ae", "bc", "bd", "be", "cd", "ce", "de"}, each, policy);
  }

  /// Every message has to arrive once and in order.
  Result stream(Duration length, std::size_t size = 200, Duration interval = spacing) {
    const std::size_t first = inbox->messages.size();
    const Traffic before = traffic();
    Texts payloads = numbered(length / interval, size);
    for (const std::string& payload : payloads) {
      publisher_->publish("t", payload);
      run_for(interval);
    }
    Result result{.bytes = static_cast<double>((traffic() - before).wire_bytes()) /
                           static_cast<double>(payloads.size() * size)};
    REQUIRE(receives(*inbox, first + payloads.size(), 120s));
    const Texts received = inbox->payloads();
    CHECK(std::ranges::equal(std::span(received).subspan(first), payloads));
    CHECK(inbox->gaps.empty());

    std::vector<Duration> latencies;
    for (std::size_t i = 0; i < payloads.size(); ++i) {
      latencies.push_back(inbox->messages[first + i].latency());
      if (latencies.back() > budget_) result.late_until = interval * static_cast<int>(i + 1);
    }
    std::ranges::sort(latencies);
    result.median = latencies[latencies.size() / 2];
    result.on_time =
        static_cast<double>(std::ranges::upper_bound(latencies, budget_) - latencies.begin()) /
        static_cast<double>(latencies.size());
    return result;
  }

  /// Offers that much on "bulk" from a to b, from now on.
  const Inbox& offer_bulk(protocol::Bandwidth rate) {
    constexpr std::size_t size = 16 * KiB;
    const Inbox& bulk = subscribe('b', "bulk");
    every(rate.time_for(size), [&publisher = connect('a')] {
      publisher.publish("bulk", Bytes(size, 'x'));
      return true;
    });
    return bulk;
  }
  static double megabits(const Inbox& bulk) {
    return static_cast<double>(bulk.messages.size()) * 16 * KiB * 8 / 1e6;
  }

  /// The status of the link, as its first broker gives it.
  boost::json::value link_status(char from, char to) {
    const boost::json::value status = ask(from, "status");
    for (const boost::json::value& each : status.at("links").as_array()) {
      if (each.at("from").as_string()[0] == from && each.at("to").as_string()[0] == to) return each;
    }
    return {};
  }
  std::uint64_t counter(char broker, const std::string& name) {
    return at(broker).status().counters.at(name);
  }

  const Inbox* inbox = nullptr;

 private:
  Duration budget_{};
  Client* publisher_ = nullptr;
};

}  // namespace plait::testing
