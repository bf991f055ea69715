// Whatever a client has had an acknowledgement for is still so after a crash right behind it.
#include <doctest/doctest.h>

#include "stored_sessions.hpp"

namespace plait::testing {

TEST_SUITE("Acknowledgements") {
  TEST_CASE("a QoS 2 publish is taken once, wherever its broker crashes") {
    for (const std::string topic : {"t/durable", "plain"}) {
      for_each_crash([&](Moment moment, std::size_t times) {
        StoredSessions sim(times);
        sim.start_alone();
        MqttClient& reader = sim.absentee('a', topic, 2);
        // With a window of one, each message has packet identifier 1.
        MqttClient& writer = sim.device('a', {.window = 1});
        for (const std::string& payload : numbered(3)) writer.publish(topic, payload, 2);
        sim.crash_and_start('a', moment, times);
        sim.settle(writer);
        CHECK(writer.count(Outcome::acknowledged) == 3);
        reader.come_back();
        sim.check_has(reader, numbered(3));
      });
    }
  }

  TEST_CASE("a work queue gets each message, wherever its broker crashes") {
    for (const bool by_mqtt : {false, true}) {
      CAPTURE(by_mqtt);
      for_each_crash([&](Moment moment, std::size_t times) {
        StoredSessions sim(times);
        sim.start_alone();
        const MqttClient& member = sim.listener('a', "$share/g/t/#", 2);
        MqttClient& device = sim.device('a');
        Client& writer = sim.connect('a');
        for (const std::string& payload : numbered(3)) {
          if (by_mqtt) {
            device.publish("t/x", payload, 2);
          } else {
            writer.publish("t/x", payload);
          }
        }
        sim.crash_and_start('a', moment, times);
        sim.settle(device);
        REQUIRE(sim.flushes(writer));
        // A job that was done just before the crash comes again.
        CHECK(sim.soon([&] {
          const Texts done = member.payloads();
          return std::set(done.begin(), done.end()) == std::set<std::string>{"0", "1", "2"};
        }));
        CHECK(member.violations() == Texts());
      });
    }
  }

  TEST_CASE("a retry reaches a group at a broker that has had it for another group") {
    for (const std::string topic : {"plain", "t/x"}) {
      CAPTURE(topic);
      StoredSessions sim;
      sim.start_with_disks({"ab"});
      const MqttClient& other = sim.listener('a', "$share/other/" + topic, 2);
      const MqttClient& far = sim.listener('a', "$share/g/" + topic, 2);
      Client& writer = sim.connect('b');
      Client& member = sim.connect('b');
      sim.confirmed(member, {.pattern = topic, .group = "g"});
      sim.cut_one_way(sim.at('b'), member);
      sim.cut_one_way(sim.at('b'), writer);
      writer.publish(topic, "0");
      REQUIRE(sim.soon([&] { return !other.received().empty(); }));
      sim.restart('b');
      sim.heal_one_way(sim.at('b'), writer);
      sim.check_has(far, {"0"});
      sim.check_has(other, {"0"});
    }
  }

  TEST_CASE("a group gets a durable message once, however often it is retried") {
    StoredSessions sim;
    sim.start_with_disks({"ab", "ac"}, {.copies = 3});
    const MqttClient& member = sim.listener('b', "$share/g/t/#", 2);
    Client& writer = sim.connect('a');
    sim.at('c').crash();
    for (const std::string& payload : numbered(3)) {
      writer.publish("t/x", payload);
      sim.run_for(8s);
      sim.restart('a');
    }
    sim.run_for(8s);
    sim.check_has(member, numbered(3));
  }

  TEST_CASE("a QoS 2 publish whose PUBREC waits for an earlier one is not published again") {
    StoredSessions sim;
    sim.start_with_disks({"ab", "ac"}, {.copies = 3});
    MqttClient& writer = sim.device('a');
    sim.at('c').crash();
    writer.publish("t/x", "waits for its copy", 1);
    writer.publish("plain", "0", 2);
    sim.run_for(1s);
    writer.go_away();
    sim.restart('a');
    sim.at('c').start();
    REQUIRE(sim.converge());
    const MqttClient& reader = sim.listener('b', "plain", 2);
    writer.come_back();
    writer.publish("plain", "1", 2);
    sim.check_has(reader, {"1"});
  }

  TEST_CASE("an origin stores the summary of a broker whose last run never sent one") {
    for (std::size_t writes = 1; writes <= 6; ++writes) {
      CAPTURE(writes);
      StoredSessions sim;
      sim.start_with_disks({"ab"});
      const MqttClient& reader = sim.listener('b', "plain");
      sim.at('b').crash();
      sim.at('b').start();
      sim.at('b').crash_at(Moment::wrote_to_broker, writes);
      REQUIRE(sim.soon([&] { return !sim.at('b').running(); }));
      sim.stop('a');
      sim.at('a').start();
      sim.store('a', {"0"}, "plain");
      sim.at('b').start();
      sim.check_has(reader, {"0"});
    }
  }

  TEST_CASE("messages that wait for a SUBACK go before they fill the client's buffer") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    MqttClient& reader = sim.device('a');
    Client& writer = sim.connect('a');
    sim.cut_one_way(sim.at('b'), sim.at('a'));
    const auto& asked = reader.subscribe("plain");
    sim.run_for(10ms);
    for (int count = 0; count < 4; ++count) writer.publish("plain", std::string(64 * KiB, 'x'));
    REQUIRE(sim.soon([&] { return !reader.received().empty(); }));
    CHECK(!asked.code.has_value());
  }

