// A consumer that is behind has a buffer and the store, and a gap only once it is stuck.
#include "isolation.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Isolation, "a subscriber that pauses in a burst loses nothing") {
  start({"ab"});
  for (const Duration pause : {2s, 10s, 25s}) {
    Client& reader = connect('b');
    Tally tally;
    Inbox& inbox = subscribe(reader, "x");
    tally.watch(inbox);
    Flood heavy{.client = &connect('a'), .size = 100'000, .per_step = 10};
    flood(heavy, 100ms);
    reader.pause(pause);
    flood(heavy, pause + 200ms);
    CHECK(heavy.sent * heavy.size > 64 * MiB);
    CHECK(soon([&] { return tally.has(heavy.sent); }));
    reader.unsubscribe(inbox);
  }
}

TEST_CASE_FIXTURE(Isolation, "a subscriber has a gap only once it is stuck") {
  start({"a"});
  Client& stuck = connect('a');
  const Inbox& inbox = subscribe(stuck, "x");
  stuck.set_pace(0);
  Flood heavy{&connect('a')};
  flood(heavy, 29s);
  CHECK(at('a').status().counters.at("dropped_for_client") == 0);
  flood(heavy, 2s);
  CHECK(at('a').status().counters.at("dropped_for_client") > 0);
  CHECK(std::ranges::count_if(at('a').log(), [](const overlay::Log& line) {
          return line.text.ends_with("is stuck: its publishers go on, and it gets gaps");
        }) == 1);
  stuck.set_pace(std::nullopt);
  CHECK(soon([&] { return !inbox.gaps.empty(); }));
}

TEST_CASE_FIXTURE(Isolation, "an MQTT client that acknowledges steadily stays, however far away") {
  defaults.clients.buffer = defaults.clients.window = 256 * KiB;
  defaults.qos.stuck_after = 5s;
  start({"a"});
  MqttClient& device = add_mqtt_client(at('a'), {.receive_maximum = 10});
  shape(device, at('a'), {.delay = 75ms});
  device.subscribe("x");
  REQUIRE(soon([&] { return device.settled(); }));
  // One batch takes it 15 s.
  Flood heavy{.client = &connect('a'), .size = 30, .per_step = 1000};
  flood(heavy, 100ms);
  CHECK(soon([&] { return device.received().size() == heavy.sent; }, 3min));
  CHECK(device.disconnections().empty());
  CHECK(device.gaps().empty());
}

TEST_CASE_FIXTURE(Isolation, "absent sessions stay within memory, and the losers get gaps") {
  defaults.qos.memory = 32 * MiB;
  build({"a"});
  bool stored = false;
  SUBCASE("without a store") {}
  SUBCASE("with a store, which takes it all, also through a restart") {
    stored = true;
    at('a').disk = std::make_unique<Disk>(1);
  }
  REQUIRE(converge());
  std::vector<MqttClient*> devices;
  for (int number = 0; number < 100; ++number) {
    MqttClient& device = *devices.emplace_back(&add_mqtt_client(at('a')));
    device.subscribe(fmt::format("x/{}", number));
    REQUIRE(run_until([&] { return device.settled(); }));
    device.go_away();
  }
  trickle(connect('a'), 'a');
  Flood heavy{.client = &connect('a'),
              .topic = [](std::size_t number) { return fmt::format("x/{}", number % 100); },
              .per_step = 100};
  std::size_t most = 0;
  while (heavy.sent < 10'000) {
    heavy.per_step = std::min<std::size_t>(100, 10'000 - heavy.sent);
    flood(heavy, 10ms);
    most = std::max(most, at('a').status().memory_bytes);
  }
  REQUIRE(flushes(*heavy.client));
  check_bystander();
  CHECK(most < 32 * MiB);
  if (stored) {
    at('a').crash();
    at('a').start();
    run_for(1s);
    CHECK(at('a').status().memory_bytes < 32 * MiB);
  }

  std::size_t received = 0;
  for (MqttClient* device : devices) {
    device->come_back();
    REQUIRE(soon([&] { return device->received().size() == 100 || !device->gaps().empty(); }));
    run_for(200ms);
    std::size_t lost = 0;
    for (const MqttClient::Notice& gap : device->gaps()) lost += gap.count.value_or(0);
    CHECK(device->received().size() + lost == 100);
    CHECK(std::ranges::is_sorted(device->received(), {}, [](const auto& each) {
      return std::stoul(each.payload.substr(0, 9));
    }));
    received += device->received().size();
  }
  CHECK(received >= (stored ? 10'000 : 2000));
}

TEST_CASE_FIXTURE(Isolation, "a backlog goes to the store before its publisher waits") {
  defaults.clients.buffer = defaults.clients.window;
  defaults.qos.spill = 32 * MiB;
  build({"a"});
  at('a').disk = std::make_unique<Disk>(1);
  std::size_t taken = 36 * MiB;
  Flood heavy{nullptr};
  SUBCASE("up to its limit") {}
  SUBCASE("however small the buffer") {
    at('a').options.clients.buffer = at('a').options.clients.window = 64 * KiB;
    at('a').options.qos.spill = taken = 4 * MiB;
    heavy = {.client = nullptr, .size = 4000, .per_step = 1};
  }
  SUBCASE("and to half of the disk") {
    at('a').disk->capacity = 32 * MiB;
    taken = 18 * MiB;
  }
  REQUIRE(converge());
  Client& reader = connect('a');
  Tally tally;
  tally.watch(subscribe(reader, "x"));
  reader.set_pace(0);
  heavy.client = &connect('a');
  flood(heavy, 15s);
  CHECK(heavy.sent * heavy.size > taken - 2 * MiB);
  CHECK(heavy.sent * heavy.size < taken + 6 * MiB);
  CHECK(at('a').status().memory_bytes < 8 * MiB);

  reader.set_pace(std::nullopt);
  CHECK(soon([&] { return tally.has(heavy.sent); }));
  CHECK(soon([&] { return at('a').disk->used() < 64 * KiB; }));
}

TEST_CASE_FIXTURE(Isolation, "a site's backlog goes to the store, and outlasts a shutdown there") {
  defaults.qos.lane_window = 1 * MiB;
  defaults.qos.destination_buffer = 4 * MiB;
  defaults.qos.spill = 16 * MiB;
  build({"ab"});
  at('a').disk = std::make_unique<Disk>(1);
  REQUIRE(converge());
  Tally tally;
  tally.watch(subscribe('b', "x"));
  cut(at('a'), at('b'));
  Flood heavy{&connect('a')};
  flood(heavy, 3s);
  REQUIRE(flushes(*heavy.client, 100ms));
  CHECK(at('a').status().memory_bytes < 4 * MiB);
  SUBCASE("its publisher waits only at the limit") {
    flood(heavy, 5s);
    CHECK(heavy.sent * heavy.size > 19 * MiB);
    CHECK(heavy.sent * heavy.size < 23 * MiB);
  }
  SUBCASE("through a shutdown") {
    at('a').shut_down();
    REQUIRE(soon([&] { return !at('a').running(); }));
    at('a').start();
    SUBCASE("and a long absence") {
      run_for(40s);
    }
    SUBCASE("and a short one") {}
    flood(heavy, 200ms);
    CHECK(at('a').status().memory_bytes < 4 * MiB);
  }
  heal(at('a'), at('b'));
  CHECK(soon([&] { return tally.has(heavy.sent); }));
  CHECK(soon([&] { return at('a').disk->used() < 64 * KiB; }));
}

}  // namespace plait::testing
