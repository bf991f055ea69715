// Nobody waits for a stranger. Every setting has its default, unless a case says otherwise.
#include <ranges>

#include <fmt/format.h>

#include "scenario.hpp"

namespace plait::testing {
namespace {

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

}  // namespace

TEST_CASE_FIXTURE(Isolation, "a slow subscriber slows its own publisher, and no other topic") {
  start({"ab"});
  char site = 'a';
  Flood heavy{&connect('a')};
  Client* light = &connect('a');
  SUBCASE("within one broker") {}
  SUBCASE("across a link") {
    site = 'b';
  }
  SUBCASE("not even of the same client") {
    site = 'b';
    light = heavy.client;
  }
  SUBCASE("with a new topic for each message") {
    site = 'b';
    light = heavy.client;
    heavy.topic = [](std::size_t number) { return fmt::format("x/{}", number); };
  }
  Client& slow = connect(site);
  Tally tally;
  tally.watch(subscribe(slow, "x/#"));
  slow.set_pace(100'000);
  trickle(*light, site);
  flood(heavy, 30s);
  check_bystander();
  CHECK(heavy.sent * heavy.size > 64 * MiB);
  CHECK(heavy.sent * heavy.size < 72 * MiB);

  const boost::json::value holdup = ask(site, "status").at("holding_back").at(0);
  CHECK(std::string(holdup.at("client").as_string()) == slow.name());
  CHECK(holdup.at("topic").as_string().starts_with("x"));
  CHECK(request(site, "metrics")
            .text.find(fmt::format("plait_client_holding_back_seconds{{client=\"{}\",topic=\"x",
                                   slow.name())) != std::string::npos);
  CHECK(std::ranges::count_if(at(site).log(), [](const overlay::Log& line) {
          return line.text.find("holds back the publishers of \"x") != std::string::npos;
        }) == 1);

  slow.set_pace(std::nullopt);
  CHECK(soon([&] { return tally.has(heavy.sent); }));
  run_for(2s);
  CHECK(ask(site, "status").at("holding_back").as_array().empty());
}

TEST_CASE_FIXTURE(Isolation, "a slow subscriber's filter holds no stranger under its pattern") {
  defaults.clients.buffer = defaults.clients.window;
  start({"ab"});
  Client& slow = connect('b');
  subscribe(slow, "#", "$topic = 'x'").on_message = [](const Message&) {};
  slow.set_pace(100'000);
  trickle(connect('a'), 'b');
  Flood heavy{&connect('a')};
  flood(heavy, 10s);
  check_bystander();
  CHECK(heavy.sent * heavy.size < 10 * MiB);
}

TEST_CASE_FIXTURE(Isolation, "a narrow or dead site delays nothing for a third") {
  start({"ab", "ac"});
  subscribe('b', "x").on_message = [](const Message&) {};
  trickle(connect('a'), 'c');
  SUBCASE("behind 1 Mbit/s") {
    shape(at('a'), at('b'), {.delay = 5ms, .rate = {1'000'000}});
  }
  SUBCASE("killed") {
    at('b').crash(Peers::left_waiting);
  }
  Flood heavy{&connect('a')};
  flood(heavy, 25s);
  check_bystander();
  CHECK(heavy.sent * heavy.size < 72 * MiB);
  CHECK(ask('a', "status").at("holding_back").at(0).at("broker") == "b");
}

TEST_CASE_FIXTURE(Isolation, "a light flow does not wait behind a heavy one on a narrow link") {
  build({"ab", "bc"});
  shape(at('b'), at('c'), {.delay = 5ms, .rate = {8'000'000}});
  at('b').options.overlay.peers.back().bandwidth = {8'000'000};
  REQUIRE(converge());
  Tally tally;
  tally.watch(subscribe('c', "x/#"));
  Flood heavy{&connect('a')};
  SUBCASE("of one topic") {}
  SUBCASE("of many") {
    heavy.topic = [](std::size_t number) { return fmt::format("x/{}", number); };
  }
  trickle(connect('a'), 'c');
  // What it has put into the shared lane before it was known to be heavy goes first.
  flood(heavy, 1s);
  CHECK(std::exchange(slowest, {}) < 400ms);
  flood(heavy, 4s);
  check_bystander();
  CHECK(soon([&] { return tally.has(heavy.sent); }, 1min));
}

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

TEST_CASE_FIXTURE(Isolation, "a client with many filters gets just what each passes, in order") {
  build({"ab"});
  SUBCASE("on a reliable topic") {}
  SUBCASE("on a durable one") {
    at('a').disk = std::make_unique<Disk>(1);
    at('a').options.qos.policies = {{.pattern = "x", .delivery = qos::Delivery::durable}};
    SUBCASE("that fits its buffer") {}
    SUBCASE("that overruns it") {
      at('b').options.clients.window = at('b').options.clients.buffer = 64 * KiB;
    }
  }
  REQUIRE(converge());
  constexpr std::size_t filters = 400;
  Client& costly = connect('b');
  std::vector<const Inbox*> inboxes;
  inboxes.reserve(filters);
  for (std::size_t number = 0; number < filters; ++number)
    inboxes.push_back(&costly.subscribe("x", fmt::format("name LIKE '%x{}.%'", number)));
  REQUIRE(soon([&] { return inboxes.back()->confirmation.has_value(); }));
  run_for(1s);
  const auto payload = [](std::size_t n) {
    return fmt::format(R"({{"name":"x{}.","n":{},"pad":"{:200}"}})", n % filters, n, "");
  };
  Client& publisher = connect('a');
  for (std::size_t number = 0; number < 3 * filters; ++number)
    publisher.publish("x", payload(number));

  for (std::size_t number = 0; number < filters; ++number) {
    REQUIRE(receives(*inboxes[number], 3));
    REQUIRE((inboxes[number]->payloads() ==
             Texts{payload(number), payload(number + filters), payload(number + 2 * filters)}));
    REQUIRE(inboxes[number]->gaps.empty());
  }
}

TEST_CASE_FIXTURE(Isolation,
                  "a subscriber's budget expires only its own copies, while it is there") {
  defaults.qos.policies = {{.pattern = "t", .delivery = qos::Delivery::timely}};
  start({"ab"});
  const Inbox& plain = subscribe('b', "t");
  Client& hasty = connect('b');
  const Inbox& own = confirmed(hasty, {.pattern = "t", .budget = 1ms});
  Client& publisher = connect('a');
  publisher.publish("t", "one");
  REQUIRE(receives(plain, 1));
  run_for(10ms);
  CHECK(own.messages.empty());
  CHECK(own.gaps.at(0).cause == GapCause::expired);
  CHECK(ask('a', "route", {"topic", "t", "to", "b"}).at("budget_from_subscriber") == true);

  hasty.pause(1min);
  at('b').break_connections(hasty);
  run_for(1s);
  CHECK(ask('a', "route", {"topic", "t", "to", "b"}).at("budget_from_subscriber") == false);
  publisher.publish("t", "two");
  CHECK(receives(plain, 2));
  CHECK(plain.gaps.empty());
  CHECK(plain.notices.empty());
}

TEST_CASE_FIXTURE(Isolation, "a latest subscription slows nobody, and ends on each last value") {
  start({"ab"});
  Client& reader = connect('b');
  SUBCASE("a slow application") {
    reader.set_pace(20'000);
  }
  SUBCASE("a narrow link") {
    shape(at('a'), at('b'), {.delay = 5ms, .rate = {1'000'000}});
  }
  std::map<std::string, std::size_t> last;
  bool ascending = true;
  Inbox& inbox = confirmed(reader, {.pattern = "x/#", .latest = true});
  inbox.on_message = [&](const Message& message) {
    const std::size_t number = std::stoul(std::string(message.payload().substr(0, 9)));
    ascending = ascending && std::exchange(last[std::string(message.topic())], number) <= number;
  };
  // One topic is far busier than the other nineteen.
  const auto topic = [](std::size_t number) {
    return fmt::format("x/{}", number % 10 == 0 ? number / 10 % 19 : 19);
  };
  Flood heavy{.client = &connect('a'), .topic = topic, .size = 1000, .per_step = 50};
  flood(heavy, 30s);
  CHECK(heavy.sent == 150'000);
  CHECK(std::ranges::min(std::views::values(last)) > 50'000);
  run_for(20s);
  std::map<std::string, std::size_t> published;
  for (std::size_t number = 0; number < heavy.sent; ++number) published[topic(number)] = number;
  CHECK(last == published);
  CHECK(ascending);
  CHECK(inbox.gaps.empty());
}

TEST_CASE_FIXTURE(Isolation,
                  "a latest subscription whose topics never repeat has only its buffer") {
  defaults.clients.buffer = defaults.clients.window = 1 * MiB;
  start({"a"});
  Client& slow = connect('a');
  const Inbox& inbox = confirmed(slow, {.pattern = "x/#", .latest = true});
  slow.set_pace(100'000);
  Flood heavy{&connect('a'), [](std::size_t number) { return fmt::format("x/{}", number); }};
  flood(heavy, 5s);
  CHECK(heavy.sent == 2500);
  CHECK(at('a').status().memory_bytes < 5 * MiB);
  slow.set_pace(std::nullopt);
  CHECK(soon([&] { return !inbox.gaps.empty(); }));
}

TEST_CASE_FIXTURE(Isolation, "a slow subscriber holds back no topic that it may not read") {
  using enum config::Action;
  defaults.clients.buffer = defaults.clients.window = 1 * MiB;
  defaults.access.anonymous = true;
  defaults.access.rules = {{{"anonymous"}, true, {publish}, "#"},
                           {{"anonymous"}, true, {subscribe}, "x"}};
  start({"a"});
  Client& slow = connect('a');
  Scenario::subscribe(slow, "#");
  slow.set_pace(0);
  Flood heavy{&connect('a')};
  flood(heavy, 2s);
  REQUIRE(heavy.client->unacknowledged() > 0);
  Client& stranger = connect('a');
  stranger.publish("y", "not for it");
  CHECK(flushes(stranger, 100ms));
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