  TEST_CASE("a QoS 2 publish reaches another broker once, wherever its own crashes") {
    for_each_crash([&](Moment moment, std::size_t times) {
      StoredSessions sim(times);
      sim.start_with_disks({"ab"}, {}, {.delay = 100us});
      const MqttClient& reader = sim.listener('b', "plain", 2);
      MqttClient& writer = sim.device('a');
      for (const std::string& payload : numbered(3)) writer.publish("plain", payload, 2);
      sim.crash_and_start('a', moment, times);
      sim.settle(writer);
      sim.run_for(2s);
      const Texts payloads = reader.payloads();
      CHECK(std::ranges::adjacent_find(payloads, std::greater_equal()) == payloads.end());
      if (payloads.size() < 3) CHECK(!reader.gaps().empty());
    });
  }

  TEST_CASE("a QoS 2 subscriber gets each message once, wherever its broker crashes") {
    for_each_crash([&](Moment moment, std::size_t times) {
      StoredSessions sim(times);
      sim.start_alone();
      const MqttClient& reader = sim.listener('a', "plain", 2, {.receive_maximum = 1});
      Client& writer = sim.connect('a');
      publish_all(writer, "plain", numbered(4));
      sim.crash_and_start('a', moment, times);
      REQUIRE(sim.flushes(writer));
      writer.publish("plain", "4");
      sim.check_has(reader, numbered(5));
    });
  }

  TEST_CASE("a subscription that was granted, or ended, is so after a crash") {
    StoredSessions sim;
    sim.start_alone();
    MqttClient& reader = sim.listener('a', "old");
    const auto& granted = reader.subscribe("new");
    REQUIRE(sim.run_until([&] { return granted.code.has_value(); }));
    sim.restart('a');
    sim.run_for(1s);
    sim.settle(reader);
    reader.unsubscribe("old");
    REQUIRE(sim.run_until([&] { return reader.settled(); }));
    sim.restart('a');
    sim.store('a', {"no"}, "old");
    sim.store('a', {"yes"}, "new");
    sim.check_has(reader, {"yes"});
  }

  TEST_CASE("a retained message that was acknowledged is there after a crash") {
    StoredSessions sim;
    sim.start_alone();
    const auto& sent = sim.device('a', {.lasting = false}).publish({"state", "open", 1, true});
    REQUIRE(sim.run_until([&] { return sent.outcome == Outcome::acknowledged; }));
    sim.restart('a');
    sim.check_has(sim.listener('a', "state"), {"open"});
  }

  TEST_CASE("a durable message is retained, wherever its broker crashes") {
    for_each_crash([&](Moment moment, std::size_t times) {
      StoredSessions sim(times);
      sim.start_alone();
      MqttClient& writer = sim.device('a');
      writer.publish({"t/state", "open", 2, true});
      sim.crash_and_start('a', moment, times);
      sim.settle(writer);
      sim.check_has(sim.listener('a', "t/state"), {"open"});
    });
  }

  TEST_CASE("the last durable message is retained, though the clock goes back in the crash") {
    for_each_crash([&](Moment moment, std::size_t times) {
      StoredSessions sim(times);
      sim.start_with_disks({"ab"}, {}, {.delay = 100us});
      Client& writer = sim.connect('a');
      writer.retain("t/x", "old");
      sim.at('a').crash_at(moment, times);
      if (!sim.soon([&] { return !sim.at('a').running(); }, 300ms)) sim.at('a').crash();
      sim.cut(sim.at('a'), sim.at('b'));
      sim.at('a').step_wall_clock(-24h);
      sim.at('a').start();
      writer.retain("t/x", "new");
      REQUIRE(sim.flushes(writer));
      sim.heal(sim.at('a'), sim.at('b'));
      REQUIRE(sim.converge());
      sim.run_for(5s);
      sim.check_has(sim.listener('b', "t/x"), {"new"});
    });
  }

