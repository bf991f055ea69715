// A stored MQTT session is whole after its broker's restart.
#include <doctest/doctest.h>

#include "stored_sessions.hpp"

namespace plait::testing {

TEST_SUITE("Stored sessions") {
  TEST_CASE("a session still listens for notices after a restart") {
    StoredSessions sim;
    sim.start_alone([](config::NodeOptions& options) {
      options.clients.window = options.clients.buffer = 64 * KiB;
      options.qos.spill = 0;
    });
    MqttClient& reader = sim.absentee('a', "plain");
    sim.stop('a');
    sim.at('a').start();
    for (int round = 0; round < 2; ++round) {
      sim.store('a', numbered(100, 1 * KiB), "plain");
      sim.run_for(2s);
    }
    // The gap waits for room in the queue, and is stored all the same.
    sim.restart('a');
    reader.come_back();
    REQUIRE(sim.soon([&] { return !reader.gaps().empty(); }));
    CHECK(StoredSessions::causes(reader) == Texts{"slow_consumer"});
    CHECK(reader.received().size() + reader.gaps()[0].count.value_or(0) == 200);
    CHECK(reader.gaps()[0].qos == 1);
  }

  TEST_CASE("a queue goes on in the store, while its client is away and after a restart") {
    StoredSessions sim;
    sim.start_alone([](config::NodeOptions& options) {
      options.clients.window = options.clients.buffer = 64 * KiB;
    });
    MqttClient& reader = sim.absentee('a', "plain");
    for (int round = 0; round < 3; ++round) {
      for (int burst = 0; burst < 20; ++burst) sim.store('a', numbered(5, 1 * KiB), "plain");
      sim.restart('a');
    }
    reader.come_back();
    CHECK(sim.soon([&] { return reader.received().size() == 300; }));
    CHECK(reader.gaps().empty());
  }

  TEST_CASE("messages that a session's own filters have yet to see outlast a crash") {
    StoredSessions sim;
    sim.start_alone();
    MqttClient& reader = sim.device('a');
    const auto filter = [](int number) {
      return "$where/name LIKE '_" + std::to_string(number) + "'/plain";
    };
    for (int number = 0; number < 1000; ++number) reader.subscribe(filter(number));
    sim.settle(reader);
    // This leaves room among the shared filters for the one that the messages pass.
    for (int number = 0; number < 40; ++number) reader.unsubscribe(filter(number));
    sim.settle(reader);
    reader.go_away();
    sim.at('a').cpu = Cpu{.turn = 1ms};
    const Texts payloads(500, R"({"name":"x40"})");
    sim.store('a', payloads, "plain");
    REQUIRE(sim.counter('a', "delivered") < payloads.size() / 2);
    sim.at('a').crash();
    sim.at('a').cpu.reset();
    sim.at('a').start();
    reader.come_back();
    sim.check_has(reader, payloads);
  }

  TEST_CASE("expired messages make room in a full queue") {
    StoredSessions sim;
    sim.start_alone([](config::NodeOptions& options) {
      options.clients.window = options.clients.buffer = 64 * KiB;
    });
    MqttClient& reader = sim.absentee('a', "plain");
    MqttClient& writer = sim.device('a', {.lasting = false});
    for (const std::string& payload : numbered(100, 1 * KiB))
      writer.publish({"plain", payload, 1, false, 5s});
    sim.run_for(10s);
    for (const std::string& payload : numbered(10)) writer.publish("plain", payload);
    sim.settle(writer);
    CHECK(sim.counter('a', "expired") + sim.counter('a', "dropped_for_client") == 100);
    CHECK(sim.stored_bytes('a') < 16 * KiB);
    sim.restart('a');
    reader.come_back();
    sim.check_has(reader, numbered(10));
  }

  TEST_CASE("absent sessions share one stored copy of a message, which goes with the last") {
    for (const std::string topic : {"t/durable", "plain"}) {
      StoredSessions sim;
      sim.start_alone();
      sim.at('a').options.clients.window = 4 * MiB;
      std::vector<MqttClient*> readers(60);
      for (MqttClient*& reader : readers) reader = &sim.absentee('a', topic);
      const Texts payloads = numbered(20, 100 * KiB);
      sim.store('a', payloads, topic);
      for (int run = 0; run < 2; ++run) {
        sim.run_for(1s);
        CHECK(sim.stored_bytes('a') > 2000 * KiB);
        CHECK(sim.stored_bytes('a') < 2400 * KiB);
        sim.restart('a');
      }
      for (MqttClient* reader : readers) reader->come_back();
      sim.check_has(*readers.front(), payloads);
      sim.check_has(*readers.back(), payloads);
      CHECK(sim.stored_bytes('a') < 100 * KiB);
    }
  }

  TEST_CASE("sessions that want different messages of a batch get their own after a restart") {
    StoredSessions sim;
    sim.start_alone();
    std::vector<MqttClient*> readers;
    for (const std::string& name : numbered(4)) readers.push_back(&sim.absentee('a', "n/" + name));
    Client& writer = sim.connect('a');
    const Texts payloads = numbered(4, 1 * KiB);
    for (std::size_t at = 0; at < 4; ++at) writer.publish(fmt::format("n/{}", at), payloads[at]);
    REQUIRE(sim.flushes(writer));
    sim.restart('a');
    for (std::size_t at = 0; at < 4; ++at) {
      readers[at]->come_back();
      sim.check_has(*readers[at], {payloads[at]});
    }
  }

  TEST_CASE("a session with many subscriptions is stored in small pieces, which go with it") {
    StoredSessions sim;
    sim.start_alone();
    MqttClient& reader = sim.device('a');
    for (int number = 1; number <= 20'000; ++number) {
      reader.subscribe(fmt::format("n/{}", number));
      if (number % 500 == 0) sim.settle(reader);
    }
    Disk& disk = *sim.at('a').disk;
    const auto values = disk.load().values;
    CHECK(
        std::ranges::all_of(values, [](const auto& each) { return each.second.size() < 1 * KiB; }));
    disk.largest = {};
    reader.subscribe("n/more");
    sim.settle(reader);
    sim.restart('a');
    sim.store('a', {"last"}, "n/19999");
    sim.store('a', {"more"}, "n/more");
    sim.check_has(reader, {"last", "more"});
    CHECK(disk.largest.bytes < 16 * KiB);

    reader.go_away();
    reader.options.lasting = false;
    reader.come_back();
    sim.run_for(1s);
    reader.go_away();
    sim.run_for(5s);
    CHECK(disk.load().values.size() < 50);
    CHECK(disk.largest.keys < 5000);
  }

  TEST_CASE("a delayed will waits through a restart, for the device or for its time") {
    for (const bool clean : {true, false}) {
      for (const bool returns : {true, false}) {
        StoredSessions sim;
        sim.start_alone();
        const MqttClient& watcher = sim.listener('a', "status", 2);
        MqttClient& device =
            sim.device('a', {.will = MqttMessage{"status", "gone", 2}, .will_delay = 300s});
        clean ? sim.stop('a') : sim.at('a').crash();
        if (!returns) device.vanish();
        sim.at('a').start();
        sim.run_for(290s);
        CHECK(watcher.received().empty());
        sim.run_for(20s);
        sim.check_has(watcher, returns ? Texts() : Texts{"gone"});
      }
    }
  }

  TEST_CASE("a copy of a store publishes no will of the original's devices") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    const Inbox& inbox = sim.subscribe('b', "status");
    sim.device('a', {.will = MqttMessage{"status", "gone"}});
    Broker& clone = sim.add_broker("c");
    clone.disk = sim.at('a').disk->copy();
    sim.link(clone, sim.at('b'));
    REQUIRE(sim.converge());
    sim.run_for(5s);
    CHECK(inbox.messages.empty());
  }

