// Work queues on simulated brokers with disks.
#pragma once

#include <boost/json/serialize.hpp>

#include "stored.hpp"

namespace plait::testing {

using Bag = std::multiset<std::string>;

inline Bag bag_of(const Texts& texts) {
  return {texts.begin(), texts.end()};
}

struct Queued : Stored {
  /// A member that settles only as the test says.
  struct Hand {
    Client& client;
    Inbox& inbox;

    void ack(std::size_t index) const { client.settle(inbox.messages.at(index), {}); }
    void refuse(std::size_t index, const std::string& reason = {}) const {
      client.settle(inbox.messages.at(index), {wire::Verdict::refused, reason});
    }
  };

  Hand hire(char name, const std::string& filter = {}, const std::string& from = {}) {
    Client& client = connect(name);
    return {client,
            follow(client, {.filter = filter, .group = "g", .from = from, .settles = true})};
  }
  /// A member that does each job at once, and puts it into `done`.
  Client& employ(char name, Bag& done, const std::string& filter = {}) {
    Client& client = connect(name);
    Inbox& inbox =
        client.subscribe({.pattern = "t/#", .filter = filter, .group = "g", .settles = true});
    inbox.on_message = [&client, &done](const Message& job) {
      done.emplace(job.payload());
      client.settle(job, {});
    };
    REQUIRE(run_until([&] { return inbox.confirmation.has_value(); }));
    return client;
  }
  /// Leaves a queue without members.
  void found_queue(char name, const std::string& filter = {}) {
    const Hand first = hire(name, filter);
    first.client.unsubscribe(first.inbox);
    run_for(1s);
  }
  MqttClient& share(char name, MqttOptions options = {}, unsigned qos = 1) {
    MqttClient& client = add_mqtt_client(at(name), std::move(options));
    client.subscribe("$share/g/t/#", qos);
    REQUIRE(run_until([&] { return client.settled(); }));
    return client;
  }
  Inbox& dead_letters(char name) {
    return confirmed(connect(name), {.pattern = "$dead/g/#", .from = "earliest"});
  }

  boost::json::object show(char name = 'a') {
    const boost::json::value answer = ask(name, "group show", {"name", "g"});
    REQUIRE_MESSAGE(answer.is_object(), boost::json::serialize(answer));
    return answer.as_object();
  }
  void check_does(const Bag& done, const Texts& jobs) {
    CHECK(soon([&] { return done.size() >= jobs.size(); }, 1min));
    run_for(2s);
    CHECK(done.size() == jobs.size());
    CHECK(done == bag_of(jobs));
  }
};

}  // namespace plait::testing
