// What an edge publishes before it has heard of a policy or a subscription.
#include "rig.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Edged, "an edge that has never linked keeps what it acknowledges") {
  settle();
  const Inbox& live = subscribe('c', "live");
  add_edge('x', "ab");
  cut_off('x');
  at('x').start();
  run_for(10s);
  const Texts all = numbered(400, 100);
  for (const std::string topic : {"t/x", "live"}) send('x', topic, part_of(all, 0, 100));
  restart('x');
  for (const std::string topic : {"t/x", "live"}) send('x', topic, part_of(all, 100, 200));
  shut_down('x');
  at('x').start();
  for (const std::string topic : {"t/x", "live"}) send('x', topic, part_of(all, 200, 400));
  restart('x');
  const Inbox& at_site = subscribe('x', "t/x");
  bring_back('x');
  settle();
  check_gets(live, all);
  CHECK(at_site.messages.empty());
  check_gets(replay('c'), all);
  check_gets(replay('x'), all);

  // It has no second copy to send.
  shut_down('x');
  for (const auto& [key, value] : at('x').disk->load().values) CHECK(!key.starts_with("owed/"));
}

TEST_CASE_FIXTURE(Edged, "a long first backlog is kept in pages") {
  settle();
  add_edge('x', "a", {.delay = 1ms}).options.qos.destination_buffer = 4 * MiB;
  cut_off('x');
  at('x').start();
  run_for(10s);
  const Texts all = numbered(1100, 64 * KiB);
  send('x', "t/x", all);
  std::size_t in_records = 0;
  for (const auto& [key, value] : at('x').disk->load().values)
    in_records += key.starts_with("owed/") ? value.size() : 0;
  CHECK(in_records < 32 * MiB);
  restart('x');
  bring_back('x');
  settle();
  check_gets(replay('a'), all);
}

TEST_CASE_FIXTURE(Edged, "a subscription that an edge hears of late gets a gap if it missed any") {
  start_two();
  send('x', "up/used", {"{}"});
  send('x', "up/unused", {"{}"});
  const Inbox& older = subscribe('c', "up/used", "n = 1");
  run_for(2min);
  std::function<void()> end = [&] { bring_back('x'); };
  SUBCASE("it is cut off") {
    cut_off('x');
    run_for(1min);
  }
  SUBCASE("it restarts meanwhile") {
    cut_off('x');
    run_for(1min);
    end = [&] {
      shut_down('x');
      bring_back('x');
      at('x').start();
    };
  }
  SUBCASE("its link stalls for a few seconds") {
    cut_off('x');
  }
  SUBCASE("only the way to it stalls") {
    for (const char hub : {'a', 'b'}) cut_one_way(at(hub), at('x'));
  }
  Texts late;
  Inbox& newer = subscribe('c', "up/used");
  newer.on_message = [&](const Message& message) {
    CHECK(newer.gaps.size() == 1);
    late.emplace_back(message.payload());
  };
  const Inbox& at_edge = subscribe('y', "up/#");
  const Inbox& idle = subscribe('c', "up/unused");
  send('x', "up/used", {R"({"n":0})", R"({"n":1})"});
  end();
  settle();
  send('x', "up/used", {R"({"n":2})"});
  CHECK(receives(at_edge, 2));
  run_for(1s);
  CHECK(late == Texts{R"({"n":1})", R"({"n":2})"});
  for (const Inbox* inbox : {&std::as_const(newer), &at_edge}) {
    REQUIRE(inbox->gaps.size() == 1);
    CHECK(inbox->gaps[0].origin == "x");
  }
  check_gets(older, {R"({"n":1})"});
  check_gets(idle, {});
}

TEST_CASE_FIXTURE(Edged,
                  "the first message of an idle edge that missed a subscription is told of") {
  add_edge('x', "a");
  settle();
  Client& publisher = connect('x');
  send('x', "up", {"unread"});
  run_for(1s);
  cut_off('x');
  const Inbox& inbox = subscribe('c', "up");
  publisher.publish("up", "omitted");
  REQUIRE(flushes(publisher));
  run_for(5s);
  bring_back('x');
  CHECK(soon([&] { return has_gap(inbox, GapCause::origin_lost); }, 1min));
}

