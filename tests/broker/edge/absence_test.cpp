// Hubs that fail, and edges that are away.
#include "rig.hpp"

namespace plait::testing {
namespace {

/// Live and durable streams from x to c and from c to x, each of 100 messages a second.
struct Streaming : Edged {
  void open() {
    start_two();
    for (const auto& [topic, from, to] : flows) {
      inboxes.push_back(&subscribe(to, topic));
      publishers.push_back(&connect(from));
    }
  }
  void stream(Duration length) {
    for (const Instant end = now() + length; now() < end; run_for(10ms)) {
      sent.push_back(std::to_string(sent.size()));
      for (std::size_t i = 0; i < flows.size(); ++i)
        publishers[i]->publish(std::get<0>(flows.at(i)), sent.back());
    }
  }
  void check_all() {
    for (std::size_t i = 0; i < flows.size(); ++i) {
      CAPTURE(std::get<0>(flows.at(i)));
      check_gets(*inboxes[i], sent);
    }
  }

  const std::array<std::tuple<std::string, char, char>, 4> flows{
      {{"live/up", 'x', 'c'}, {"live/down", 'c', 'x'}, {"t/up", 'x', 'c'}, {"t/down", 'c', 'x'}}};
  std::vector<Inbox*> inboxes;
  std::vector<Client*> publishers;
  Texts sent;
};

}  // namespace

TEST_CASE_FIXTURE(Streaming, "an edge fails over to its other hub with nothing lost or doubled") {
  open();
  stream(2s);
  const char hub = hub_of('x');
  SUBCASE("the hub is killed") {
    at(hub).crash();
  }
  SUBCASE("its machine is off") {
    at(hub).crash(Peers::left_waiting);
  }
  SUBCASE("it is stopped") {
    at(hub).shut_down();
  }
  SUBCASE("the link is cut") {
    cut(at('x'), at(hub));
  }
  stream(8s);
  CHECK(hub_of('x') != hub);
  CHECK(inboxes[0]->messages.size() > sent.size() - 50);
  CHECK(inboxes[1]->messages.size() > sent.size() - 50);
  heal(at('x'), at(hub));
  check_all();
  at(hub).start();
  stream(2s);
  settle();
  // The hub's own clients may have published what it lost.
  for (Inbox* inbox : inboxes)
    std::erase_if(inbox->gaps, [&](const Gap& gap) { return gap.origin == std::string(1, hub); });
  check_all();
  check_gets(follow(connect('y'), {.pattern = "t/up", .from = "earliest"}), sent);
}

TEST_CASE_FIXTURE(Streaming, "a hub that dies owing a broker messages leaves a gap only there") {
  open();
  const char hub = hub_of('x');
  const char other = hub == 'a' ? 'b' : 'a';
  const Inbox& near = subscribe(other, "live/up");
  at('c').pause(6s);
  stream(5s);
  at(hub).crash(Peers::left_waiting);
  stream(10s);
  check_gets(near, sent);
  REQUIRE(has_gap(*inboxes[0], GapCause::origin_lost));
  CHECK(inboxes[0]->gaps[0].origin == "x");
  CHECK(inboxes[0]->payloads().back() == sent.back());
}

TEST_CASE_FIXTURE(Edged, "an edge prefers a hub with a store, and says why an upload waits") {
  at('a').disk.reset();
  add_edge('x', "ab");
  add_edge('y', "a");
  settle();
  CHECK(hub_of('x') == 'b');
  store('y', {"waits"});
  run_for(1s);
  CHECK(status('y', "/uplink/error").as_string().ends_with("has no data_dir"));
  CHECK(status('y', "/uplink/waiting") == 1);
}

TEST_CASE_FIXTURE(Edged, "an edge's second copy is the one in the core") {
  add_edge('x', "a");
  settle();
  REQUIRE(ask('a', "topic set", {"pattern", "t/#", "copies", "2"}).is_array());
  run_for(1s);
  Client& publisher = connect('x');
  for (const std::string& payload : numbered(3)) {
    const std::uint64_t before = bytes_at('a');
    publisher.publish("t/x", payload);
    REQUIRE(flushes(publisher, 2s));
    CHECK(bytes_at('a') > before);
  }
}

TEST_CASE_FIXTURE(Streaming, "messages wait on both sides of a link that is down for a while") {
  open();
  stream(1s);
  cut_off('x');
  stream(20s);
  bring_back('x');
  stream(1s);
  check_all();
}

TEST_CASE_FIXTURE(Edged, "an edge serves its site for days alone, and then uploads in order") {
  add_edge('x', "a");
  settle();
  const Inbox& core = follow(connect('c'), {.pattern = "t/up"});
  const Inbox& orders = follow(connect('x'), {.pattern = "t/down"});
  const Inbox& news = subscribe('x', "news");
  const Inbox& local = follow(connect('x'), {.pattern = "t/up"});
  cut_off('x');
  const Texts all = numbered(3000, 1000);
  for (int day = 0; day < 3; ++day) {
    store('x', part_of(all, day * 1000, (day + 1) * 1000), "t/up");
    store('c', {fmt::format("order {}", day)}, "t/down");
    send('c', "news", {fmt::format("news {}", day)});
    run_for(20min);
  }
  check_gets(local, all);
  CHECK(status('x', "/uplink/waiting") == 3000);
  CHECK(status('a', "/edges/away") == 1);
  bring_back('x');
  check_gets(core, all);
  check_gets(orders, {"order 0", "order 1", "order 2"});
  check_gets(news, {"news 0", "news 1", "news 2"});
  CHECK(status('x', "/uplink/waiting") == 0);
}

TEST_CASE_FIXTURE(Edged, "an edge that restarts alone knows its policies, and uploads once") {
  add_edge('x', "a");
  settle();
  const Inbox& core = follow(connect('c'), {});
  const Texts all = numbered(300);
  store('x', part_of(all, 0, 100));
  REQUIRE(receives(core, 100));
  cut_off('x');
  restart('x');
  store('x', part_of(all, 100, 200));
  restart('x');
  bring_back('x');
  store('x', part_of(all, 200, 300));
  check_gets(core, all);
  check_gets(replay('b'), all);
}

TEST_CASE_FIXTURE(Edged, "an edge that is alone does its own jobs, and nobody does them again") {
  start_two();
  Bag done;
  employ('x', done);
  const Texts jobs = numbered(400);
  store('x', part_of(jobs, 0, 100));
  check_does(done, part_of(jobs, 0, 100));
  for (const int spell : {1, 2}) {
    cut_off('x');
    run_for(1min);
    store('x', part_of(jobs, spell * 100, (spell + 1) * 100));
    check_does(done, part_of(jobs, 0, (spell + 1) * 100));
    if (spell == 2) {
      restart('x');
      employ('b', done);
      run_for(10s);
    }
    bring_back('x');
    settle();
  }
  store('x', part_of(jobs, 300, 400));
  check_does(done, jobs);
  CHECK(show().at("backlog") == 0);
  // Each hundred has a publisher of its own, and may be in either hub's log.
  const Inbox& history = replay('c');
  REQUIRE(receives(history, jobs.size()));
  run_for(1s);
  CHECK(std::ranges::is_permutation(history.payloads(), jobs));
}

TEST_CASE_FIXTURE(Edged, "an upload leaves live topics their budgets") {
  for (const char name : {'a', 'b', 'c'})
    at(name).options.qos.policies.push_back({.pattern = "alarm", .budget = 150ms});
  add_edge('x', "a", {.delay = 30ms, .rate = {2'000'000}, .queue = 500ms});
  settle();
  const Inbox& core = follow(connect('c'), {});
  const Inbox& alarms = subscribe('c', "alarm");
  cut_off('x');
  Texts backlog = numbered(1000, 8 * KiB);
  for (std::string& payload : backlog)
    std::ranges::generate(payload, [&] { return static_cast<char>(random().next()); });
  store('x', backlog);
  run_for(1min);
  bring_back('x');
  REQUIRE(receives(core, 1, 1min));
  Client& publisher = connect('x');
  for (; core.messages.size() < backlog.size() && alarms.messages.size() < 1000; run_for(50ms))
    publisher.publish("alarm", "now");
  CHECK(core.messages.size() == backlog.size());
  const auto late = std::ranges::count_if(
      alarms.messages, [](const Message& alarm) { return alarm.latency() > 150ms; });
  CHECK(late * 100 <= std::ssize(alarms.messages));
}

TEST_CASE_FIXTURE(Edged, "an edge that dies gives a gap only to those who read its topics") {
  start_two();
  const Inbox& reader = subscribe('c', "live/x");
  const Inbox& stranger = subscribe('c', "live/y");
  const Inbox& neighbour = subscribe('y', "live/y");
  send('x', "live/x", {"1"});
  cut_off('x');
  send('x', "live/x", {"2"});
  restart('x');
  bring_back('x');
  settle();
  send('x', "live/x", {"3"});
  REQUIRE(receives(reader, 2));
  REQUIRE(has_gap(reader, GapCause::origin_lost));
  CHECK(reader.gaps[0].origin == "x");
  CHECK(stranger.gaps.empty());
  CHECK(neighbour.gaps.empty());
}

TEST_CASE_FIXTURE(Edged, "an edge whose only hub has crashed tells its subscribers of the gap") {
  start_two();
  const Inbox& inbox = subscribe('y', "live");
  cut_off('y');
  send('c', "live", {"lost"});
  restart('c');
  bring_back('y');
  settle();
  send('c', "live", {"next"});
  REQUIRE(receives(inbox, 1));
  CHECK(has_gap(inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Edged, "no upload passes one that the hub's full disk has refused") {
  add_edge('x', "a");
  settle();
  const Inbox& inbox = subscribe('c', "t/x");
  const Texts all = numbered(300);
  Client& publisher = connect('x');
  // The hub keeps the first in its custody while c takes nothing.
  at('c').pause(2s);
  for (std::size_t sent = 0; sent < all.size(); ++sent, run_for(10ms)) {
    at('a').disk->full = sent >= 50 && sent < 60;
    publisher.publish("t/x", all[sent]);
  }
  check_gets(inbox, all);
}

TEST_CASE_FIXTURE(Edged, "a trickle that one hub has stored does not go into the next hub's log") {
  start_two();
  const char hub = hub_of('x');
  const Texts all = numbered(5);
  for (const std::string& payload : all) {
    store('x', {payload});
    run_for(500ms);
  }
  at(hub).crash();
  run_for(10s);
  CHECK(hub_of('x') != hub);
  CHECK(bytes_at(hub_of('x')) == 0);
  at(hub).start();
  settle();
  check_gets(replay('c'), all);
}

TEST_CASE_FIXTURE(Edged, "a hub shows an edge that its store has gone back") {
  add_edge('x', "a");
  settle();
  MqttClient& device = add_mqtt_client(at('x'));
  device.subscribe("down", 1);
  REQUIRE(run_until([&] { return device.settled(); }));
  run_for(1s);
  std::unique_ptr<Disk> snapshot = at('x').disk->copy();
  device.go_away();
  send('c', "down", {"lost"});
  run_for(10s);
  at('x').crash();
  at('x').disk = std::move(snapshot);
  at('x').start();
  settle();
  device.come_back();
  CHECK(soon([&] { return !device.gaps().empty(); }));
}

TEST_CASE_FIXTURE(Edged, "the retention's age counts from the upload") {
  for (const char name : {'a', 'b', 'c'}) at(name).options.qos.policies[0].retention.age = 1min;
  add_edge('x', "a");
  settle();
  cut_off('x');
  store('x', numbered(100));
  run_for(5min);
  restart('x');
  run_for(5min);
  bring_back('x');
  settle();
  check_gets(replay('c'), numbered(100));
  CHECK(soon([&] { return bytes_at('x') == 0; }));
}

}  // namespace plait::testing
