// Replay for MQTT 5 clients, by the user property `from`.
#include "stored_sessions.hpp"

namespace plait::testing {
namespace {

struct MqttReplay : StoredSessions {
  using StoredSessions::StoredSessions;

  MqttClient& replaying(char name, const std::string& from, unsigned qos = 1) {
    MqttClient& client = device(name);
    const MqttClient::Subscription& subscription = client.subscribe("t/#", qos, from);
    REQUIRE(soon([&] { return subscription.code.has_value(); }));
    CHECK(subscription.code == qos);
    return client;
  }
};

}  // namespace

TEST_CASE_FIXTURE(MqttReplay, "an MQTT client replays from wherever the command line can") {
  start_with_disks({"ab"});
  Client& reader = connect('b');
  const Inbox& inbox = follow(reader, {.from = "earliest"});
  std::string position;
  reader.on_event = [&](const client::Event& event) {
    const auto* delivered = std::get_if<client::Delivered>(&event);
    if (delivered != nullptr && position.empty()) position = position_after(inbox, *delivered);
  };
  store('a', {"old"});
  run_for(1min);
  store('a', {"new"});
  run_for(10s);
  const WallTime between = inbox.messages.at(1).time() - 30s;

  const MqttClient& all = replaying('b', "earliest", 0);
  const MqttClient& by_age = replaying('b', "30s", 2);
  const MqttClient& by_time = replaying('b', std::to_string(between.time_since_epoch() / 1s));
  const MqttClient& by_position = replaying('b', position);
  const MqttClient& from_now = replaying('b', "now");
  run_for(1s);
  store('a', {"live"});
  check_has(all, {"old", "new", "live"});
  for (const MqttClient* client : {&by_age, &by_time, &by_position})
    check_has(*client, {"new", "live"});
  check_has(from_now, {"live"});
}

TEST_CASE_FIXTURE(MqttReplay, "a session replays once, without the retained messages") {
  start_alone();
  Client& publisher = connect('a');
  publisher.retain("t/x", "kept");
  REQUIRE(flushes(publisher));
  run_for(1min);
  store('a', {"1"});
  MqttClient& client = replaying('a', "30s");
  check_has(client, {"1"});

  client.go_away();
  store('a', {"2"});
  SUBCASE("through an absence") {}
  SUBCASE("through a restart") {
    restart('a');
  }
  client.come_back();
  client.subscribe("t/#", 1, "30s");
  check_has(client, {"1", "2"});

  client.unsubscribe("t/#");
  client.subscribe("t/#", 1, "earliest");
  check_has(client, {"1", "2", "kept", "1", "2"});
}

TEST_CASE("a replay at QoS 2 gives each message once, whenever its broker dies") {
  for_each_crash([](Moment moment, std::size_t times) {
    MqttReplay test(times);
    test.start_with_disks({"ab"});
    const Texts history = numbered(40, 20 * KiB);
    test.store('a', history);
    MqttClient& client = test.device('b', {.receive_maximum = 4});
    client.subscribe("t/#", 2, "earliest");
    test.crash_and_start('b', moment, times * times);
    client.subscribe("t/#", 2, "earliest");
    test.check_has(client, history);
  });
}

}  // namespace plait::testing