TEST_CASE_FIXTURE(Edged, "an edge that crashes before it has saved a hub's gap gives it again") {
  add_edge('x', "a");
  settle();
  MqttClient& device = add_mqtt_client(at('x'));
  device.subscribe("down", 1);
  REQUIRE(run_until([&] { return device.settled(); }));
  const auto times_served = [&] {
    return std::ranges::count(at('x').log(), "hub a serves this edge", &overlay::Log::text);
  };
  // A commit that a crash interrupts may or may not be on disk.
  for (int round = 0; round < 6; ++round) {
    CAPTURE(round);
    const std::size_t gaps = device.gaps().size();
    device.go_away();
    run_for(1s);
    at('a').crash();
    send('c', "down", {"lost"});
    const auto served = times_served();
    at('a').start();
    REQUIRE(run_until([&] { return times_served() > served; }, 1min));
    at('x').crash(Peers::left_waiting);
    run_for(1s);
    REQUIRE(status('a', "/edges/serving") == 1);
    at('x').start();
    settle();
    device.come_back();
    run_for(5s);
    CHECK(device.gaps().size() > gaps);
  }
}

TEST_CASE_FIXTURE(Edged, "an edge's crash is told of though no hub knew its topics") {
  add_edge('x', "a");
  settle();
  const Inbox& inbox = subscribe('c', "new");
  cut_off('x');
  SUBCASE("its hub remembers it") {}
  SUBCASE("its hub has restarted") {
    shut_down('a');
    at('a').start();
  }
  run_for(1min);
  send('x', "new", {"lost"});
  run_for(1s);
  restart('x');
  run_for(10s);
  shut_down('x');
  at('x').start();
  bring_back('x');
  CHECK(soon([&] { return std::ranges::count(inbox.gaps, "x", &Gap::origin) > 0; }, 1min));
}

TEST_CASE_FIXTURE(Edged, "the crash of an edge without a store gives a gap on all that it owns") {
  set_rules();
  add_edge('x', "a").disk.reset();
  settle();
  const Inbox& own = subscribe('c', "up/x/new");
  const Inbox& stranger = subscribe('c', "up/y/new");
  cut_off('x');
  send('x', "up/x/new", {"lost"});
  restart('x');
  bring_back('x');
  CHECK(soon([&] { return has_gap(own, GapCause::origin_lost); }, 1min));
  check_gets(stranger, {});
}

