// Overloaded brokers and hot links, with a simulated CPU.

#include "crowd.hpp"
#include "scenario.hpp"

namespace plait::testing {
namespace {

/// Bytes are dear, so that few messages make a load.
constexpr Cpu usual{.byte_written = 8ns};

/// Publishers are at a. Subscribers are at b, whose site has the standbys c and d.
struct Overloading : Scenario {
  Overloading() {
    defaults.qos.policies = {{.pattern = "hot/b", .budget = 60ms},
                             {.pattern = "hot/#", .budget = 60ms},
                             {.pattern = "cold/#", .budget = 60ms}};
  }

  void open(std::initializer_list<std::string_view> links = {"ab", "ac", "ad", "bc", "bd"}) {
    build(links);
    for (Broker& each : brokers()) {
      each.options.offload.enabled = each.name() != "a";
      if (each.name() == "a") continue;
      each.cpu = usual;
      each.options.overlay.site = "edge";
    }
  }

  /// Eight hot readers take about half of a broker, by few and large messages.
  void gather(char broker, int hot_readers = 8) {
    REQUIRE(converge());
    const std::string hot = fmt::format("hot/{}", broker);
    const std::string cold = fmt::format("cold/{}", broker);
    for (int count = 0; count < hot_readers; ++count) crowd.add_reader(at(broker), {hot});
    for (int count = 0; count < 2; ++count) crowd.add_reader(at(broker), {cold});
    run_for(500ms);
    Client& source = connect('a');
    hot_rate = &crowd.stream(source, hot, 200, hot_readers == 8 ? 32 * KiB : 200);
    crowd.stream(source, cold, 50);
    run_for(2s);
  }

  boost::json::value flows(char broker) { return ask(broker, "flows"); }
  std::int64_t moves() {
    std::int64_t count = 0;
    for (const Broker& each : brokers())
      count += flows(each.name().front()).at("moves_made").as_int64();
    return count;
  }

  void check_whole() {
    crowd.stop(3s);
    CHECK(crowd.tally().owed > 0);
    CHECK(crowd.tally().lost() == 0);
    CHECK(crowd.tally().disordered == 0);
    CHECK(crowd.gaps() == 0);
  }

  /// For the next seconds.
  void check_on_time(std::string_view prefix) {
    crowd.count_from_now();
    run_for(3s);
    CHECK(crowd.tally(prefix).on_time > 0);
    CHECK(crowd.tally(prefix).late == 0);
  }

