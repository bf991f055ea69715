// No restart makes a broker send a stored session a message at QoS 0 twice (MQTT 5.0, 3.8.4).
#include <doctest/doctest.h>

#include "stored_sessions.hpp"

namespace plait::testing {

TEST_SUITE("At most once") {
  TEST_CASE("a durable message at QoS 0 does not come again from its log") {
    for (const unsigned granted : {0U, 1U, 2U}) {
      CAPTURE(granted);
      StoredSessions sim;
      sim.start_with_disks({"ab"});
      const MqttClient& reader = sim.listener('b', "t/#", granted);
      MqttClient& writer = sim.device('a');
      for (const std::string& payload : numbered(20)) {
        writer.publish("t/x", payload, 0);
        sim.run_for(500us);
      }
      REQUIRE(sim.soon([&] { return reader.received().size() == 20; }));
      sim.restart('b');
      sim.check_has(reader, numbered(20));
    }
  }

  TEST_CASE("a publisher's retry does not come again after the subscriber's broker restarts") {
    for (const char home : {'a', 'b'}) {
      CAPTURE(home);
      StoredSessions sim;
      sim.start_with_disks({"ab"});
      const MqttClient& reader = sim.listener(home, "plain", 0);
      Client& writer = sim.connect('a');
      sim.store('a', {"0"}, "plain");
      sim.cut_one_way(sim.at('a'), writer);
      writer.publish("plain", "1");
      REQUIRE(sim.soon([&] { return reader.received().size() == 2; }));
      sim.restart('a');
      sim.restart('b');
      sim.run_for(3s);
      sim.heal_one_way(sim.at('a'), writer);
      REQUIRE(sim.flushes(writer));
      writer.publish("plain", "2");
      sim.check_has(reader, numbered(3));
    }
  }

  TEST_CASE("a retry that the earlier run cannot have had is delivered") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    const MqttClient& reader = sim.listener('b', "plain", 0);
    sim.restart('b');
    sim.run_for(3s);
    Client& writer = sim.connect('a');
    writer.publish("plain", "0");
    REQUIRE(sim.flushes(writer));
    sim.cut_one_way(writer, sim.at('a'));
    writer.publish("plain", "1");
    sim.run_for(100ms);
    sim.restart('a');
    sim.heal_one_way(writer, sim.at('a'));
    sim.check_has(reader, numbered(2));
  }

  TEST_CASE("what an origin sends again to a restarted broker does not come again") {
    for (const auto& [published, granted] : {std::pair(0U, 1U), std::pair(2U, 0U)}) {
      CAPTURE(published);
      StoredSessions sim;
      sim.start_with_disks({"ab"});
      const MqttClient& reader = sim.listener('b', "plain", granted);
      MqttClient& writer = sim.device('a');
      sim.cut_one_way(sim.at('b'), sim.at('a'));
      writer.publish("plain", "0", published);
      REQUIRE(sim.soon([&] { return !reader.received().empty(); }));
      sim.restart('b');
      REQUIRE(sim.soon([&] { return reader.connacks().size() == 2; }));
      sim.heal_one_way(sim.at('b'), sim.at('a'));
      REQUIRE(sim.converge());
      writer.publish("plain", "1", published);
      sim.check_has(reader, numbered(2));
    }
  }

  TEST_CASE("a member of a group that is no work queue gets nothing twice") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    const MqttClient& member = sim.listener('b', "$share/g/plain", 0);
    sim.cut_one_way(sim.at('b'), sim.at('a'));
    sim.store('a', {"0"}, "plain");
    REQUIRE(sim.soon([&] { return !member.received().empty(); }));
    sim.restart('b');
    REQUIRE(sim.soon([&] { return member.connacks().size() == 2; }));
    sim.heal_one_way(sim.at('b'), sim.at('a'));
    REQUIRE(sim.converge());
    sim.store('a', {"1"}, "plain");
    sim.check_has(member, numbered(2));
  }

  TEST_CASE("what an origin has stored for a broker, which had it already, does not come again") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    const MqttClient& reader = sim.listener('b', "plain", 0);
    sim.cut_one_way(sim.at('b'), sim.at('a'));
    sim.store('a', {"0"}, "plain");
    REQUIRE(sim.soon([&] { return !reader.received().empty(); }));
    sim.stop('a');
    sim.restart('b');
    sim.heal_one_way(sim.at('b'), sim.at('a'));
    sim.run_for(3s);
    sim.at('a').start();
    REQUIRE(sim.converge());
    sim.store('a', {"1"}, "plain");
    sim.check_has(reader, numbered(2));
  }

  TEST_CASE("new durable messages come although the restarted broker is not ready yet") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    sim.at('b').options.overlay.join_wait = 10s;
    const MqttClient& reader = sim.listener('b', "t/#", 0);
    sim.store('a', {"0"});
    REQUIRE(sim.soon([&] { return !reader.received().empty(); }));
    // Each finds the other starting, and waits for its own `join_wait`.
    sim.restart('a');
    sim.restart('b');
    REQUIRE(sim.soon([&] { return reader.connacks().size() == 2; }));
    sim.run_for(500ms);
    sim.store('a', {"1"});
    sim.check_has(reader, numbered(2));
  }

  TEST_CASE("a copy that lags does not take a subscription back in its origin's log") {
    StoredSessions sim;
    sim.start_with_disks({"ab"}, {.copies = 2});
    const MqttClient& reader = sim.listener('b', "t/#", 0);
    sim.store('a', {"0"});
    sim.at('b').disk->full = true;
    sim.connect('a').publish("t/x", "1");
    REQUIRE(sim.soon([&] { return reader.received().size() == 2; }));
    sim.at('a').crash();
    sim.restart('b');
    sim.at('b').disk->full = false;
    sim.run_for(15s);
    sim.at('a').start();
    REQUIRE(sim.converge());
    sim.run_for(3s);
    sim.store('a', {"2"});
    sim.check_has(reader, numbered(3));
  }
}

}  // namespace plait::testing