TEST_CASE_FIXTURE(Edged, "an edge without a store gives a gap if it could have run unseen") {
  add_edge('x', "a").disk.reset();
  SUBCASE("its hub has a store") {}
  SUBCASE("its hub has none") {
    at('a').disk.reset();
  }
  settle();
  const Inbox& inbox = subscribe('c', "up");
  send('x', "up", {"first"});
  REQUIRE(receives(inbox, 1));
  shut_down('x');
  at('x').start();
  settle();
  CHECK(inbox.gaps.empty());

  shut_down('x');
  run_for(100ms);
  cut_off('x');
  at('x').start();
  send('x', "up", {"lost"});
  restart('x');
  bring_back('x');
  send('x', "up", {"next"});
  REQUIRE(receives(inbox, 2, 1min));
  CHECK(inbox.payloads() == Texts{"first", "next"});
  CHECK(has_gap(inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Edged, "an edge's crash is told of, though its hub dies before it can tell") {
  add_edge('x', "a");
  SUBCASE("the edge has a store") {}
  SUBCASE("the edge has none") {
    at('x').disk.reset();
  }
  settle();
  MqttClient& device = add_mqtt_client(at('a'));
  device.subscribe("up", 1);
  REQUIRE(run_until([&] { return device.settled(); }));
  send('x', "up", {"first"});
  run_for(1s);
  at('a').crash();
  send('x', "up", {"lost"});
  restart('x');
  // Without its neighbours, the hub is not ready at once.
  for (const char other : {'b', 'c'}) cut(at('a'), at(other));
  at('a').start();
  REQUIRE(soon([&] { return hub_of('x') == 'a'; }));
  REQUIRE(!at('a').status().ready);
  run_for(100ms);
  restart('a');
  CHECK(
      soon([&] { return std::ranges::count(device.gaps(), "x", &MqttClient::Notice::origin) > 0; },
           1min));
}

TEST_CASE_FIXTURE(Edged, "a quick restart does not make an edge forget its earlier crash") {
  add_edge('x', "a").disk.reset();
  settle();
  const Inbox& inbox = subscribe('c', "new/1");
  cut_off('x');
  send('x', "new/1", {"lost"});
  restart('x');
  bring_back('x');
  settle();
  shut_down('x');
  at('x').start();
  send('x', "new/1", {"next"});
  REQUIRE(receives(inbox, 1));
  CHECK(has_gap(inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Edged, "a crash is told of on a topic that the edge advertises only later") {
  add_edge('x', "a").disk.reset();
  settle();
  Client& reader = connect('c');
  Inbox& older = subscribe(reader, "new/1");
  const Inbox& wide = subscribe('b', "new/#");
  const Inbox& stranger = subscribe('b', "other");
  cut_off('x');
  send('x', "new/1", {"lost"});
  restart('x');
  bring_back('x');
  settle();
  SUBCASE("nothing else happens") {}
  SUBCASE("its hub restarts meanwhile") {
    shut_down('a');
    at('a').start();
    settle();
  }
  SUBCASE("the subscriber is handed over meanwhile") {
    reader.request("drain", {});
    REQUIRE(soon([&] { return reader.broker().broker != "c"; }));
    run_for(5s);
  }
  const Inbox& newer = subscribe('b', "new/1");
  const auto gaps_of = [](const Inbox& inbox) {
    return std::ranges::count(inbox.gaps, "x", &Gap::origin);
  };
  std::vector<std::ptrdiff_t> gaps_before;
  older.on_message = [&](const Message&) { gaps_before.push_back(gaps_of(older)); };
  send('x', "new/1", {"1", "2"});
  check_gets(newer, {"1", "2"});
  send('x', "new/2", {"3"});
  REQUIRE(receives(wide, 3));
  CHECK(gaps_before == std::vector<std::ptrdiff_t>{1, 1});
  CHECK(gaps_of(wide) == 1);
  CHECK(gaps_of(stranger) == 0);
}

TEST_CASE_FIXTURE(Edged,
                  "a gap comes though neither the edge nor its hub has a store to remember") {
  at('a').disk.reset();
  add_edge('x', "a").disk.reset();
  add_edge('y', "a").disk.reset();
  settle();
  shut_down('a');
  const Inbox& inbox = subscribe('c', "up/x");
  const Inbox& unharmed = subscribe('c', "up/y");
  send('x', "up/x", {"lost"});
  restart('x');
  at('a').start();
  settle();
  send('x', "up/x", {"next"});
  send('y', "up/y", {"next"});
  REQUIRE(receives(inbox, 1));
  REQUIRE(receives(unharmed, 1));
  CHECK(std::ranges::count(inbox.gaps, "x", &Gap::origin) == 1);
  CHECK(std::ranges::count(unharmed.gaps, "y", &Gap::origin) == 0);
}

TEST_CASE_FIXTURE(Edged, "a crash is told of though the last run that a hub saw ended well") {
  add_edge('x', "a");
  settle();
  const Inbox& inbox = subscribe('c', "up");
  send('x', "up", {"before"});
  shut_down('x');
  cut_off('x');
  at('x').start();
  run_for(10s);
  send('x', "up", {"lost"});
  restart('x');
  bring_back('x');
  CHECK(soon([&] { return has_gap(inbox, GapCause::origin_lost); }, 1min));
}

TEST_CASE_FIXTURE(Edged, "only the topics of a subscription that an edge lacks wait for it") {
  for (const char name : {'a', 'b', 'c'})
    at(name).options.qos.policies.push_back({.pattern = "up/#", .budget = 200ms});
  add_edge('x', "a");
  settle();
  const Inbox& inbox = subscribe('c', "up/old");
  send('x', "up/old", {"0"});
  send('x', "up/new", {"0"});
  run_for(1s);
  // Only datagrams reach the edge.
  channel(at('a'), at('x')).tamper = [](Bytes& bytes) { bytes.clear(); };
  subscribe('c', "up/new");
  send('x', "up/old", {"1"});
  CHECK(receives(inbox, 2, 200ms));
}

TEST_CASE_FIXTURE(Edged, "a hub that was down tells of the crash of an edge without a store") {
  add_edge('x', "a").disk.reset();
  settle();
  const Inbox& inbox = subscribe('c', "up");
  send('x', "up", {"first"});
  REQUIRE(receives(inbox, 1));
  run_for(1s);
  shut_down('a');
  send('x', "up", {"lost"});
  restart('x');
  at('a').start();
  CHECK(soon([&] { return std::ranges::count(inbox.gaps, "x", &Gap::origin) > 0; }, 1min));
}

TEST_CASE_FIXTURE(Edged, "an edge goes by a lost hub's view until another is known to be newer") {
  start_two();
  const Inbox& inbox = subscribe('c', "up");
  const char silent = hub_of('x');
  const char other = silent == 'a' ? 'b' : 'a';
  cut(at('x'), at(silent));
  send('x', "up", {"1"});
  run_for(200ms);
  cut(at('x'), at(other));
  at('x').break_connections(at(other));
  run_for(100ms);
  send('x', "up", {"2"});
  bring_back('x');
  check_gets(inbox, {"1", "2"});
}

TEST_CASE_FIXTURE(Edged,
                  "an edge gives the core its retained messages again if that may lack them") {
  for (const char name : {'a', 'b', 'c'}) at(name).options.qos.policies[0].retention.size = 1 * MiB;
  add_edge('x', "a");
  settle();
  SUBCASE("the core has lost them") {
    retain('x', "state", "live");
    retain('x', "t/state", "durable");
    run_for(10s);
    for (const char name : {'a', 'b', 'c'}) at(name).crash();
    for (const char name : {'a', 'b', 'c'}) replace_disk(name);
    for (const char name : {'a', 'b', 'c'}) at(name).start();
  }
  SUBCASE("its log overflowed while it was away") {
    cut_off('x');
    run_for(1min);
    retain('x', "state", "live");
    retain('x', "t/state", "durable");
    store('x', numbered(400, 20'000));
    run_for(1min);
    bring_back('x');
  }
  settle();
  run_for(10s);
  check_gets(subscribe('c', "state"), {"live"});
  check_gets(subscribe('c', "t/state"), {"durable"});
}

TEST_CASE_FIXTURE(Edged, "the core ends on the last of an edge's retained messages in a burst") {
  // Jitter moves the hub's estimate of the edge's clock, and with it the times of birth.
  add_edge('x', "a", {.delay = 20ms, .jitter = 15ms});
  settle();
  Client& publisher = connect('x');
  const Texts burst = numbered(8, 60'000);
  for (std::size_t round = 0; round < 40; ++round) {
    const std::string topic = "state/" + std::to_string(round);
    for (const std::string& payload : burst) publisher.retain(topic, payload);
    run_for(5s);
  }
  const Inbox& inbox = subscribe('c', "state/#");
  REQUIRE(receives(inbox, 40));
  CHECK(std::ranges::count(inbox.payloads(), burst.back()) == 40);
}

TEST_CASE_FIXTURE(Edged, "an edge's offer of a retained message undoes no later one") {
  for (const char name : {'a', 'b', 'c'})
    at(name).options.qos.policies.push_back({.pattern = "state"});
  at('a').disk.reset();
  add_edge('x', "a");
  settle();
  retain('x', "state", "old");
  // The hub takes nothing until it has waited for the core.
  at('a').crash();
  for (const char other : {'b', 'c'}) cut(at('a'), at(other));
  at('a').start();
  REQUIRE(
      soon([&] { return at('x').logged("link to a is down") && !at('x').status().hub.empty(); }));
  run_for(100ms);
  retain('x', "state", "new");
  for (const char other : {'b', 'c'}) heal(at('a'), at(other));
  settle();
  check_gets(subscribe('c', "state"), {"new"});
}

TEST_CASE_FIXTURE(Edged, "a retained message is back in the core once its publisher has retried") {
  add_edge('x', "a", {.delay = 1ms});
  settle();
  const Inbox& live = subscribe('c', "state");
  Client& publisher = connect('x');
  publisher.retain("state", "old");
  run_for(5s);
  std::unique_ptr<Disk> unsaved = at('x').disk->copy();
  cut_one_way(at('x'), publisher);
  publisher.retain("state", "new");
  REQUIRE(receives(live, 2));
  at('x').crash();
  at('x').disk = std::move(unsaved);
  at('x').start();
  settle();
  run_for(2s);
  heal(at('x'), publisher);
  REQUIRE(flushes(publisher));
  run_for(1s);
  check_gets(subscribe('b', "state"), {"new"});
}

TEST_CASE_FIXTURE(Edged,
                  "a hub that has just started tells its edges nothing until it knows the core") {
  at('a').disk.reset();
  add_edge('x', "a", {.delay = 1ms});
  settle();
  const Inbox& inbox = subscribe('c', "up");
  Client& publisher = connect('x');
  send('x', "up", {"0"});
  run_for(10s);
  shut_down('a');
  for (const char other : {'b', 'c'}) shape(at('a'), at(other), {.delay = 150ms});
  at('a').start();
  const Texts all = numbered(300);
  for (const std::string& payload : part_of(all, 1, 300)) {
    publisher.publish("up", payload);
    run_for(10ms);
  }
  CHECK(soon([&] { return inbox.messages.size() == all.size(); }));
}

}  // namespace plait::testing