  Crowd crowd{*this, 60ms};
  int* hot_rate = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(Overloading, "under normal load nothing moves, and the hottest flow is known") {
  open();
  gather('b');
  at('b').pause(300ms);
  run_for(5s);
  CHECK(moves() == 0);
  const boost::json::value hottest = flows('b').at("flows").at(0);
  CHECK(hottest.at("topic") == "hot/b");
  CHECK(hottest.at("origin") == "a");
  CHECK(hottest.at("share").to_number<double>() > 0.9);
  check_whole();
}

TEST_CASE_FIXTURE(Overloading, "the shares of the flows add up while the load changes") {
  open();
  gather('b');
  for (const int rate : {10, 200, 100, 0}) {
    *hot_rate = rate;
    run_for(600ms);
    const boost::json::value report = flows('b');
    double sum = 0;
    for (const auto& flow : report.at("flows").as_array())
      sum += flow.at("share").to_number<double>();
    CHECK(sum == doctest::Approx(1).epsilon(0.005));
  }
}

TEST_CASE_FIXTURE(Overloading, "a slowed broker hands hot subscribers over, and takes them back") {
  open();
  gather('b');
  at('b').cpu->slowness = 3;
  run_for(2s);
  const auto stayed = crowd.readers_at(at('b'));
  CHECK(stayed < 8);
  CHECK(stayed > 2);
  run_for(10s);
  const std::int64_t made = moves();
  run_for(10s);
  CHECK(moves() == made);
  const boost::json::value move = flows('b').at("moves").at(0);
  CHECK(move.at("subject") == "hot/b");
  CHECK(move.at("reason").as_string().starts_with("b is overloaded"));
  CHECK_FALSE(at('c').logged("overloaded"));
  CHECK_FALSE(at('d').logged("overloaded"));

  at('b').cpu->slowness = 1;
  *hot_rate = 100;
  CHECK(soon([&] { return crowd.readers_at(at('b')) == 10; }));
  check_whole();
}

TEST_CASE_FIXTURE(Overloading, "a topic that goes hot leaves the cold ones in their budget") {
  open();
  gather('b');
  *hot_rate = 600;
  run_for(1s);
  CHECK(crowd.readers_at(at('b')) < 10);
  // The three brokers have only just enough room between them, so the backlog goes slowly.
  run_for(5s);
  check_on_time("cold");
  CHECK_FALSE(at('c').logged("overloaded"));
  CHECK_FALSE(at('d').logged("overloaded"));
  CHECK(crowd.tally().disordered == 0);
  CHECK(crowd.gaps() == 0);
}

TEST_CASE_FIXTURE(Overloading, "clients on one of two brokers, relieved twice, end up shared") {
  open({"ab", "ac", "bc"});
  gather('b');
  std::ptrdiff_t stayed = 10;
  for (const int slowness : {2, 4}) {
    at('b').cpu->slowness = slowness;
    run_for(15s);
    CHECK(crowd.readers_at(at('b')) < stayed);
    stayed = crowd.readers_at(at('b'));
  }
  const std::int64_t made = moves();
  run_for(30s);
  CHECK(moves() == made);
  CHECK(crowd.readers_at(at('b')) > 0);
  CHECK(crowd.readers_at(at('c')) > 0);
  check_whole();
}

TEST_CASE_FIXTURE(Overloading,
                  "two overloaded brokers trade nothing, and protect their cold lanes") {
  bool timely = false;
  SUBCASE("by slowing publishers") {}
  SUBCASE("by shedding timely messages") {
    timely = true;
    defaults.qos.policies.front().delivery = qos::Delivery::timely;
  }
  open({"ab", "ac", "bc"});
  // On a stream, the cold lane waits behind the hot one in the socket.
  for (auto& peer : at('a').options.overlay.peers) peer.datagrams = false;
  gather('b');
  gather('c');
  at('b').cpu->slowness = at('c').cpu->slowness = 4;
  run_for(8s);
  CHECK(moves() == 0);
  CHECK(at('b').logged("overloaded, and no other broker has room"));
  CHECK(at('b').logged("limiting the lane of \"hot/b\""));
  CHECK(flows('b').at("flows").at(0).at("limited") == true);
  CHECK((at('b').status().counters.at("shed") > 0) == timely);
  crowd.count_from_now();
  run_for(10s);
  CHECK(crowd.tally("cold").late < crowd.tally("cold").on_time / 10);

  at('b').cpu->slowness = at('c').cpu->slowness = 1;
  CHECK(soon([&] { return at('b').logged("no lane is limited"); }, 60s));
  crowd.stop(30s);
  CHECK(crowd.tally("cold").lost() == 0);
  CHECK((crowd.tally("hot").lost() > 0) == timely);
  CHECK((crowd.gaps() > 0) == timely);
}

TEST_CASE("a standby that is killed in mid-hand-over loses nothing") {
  for (const Duration after : {0ms, 1ms, 8ms, 20ms, 1500ms}) {
    for (const Peers peers : {Peers::reset, Peers::left_waiting}) {
      CAPTURE(after.count());
      Overloading world;
      world.open({"ab", "ac", "bc"});
      world.gather('b', 3);
      world.connect('b').request("drain", {});
      REQUIRE(world.run_until([&] { return world.at('b').logged("handing"); }));
      world.run_for(after);
      world.at('c').crash(peers);
      world.run_for(peers == Peers::reset ? 1s : 12s);
      CHECK(world.crowd.readers_at(world.at('b')) == 5);
      world.check_whole();
    }
  }
}

TEST_CASE_FIXTURE(Overloading, "a subscriber stays unless the standby will do") {
  std::string hindrance;
  open({"ab", "ac", "bc"});
  SUBCASE("it cannot be reached") {
    at('c').options.offload.address = "nowhere:7400";
    hindrance = "host not found";
  }
  SUBCASE("another broker answers") {
    at('c').options.offload.address = "a:7400";
    hindrance = "it is the broker \"a\"";
  }
  SUBCASE("its own broker answers") {
    at('c').options.offload.address = "b:7400";
    hindrance = "it is the broker \"b\"";
  }
  SUBCASE("it gives other rights") {
    at('c').options.access = {.rules = {{{"anonymous"}, true, {config::Action::subscribe}, "#"}},
                              .anonymous = true};
    hindrance = "other rights";
  }
  SUBCASE("it is too far for the budget") {
    at('c').options.overlay.site = "far";
    shape(at('a'), at('c'), {.delay = 40ms});
    shape(at('b'), at('c'), {.delay = 40ms});
  }
  gather('b', 3);
  request('b', "drain");
  run_for(5s);
  CHECK(ask('b', "drain").at("clients_staying") == 5);
  CHECK(crowd.readers_at(at('b')) == 5);
  CHECK(at('b').logged("a client stays") == !hindrance.empty());
  CHECK(at('b').logged(hindrance));
  check_whole();
}

TEST_CASE_FIXTURE(Overloading, "standbys of the same site go first, and reserves before others") {
  open();
  at('c').options.overlay.site = "other";
  at('c').options.offload.standby = true;
  char expected = 'd';
  SUBCASE("by site") {}
  SUBCASE("by reserve") {
    at('d').options.overlay.site = "other";
    expected = 'c';
  }
  gather('b', 3);
  request('b', "drain");
  run_for(1s);
  CHECK(crowd.readers_at(at(expected)) == 5);
}

TEST_CASE_FIXTURE(Overloading, "a drain moves publishers, groups and durable subscribers too") {
  defaults.qos.policies.push_back({.pattern = "log", .delivery = qos::Delivery::durable});
  open({"ab", "ac", "bc"});
  // The publisher's next broker is nearer to its subscriber.
  shape(at('a'), at('b'), {.delay = 4ms});
  shape(at('a'), at('c'), {.delay = 1ms});
  for (Broker& each : brokers()) each.disk = std::make_unique<Disk>(random().next());
  REQUIRE(converge());
  Client& mover = crowd.add_reader(at('b'), {"hot/own", "cold/far", "log"});
  const Inbox& jobs = mover.subscribe(client::SubscriptionSpec{.pattern = "jobs", .group = "g"});
  crowd.add_reader(at('a'), {"hot/own"});
  Client& far = connect('a');
  run_for(1s);
  crowd.stream(mover, "hot/own", 200);
  crowd.stream(far, "cold/far", 200);
  crowd.stream(far, "log", 200);
  std::size_t sent = 0;
  every(5ms, [&] {
    far.publish("jobs", std::to_string(sent));
    return ++sent < 3000;
  });
  run_for(1s);
  request('b', "drain");
  run_for(3s);
  CHECK(mover.broker().broker == "c");
  CHECK(ask('b', "drain").at("clients_leaving") == 0);
  request('b', "drain", {"undo", ""});
  run_for(12s);
  CHECK(mover.broker().broker == "b");
  CHECK(mover.disconnections().empty());
  check_whole();
  const Texts done = jobs.payloads();
  CHECK(done.size() == sent);
  CHECK(std::set(done.begin(), done.end()).size() == sent);
}

TEST_CASE_FIXTURE(Overloading,
                  "a member with unread messages of its group stays until it has read them") {
  open({"ab", "ac", "bc"});
  REQUIRE(converge());
  const client::SubscriptionSpec member{.pattern = "jobs", .group = "g"};
  Client& busy = connect('b');
  const Inbox& held = busy.subscribe(member);
  busy.set_pace(0);
  run_for(1s);
  connect('a').publish("jobs", "1");
  run_for(1s);
  REQUIRE(held.messages.size() == 1);
  request('b', "drain");
  run_for(4s);
  CHECK(busy.broker().broker == "b");
  CHECK(at('b').logged("messages of a group"));
  busy.set_pace({});
  CHECK(soon([&] { return busy.broker().broker == "c"; }, 15s));
  run_for(4s);
  CHECK(held.messages.size() == 1);
}

TEST_CASE_FIXTURE(Overloading, "a hand-over's overlap gives a timely subscriber no gap") {
  defaults.qos.policies = {
      {.pattern = "cold/#", .delivery = qos::Delivery::timely, .budget = 45ms}};
  open({"ab", "ac", "bc"});
  gather('b', 0);
  request('b', "drain");
  run_for(4s);
  CHECK(crowd.readers_at(at('c')) == 2);
  check_whole();
}

TEST_CASE_FIXTURE(Overloading, "no client moves while an origin may be holding messages for it") {
  open({"ab", "bc"});
  gather('b', 1);
  cut(at('a'), at('b'));
  run_for(6s);
  CHECK(ask('b', "drain").at("clients_staying") == 3);
  heal(at('a'), at('b'));
  CHECK(soon([&] { return crowd.readers_at(at('c')) == 3; }));
  check_whole();
}

TEST_CASE("an origin that falls silent in mid-hand-over loses nothing") {
  for (const Duration outage : {7s, 25s}) {
    CAPTURE(outage.count());
    Overloading world;
    world.open({"ab", "bc"});
    world.gather('b', 1);
    world.cut(world.at('a'), world.at('b'));
    world.connect('b').request("drain", {});
    REQUIRE(world.run_until([&] { return world.at('b').logged("handing"); }));
    world.run_for(outage);
    world.heal(world.at('a'), world.at('b'));
    world.run_for(10s);
    world.check_whole();
  }
}

TEST_CASE_FIXTURE(Overloading,
                  "by datagrams, a cold lane overtakes the hot one of an overloaded broker") {
  open({"ab"});
  gather('b');
  at('b').cpu->slowness = 4;
  run_for(8s);
  crowd.count_from_now();
  run_for(5s);
  CHECK(crowd.tally("hot").on_time == 0);
  CHECK(crowd.tally("cold").late < crowd.tally("cold").on_time / 10);
}

TEST_CASE_FIXTURE(Overloading, "a lane goes round an overloaded relay, and comes back") {
  open({"ab", "bd", "ac", "cd"});
  shape(at('a'), at('c'), {.delay = 300ms});
  at('a').options.offload.enabled = true;
  at('d').cpu.reset();
  // Latency alone would not move these routes.
  at('a').options.qos.policies = {{.pattern = "hot/#", .routing = qos::RoutingMode::best}};
  gather('d', 1);
  const auto relayed = [&](char broker) {
    const std::uint64_t before = at(broker).status().counters.at("relayed");
    run_for(1s);
    return at(broker).status().counters.at("relayed") - before;
  };
  CHECK(relayed('c') == 0);
  at('b').cpu->byte_written = 18us;
  CHECK(soon([&] { return at('b').logged("routing the lane of \"hot/d\" from a round b"); }, 2s));
  CHECK(relayed('c') >= 195);
  at('b').cpu = usual;
  CHECK(soon([&] { return at('b').logged("back through b"); }));
  check_whole();
}

TEST_CASE_FIXTURE(Overloading, "the fewest lanes leave a hot link, and only for one with room") {
  std::uint64_t other_rate = 10'000'000;
  SUBCASE("there is one") {}
  SUBCASE("there is none") {
    other_rate = 2'000'000;
  }
  build({"ab", "ac", "cb"}, {.delay = 5ms, .rate = {other_rate}});
  shape(at('a'), at('b'), {.delay = 5ms, .rate = {10'000'000}});
  at('a').options.overlay.peers = {{"b", at('b').address(), {10'000'000}},
                                   {"c", at('c').address(), {other_rate}}};
  REQUIRE(converge());
  crowd.add_reader(at('b'), {"hot/x", "cold/x"});
  run_for(500ms);
  int& rate = crowd.stream(connect('a'), "hot/x", 250, 2100);
  crowd.stream(connect('a'), "cold/x", 200, 2100);
  run_for(10s);
  const bool room = other_rate == 10'000'000;
  CHECK(moves() == (room ? 1 : 0));
  CHECK(at('a').logged("\"hot/x\" from a round the link from a to b") == room);
  CHECK(flows('c').at("hot_links").as_array().size() == (room ? 0 : 1));
  rate = 20;
  run_for(10s);
  CHECK(at('a').logged("back through the link from a to b") == room);
  check_whole();
}

TEST_CASE_FIXTURE(Overloading, "queries leave overloaded workers, and come back") {
  defaults.queries.speculate = false;
  open({"ab", "ac", "bc"});
  at('a').options.queries.capacity = 0;
  at('c').options.offload.standby = true;
  for (Broker& each : brokers()) each.row_time = 300us;
  REQUIRE(converge());
  std::vector<const Inbox*> results;
  for (const std::string name : {"q1", "q2", "q3", "q4"}) {
    const std::string sql = fmt::format("SELECT n AS {0} FROM \"in/{0}\"", name);
    REQUIRE(
        request('b', "query create", {"name", name, "sql", sql, "into", "out/" + name, "on", "b"})
            .outcome == wire::Outcome::done);
    results.push_back(&subscribe('a', "out/" + name));
  }
  Client& source = connect('a');
  std::size_t sent = 0;
  bool sending = true;
  every(10ms, [&] {
    for (const std::string name : {"q1", "q2", "q3", "q4"})
      source.publish("in/" + name, fmt::format(R"({{"n":{}}})", sent));
    ++sent;
    return sending;
  });
  const auto hosted = [&](char broker) { return ask(broker, "status").at("queries").as_int64(); };
  run_for(3s);
  CHECK(moves() == 0);
  at('b').row_time = 1500us;
  run_for(8s);
  CHECK(at('c').logged("runs here now, because the workers of b are overloaded"));
  CHECK(hosted('b') > 0);
  CHECK(hosted('b') < 4);
  at('b').row_time = 300us;
  CHECK(soon([&] { return hosted('b') == 4; }));
  sending = false;
  run_for(3s);
  for (const Inbox* inbox : results) {
    CHECK(inbox->messages.size() == sent);
    CHECK(inbox->gaps.empty());
  }
}

}  // namespace plait::testing