  TEST_CASE("thousands of durable subscriptions catch up after a restart") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    MqttClient& reader = sim.device('b');
    for (const std::string& name : numbered(3000)) reader.subscribe("t/" + name);
    sim.settle(reader);
    sim.stop('b');
    sim.store('a', {"first"}, "t/0");
    sim.store('a', {"last"}, "t/2999");
    sim.at('b').start();
    CHECK(sim.soon([&] { return reader.received().size() == 2; }));
  }

  TEST_CASE("a will is published once, however often its broker is killed") {
    for_each_crash([&](Moment moment, std::size_t times) {
      StoredSessions sim(times);
      sim.start_alone();
      const std::string topic = times % 2 == 0 ? "t/status" : "status";
      const MqttClient& watcher = sim.listener('a', topic, 2);
      MqttClient& device =
          sim.device('a', {.v5 = false, .lasting = false, .will = MqttMessage{topic, "gone", 2}});
      sim.at('a').crash();
      device.vanish();
      sim.at('a').start();
      sim.crash_and_start('a', moment, times);
      sim.check_has(watcher, {"gone"});
    });
  }

  TEST_CASE("no wall clock ends a session or a message early") {
    StoredSessions sim;
    sim.start_alone();
    MqttClient& reader = sim.listener('a', "plain", 1, {.session_expiry = 3600s});
    reader.go_away();
    MqttClient& writer = sim.device('a', {.lasting = false});
    writer.publish({"plain", "fresh", 1, false, 600s});
    sim.settle(writer);
    sim.at('a').step_wall_clock(30 * 24h);
    sim.stop('a');
    sim.at('a').step_wall_clock(30 * 24h);
    sim.at('a').start();
    reader.come_back();
    sim.check_has(reader, {"fresh"});
  }

  TEST_CASE("a durable message at QoS 2 comes once, though its broker stops with a full disk") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    MqttClient& reader = sim.listener('b', "t/x", 2);
    reader.hold_acknowledgements(true);
    sim.at('b').disk->full = true;
    Texts payloads = numbered(50, 1 * KiB);
    sim.store('a', payloads);
    // A whole batch of small messages fits the store's reserve, and the next message does not.
    CHECK(sim.soon([&] { return reader.received().size() == payloads.size(); }));
    sim.store('a', {payloads.emplace_back(100 * KiB, 'd')});
    sim.run_for(1s);
    sim.restart('b');
    reader.hold_acknowledgements(false);
    sim.run_for(5s);
    sim.at('b').disk->full = false;
    sim.check_has(reader, payloads);
    CHECK(reader.gaps().empty());
  }

  TEST_CASE("a queue grows in memory while the disk is full") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    MqttClient& reader = sim.listener('b', "plain");
    reader.subscribe("t/x");
    sim.settle(reader);
    reader.go_away();
    sim.at('b').disk->full = true;
    Client& refused = sim.connect('b');
    refused.publish("t/other", "no room");
    REQUIRE(sim.flushes(refused));
    // Only the first fits the store's reserve.
    const Texts payloads = {"small", std::string(100 * KiB, 'd'), std::string(100 * KiB, 'p')};
    sim.store('b', {payloads[0]}, "plain");
    sim.store('a', {payloads[1]}, "t/x");
    sim.run_for(1s);
    sim.store('b', {payloads[2]}, "plain");

    SUBCASE("and is stored when there is room again") {
      sim.at('b').disk->full = false;
      sim.run_for(5s);
      sim.restart('b');
      reader.come_back();
      sim.check_has(reader, payloads);
      CHECK(reader.gaps().empty());
    }
    SUBCASE("at once, so that a shutdown right after it loses nothing") {
      sim.at('b').disk->full = false;
      REQUIRE(sim.run_until([&] { return sim.at('b').logged("can be written again"); }));
      sim.stop('b');
      sim.at('b').start();
      reader.come_back();
      sim.check_has(reader, payloads);
      CHECK(reader.gaps().empty());
    }
    SUBCASE("and a crash gives a gap, and the durable messages again") {
      sim.restart('b');
      reader.come_back();
      sim.check_has(reader, {payloads[0], payloads[1]});
      REQUIRE(!reader.gaps().empty());
      CHECK(reader.gaps()[0].cause == "session_lost");
      CHECK(sim.counter('b', "dropped_for_client") > 0);
    }
  }

  TEST_CASE("a session whose store was rolled back is told, and takes a reused identifier") {
    StoredSessions sim;
    sim.start_with_disks({"ab"});
    MqttClient& reader = sim.listener('b', "plain", 2);
    MqttClient& writer = sim.device('b');
    const auto& first = writer.publish("plain", "0", 2);
    REQUIRE(sim.run_until([&] { return first.outcome == Outcome::acknowledged; }));
    std::unique_ptr<Disk> snapshot = sim.at('b').disk->copy();
    sim.run_for(2min);
    sim.at('b').crash();
    sim.at('b').disk = std::move(snapshot);
    sim.at('b').start();
    writer.publish("plain", "1", 2);
    REQUIRE(sim.soon([&] { return reader.payloads().back() == "1" && !reader.gaps().empty(); }));
    CHECK(StoredSessions::causes(reader) == Texts{"session_lost"});
  }
}

}  // namespace plait::testing
