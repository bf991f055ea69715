// Nobody waits for a stranger.
#include "isolation.hpp"

namespace plait::testing {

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
  CHECK(holdup.at("address").is_string());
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
  char site = 'b';
  int others = 0;
  SUBCASE("with one filter") {}
  SUBCASE("with so many that they run in its outbox") {
    others = 40;
    SUBCASE("across a link") {}
    SUBCASE("within one broker") {
      site = 'a';
    }
  }
  Client& slow = connect(site);
  for (int number = 0; number < others; ++number)
    subscribe(slow, "#", fmt::format("$topic = 'z{}'", number));
  subscribe(slow, "#", "$topic = 'x'").on_message = [](const Message&) {};
  slow.set_pace(100'000);
  trickle(connect('a'), site);
  Flood heavy{&connect('a')};
  flood(heavy, 10s);
  check_bystander();
  CHECK(heavy.sent * heavy.size < 10 * MiB);
}

TEST_CASE_FIXTURE(Isolation,
                  "a topic that waited with many others goes on once its consumer does") {
  defaults.clients.buffer = defaults.clients.window = 256 * KiB;
  start({"a"});
  Client& paused = connect('a');
  Client& slow = connect('a');
  subscribe(paused, "#").on_message = subscribe(slow, "x/#").on_message = [](const Message&) {};
  paused.set_pace(0);
  slow.set_pace(10'000);
  Flood heavy{&connect('a'), [](std::size_t number) { return fmt::format("x/{}", number); }, 1000};
  trickle(*heavy.client, 'a');
  flood(heavy, 2s);
  REQUIRE(outstanding > 0);
  paused.set_pace(std::nullopt);
  flood(heavy, 1s);
  slowest = {};
  flood(heavy, 1s);
  check_bystander();
}

TEST_CASE_FIXTURE(Isolation, "a subscriber that is behind holds no topic that it has left") {
  defaults.clients.buffer = defaults.clients.window;
  start({"ab"});
  Client& slow = connect('b');
  Inbox& left = subscribe(slow, "y");
  left.on_message = subscribe(slow, "x").on_message = [](const Message&) {};
  slow.set_pace(10'000);
  Flood heavy{&connect('a'), [](std::size_t number) { return number % 2 == 0 ? "x" : "y"; }};
  flood(heavy, 3s);
  slow.unsubscribe(left);
  run_for(1s);
  trickle(connect('a'), 'b');
  heavy.topic = [](std::size_t) { return "x"; };
  heavy.client = &connect('a');
  flood(heavy, 3s);
  check_bystander();
}

TEST_CASE_FIXTURE(Isolation, "a stranger's burst is taken while others' messages fill the intake") {
  defaults.clients.buffer = defaults.clients.window;
  defaults.qos.memory = 32 * MiB;
  start({"a"});
  Client& slow = connect('a');
  subscribe(slow, "x").on_message = [](const Message&) {};
  slow.set_pace(10'000);
  for (int count = 0; count < 12; ++count) {
    Flood held{&connect('a')};
    subscribe(*held.client, "replies");
    flood(held, 1s);
  }

  REQUIRE(at('a').status().counters.at("clients_cut_off") > 0);

  Client& stranger = connect('a');
  Tally tally;
  tally.watch(subscribe(stranger, "y"));
  Flood burst{&stranger, [](std::size_t) { return "y"; }, 10'000, 50};
  at('a').pause(10ms);
  flood(burst, 10ms);
  run_for(25ms);
  CHECK(tally.has(50));
}

TEST_CASE_FIXTURE(Isolation, "what a full intake refuses at QoS 0 is a gap for its subscribers") {
  defaults.clients.buffer = defaults.clients.window;
  defaults.qos.memory = 32 * MiB;
  start({"ab"});
  Client& slow = connect('a');
  subscribe(slow, "x").on_message = [](const Message&) {};
  const Inbox& near = subscribe('a', "x");
  const Inbox& far = subscribe('b', "x");
  const Inbox& stranger = subscribe('a', "y");
  slow.set_pace(10'000);
  const auto refused = [&] { return at('a').status().counters.at("publishes_refused"); };
  std::size_t sent = 0;
  for (; refused() < 3; ++sent) {
    REQUIRE(sent < 500);
    MqttClient& device = add_mqtt_client(at('a'));
    device.publish("x", Bytes(200 * KiB, 'x'), 0);
    run_for(30ms);
  }
  slow.set_pace(std::nullopt);
  for (const Inbox* inbox : {&near, &far}) {
    CHECK(receives(*inbox, sent - refused()));
    run_for(2s);
    std::size_t lost = 0;
    for (const Gap& gap : inbox->gaps) lost += gap.count;
    CHECK(lost == refused());
    CHECK(inbox->messages.size() + lost == sent);
  }
  CHECK(stranger.gaps.empty());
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

TEST_CASE_FIXTURE(Isolation, "a flow that changes lanes twice keeps its order at every site") {
  build({"ab", "ac"});
  shape(at('a'), at('c'), {.delay = 5ms, .rate = {800'000}});
  at('a').options.overlay.peers.back().bandwidth = {800'000};
  shape(at('a'), at('b'), {.delay = 50ms});
  REQUIRE(converge());
  subscribe('b', "x/#").on_message = subscribe('c', "bulk").on_message = [](const Message&) {};
  const Inbox& marked = subscribe(connect('c'), "x/q", "mark > 0");
  Flood bulk{&connect('a'), [](std::size_t) { return "bulk"; }};
  Flood heavy{&connect('a'), [](std::size_t number) { return fmt::format("x/{}", number); }};
  flood(bulk, 30ms);
  heavy.client->publish("x/q", R"({"mark":1})");
  flood(heavy, 200ms);
  heavy.topic = [](std::size_t) { return "x/q"; };
  flood(heavy, 200ms);
  heavy.client->publish("x/q", R"({"mark":2})");
  REQUIRE(marked.messages.empty());
  REQUIRE(receives(marked, 2));
  CHECK((marked.payloads() == Texts{R"({"mark":1})", R"({"mark":2})"}));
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

TEST_CASE_FIXTURE(Scenario, "a heavy flow that was long silent keeps its order when it goes on") {
  start({"ab"}, {.delay = 20ms, .rate = 2'000'000});
  const Inbox& inbox = subscribe('b', "t");
  Client& client = connect('a');
  Texts sent = numbered(100, 20 * KiB);
  publish_all(client, "t", sent);
  run_for(1min);
  for (const std::string& payload : {std::string(60 * KiB, 'x'), std::string("last")}) {
    client.publish("t", sent.emplace_back(payload));
    run_for(10ms);
  }
  REQUIRE(receives(inbox, sent.size()));
  CHECK(inbox.messages.back().payload().size() == sent.back().size());
}

}  // namespace plait::testing