  TEST_CASE("a replay has the messages behind a retained one, and ends on the newest") {
    StoredSessions sim;
    sim.start_alone();
    MqttClient& writer = sim.device('a');
    for (const std::string& payload : numbered(3)) writer.publish({"t/state", payload, 1, true});
    sim.settle(writer);
    sim.check_gets(sim.follow(sim.connect('a'), {.from = "earliest"}), {"2", "0", "1", "2"});
  }

  TEST_CASE("a large retained message is refused while the disk is full") {
    StoredSessions sim;
    sim.start_alone();
    MqttClient& writer = sim.device('a');
    sim.at('a').disk->full = true;
    writer.publish("t/x", "no room");
    sim.settle(writer);
    const auto& large = writer.publish({"large", std::string(100 * KiB, 'x'), 1, true});
    const auto& small = writer.publish({"small", "x", 1, true});
    sim.settle(writer);
    CHECK(large.outcome == Outcome::refused);
    CHECK(small.outcome == Outcome::acknowledged);
  }

  TEST_CASE("a broken disk holds back only the acknowledgements that need it") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    MqttClient& reader = sim.absentee('b', "plain");
    const Inbox& inbox = sim.subscribe('b', "plain");
    MqttClient& writer = sim.device('b', {.lasting = false});
    sim.at('b').disk->broken = true;
    const auto& local = writer.publish("plain", "local");
    const Texts remote = numbered(100, 10 * KiB);
    sim.store('a', remote, "plain");
    CHECK(sim.receives(inbox, remote.size() + 1));
    CHECK(local.outcome == Outcome::pending);
    sim.at('b').disk->broken = false;
    sim.settle(writer);
    sim.run_for(5s);
    sim.restart('b');
    reader.come_back();
    CHECK(sim.soon([&] { return reader.received().size() == remote.size() + 1; }));
  }

  TEST_CASE("the repeat of a QoS 2 publish that still waits shares its refusal") {
    StoredSessions sim;
    // The broker takes no publish before it is ready.
    sim.start_alone([](config::NodeOptions& options) { options.overlay.join_wait = 5s; });
    MqttClient& writer = sim.device('a');
    sim.at('a').disk->full = true;
    const auto& sent = writer.publish("t/x", "order", 2);
    sim.run_for(100ms);
    writer.vanish(Peers::reset);
    writer.come_back();
    REQUIRE(sim.soon([&] { return sent.outcome != Outcome::pending; }));
    CHECK(sent.sends == 2);
    CHECK(sent.outcome == Outcome::refused);
    CHECK(sent.code == 0x97);
  }

  TEST_CASE("version 3.1.1 acknowledges only the retained messages that there is room for") {
    for (const unsigned qos : {1U, 2U}) {
      StoredSessions sim;
      sim.start_alone([](config::NodeOptions& options) { options.clients.retained = 64 * KiB; });
      MqttClient& writer = sim.device('a', {.v5 = false, .window = 200});
      for (const std::string& name : numbered(200)) writer.publish({"t/" + name, name, qos, true});
      sim.run_for(2s);
      Texts acknowledged;
      for (const auto& each : writer.published()) {
        if (each.outcome == Outcome::acknowledged) acknowledged.push_back(each.message.payload);
      }
      CHECK(acknowledged.size() > 100);
      CHECK(acknowledged.size() < 200);
      CHECK(!writer.disconnections().empty());
      sim.check_gets(sim.follow(sim.connect('a'), {.retained = false, .from = "earliest"}),
                     acknowledged);
    }
  }

  TEST_CASE("a repeated frame is refused as the first was, even if there is room by then") {
    StoredSessions sim;
    sim.start_alone([](config::NodeOptions& options) { options.clients.retained = 4 * KiB; });
    MqttClient& other = sim.device('a');
    other.publish({"big", std::string(3 * KiB, 'x'), 1, true});
    sim.settle(other);
    const auto frame_of = [](std::string_view topic, const std::string& payload) {
      Bytes record;
      protocol::append_record(record, {.topic = topic, .payload = payload, .retain = true});
      return protocol::encode_frame(wire::PublishT{.first_sequence = 1, .count = 1}, record);
    };
    for (int connection = 0; connection < 2; ++connection) {
      Caller& caller = sim.call('a');
      caller.send_frame(
          wire::ClientHelloT{.min_version = 1, .max_version = 1, .publisher = PublisherId{7}});
      sim.run_for(100ms);
      caller.send(frame_of("second", std::string(2 * KiB, 'y')));
      sim.run_for(100ms);
      CHECK(caller.heard(wire::Content::Refused));
      other.publish({"big", "", 1, true});
      sim.settle(other);
    }
  }
}

}  // namespace plait::testing
