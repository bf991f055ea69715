// Producers that start again, and send the same ids as new publishers.
#include "conditional.hpp"

namespace plait::testing {
namespace {

std::string either_topic() {
  std::string topic = "t/x";
  SUBCASE("durable") {}
  SUBCASE("not durable") {
    topic = "u/x";
  }
  return topic;
}

}  // namespace

TEST_CASE_FIXTURE(Conditional, "only the first message with an id is published on its topic") {
  const std::string topic = either_topic();
  start_with_disks({"ab"});
  const Inbox& inbox = subscribe('b', topic);
  CHECK(produce('a', topic, {"1", "2", "1", "3", "3"}) == "ppdpd");
  CHECK(produce('a', topic, {"2", "4", "3", "5"}) == "dpdp");
  CHECK(produce('a', topic + "/other", {"1"}) == "p");
  // A client cannot choose the user whose id it is.
  CHECK(send_one('a', {.topic = topic}, {.id = "1", .id_owner = 7}) == "d");
  check_gets(inbox, {"1", "2", "3", "4", "5"});
  CHECK(counter('a', "publishes_refused") == 0);
  CHECK(counter('a', "published") == 6);

  CHECK(produce('a', topic, {""}) == "r");
  CHECK(reason == "its id is empty");
}

TEST_CASE("a producer repeats nothing durable, whenever it dies with its broker") {
  for_each_crash([](Moment moment, std::size_t times) {
    Conditional test(times);
    test.start_with_disks({"ab", "bc"}, {.copies = 1 + times % 2});
    const Inbox& live = test.replay('c');
    const Texts ids = numbered(60);
    Client& first = test.connect('a');
    test.at('a').on_stopped = [&] { test.kill_producer(first); };
    test.at('a').crash_at(moment, times);
    for (std::ptrdiff_t at = 0; at < 49 && test.at('a').running(); at += 7) {
      test.send_ids(first, "t/x", part_of(ids, at, at + 7));
      test.run_for(3ms);
    }
    test.restart('a');
    const std::string results = test.produce('a', "t/x", ids);
    CHECK(std::ranges::is_sorted(results));
    CHECK(results.find_first_not_of("dp") == std::string::npos);
    test.check_gets(live, ids);
    test.check_gets(test.replay('b'), ids);
  });
}

TEST_CASE_FIXTURE(Conditional, "a client's own retry is no duplicate, and a duplicate stays one") {
  start_with_disks({"ab", "bc"}, {.copies = 2});
  std::string topic = "t/x";
  std::function<void(Client&)> recover;
  SUBCASE("after a restart") {
    recover = [&](Client& client) {
      cut(at('b'), client);
      restart('a');
      heal_one_way(at('a'), client);
    };
  }
  SUBCASE("at the broker with the copy") {
    recover = [&](Client& client) { cut(at('a'), client); };
  }
  SUBCASE("on a new connection, and not durable") {
    topic = "u/x";
    recover = [&](Client& client) {
      cut(at('b'), client);
      run_for(15s);
      heal_one_way(at('a'), client);
    };
  }
  const Inbox& inbox = subscribe('c', topic);
  CHECK(produce('a', topic, {"old"}) == "p");
  Client& client = add_client({&at('a'), &at('b')});
  REQUIRE(run_until([&] { return client.connected(); }));
  cut_one_way(at('a'), client);
  const Results& results = send_ids(client, topic, {"1", "old", "2", "1"});
  run_for(1s);
  const Results& later = send_ids(client, topic, {"3"});
  run_for(1s);
  recover(client);
  REQUIRE(flushes(client, 2min));
  CHECK(results + later == "pdpdp");
  check_gets(inbox, {"old", "1", "2", "3"});
}

TEST_CASE_FIXTURE(Conditional, "a duplicate is answered only once its first has its copies") {
  start_with_disks({"ab"}, {.copies = 2});
  Client& first = connect('a');
  Client& second = connect('a');
  cut(at('a'), at('b'));
  send_ids(first, "t/x", {"1"});
  run_for(100ms);
  const Results& results = send_ids(second, "t/x", {"1"});
  run_for(3s);
  CHECK(results == "?");
  SUBCASE("when they come") {
    heal(at('a'), at('b'));
    REQUIRE(flushes(second));
    CHECK(results == "d");
  }
  SUBCASE("and refused if they never do") {
    REQUIRE(flushes(second, 2min));
    CHECK(results == "r");
  }
}

TEST_CASE_FIXTURE(Conditional,
                  "a duplicate is answered only once its first is, for a stored session") {
  start_alone();
  MqttClient& away = absentee('a', "u/x");
  Client& second = connect('a');
  at('a').disk->broken = true;
  const Results& first = send_ids(connect('a'), "u/x", {"1"});
  run_for(100ms);
  const Results& results = send_ids(second, "u/x", {"1"});
  run_for(1s);
  CHECK(first + results == "??");
  at('a').disk->broken = false;
  REQUIRE(flushes(second));
  CHECK(results == "d");
  away.come_back();
  check_has(away, {"1"});
}

TEST_CASE_FIXTURE(Conditional, "the id of a refused message is free") {
  start_alone();
  at('a').disk->full = true;
  CHECK(produce('a', "t/x", {"1", "1"}) == "rr");
  at('a').disk->full = false;
  run_for(1s);
  CHECK(produce('a', "t/x", {"1", "1"}) == "pd");
  check_gets(replay('a'), {"1"});
}

TEST_CASE_FIXTURE(Conditional, "a durable id lasts as long as its message, under any policy") {
  start_with_disks({"ab"}, {.retention = {.age = 1min}});
  CHECK(produce('a', "t/x", {"1"}) == "p");
  REQUIRE(request('a', "topic set", {"pattern", "t/x", "delivery", "durable"}).outcome ==
          wire::Outcome::done);
  run_for(30s);
  CHECK(produce('a', "t/x", {"1", "2"}) == "dp");
  run_for(1min);
  CHECK(produce('a', "t/x", {"1", "2"}) == "pd");
}

TEST_CASE_FIXTURE(Conditional, "other ids last for an hour, and are bounded in number") {
  static constexpr std::size_t memory = 16 * MiB;
  start_alone([](config::NodeOptions& options) { options.qos.memory = memory; });
  Client& client = connect('a');
  const auto sends = [&](const Texts& ids) {
    const Results& results = send_ids(client, "u/x", ids);
    REQUIRE(flushes(client));
    return results;
  };
  CHECK(sends({"first"}) == "p");
  SUBCASE("in time") {
    run_for(59min);
    CHECK(sends({"first"}) == "d");
    run_for(2min);
  }
  SUBCASE("in number") {
    const Texts others = numbered(3 * memory / KiB);
    constexpr std::ptrdiff_t kept = memory / KiB - 1;
    sends(part_of(others, 0, kept));
    CHECK(sends({"first"}) == "d");
    sends(part_of(others, kept, std::ssize(others)));
  }
  CHECK(sends({"first"}) == "p");
}

TEST_CASE_FIXTURE(Conditional, "messages that wait for a consumer are not repeated either") {
  start_alone([](config::NodeOptions& options) {
    options.clients.window = options.clients.buffer = 64 * KiB;
    options.qos.spill = 0;
  });
  Client& slow = connect('a');
  const Inbox& inbox = subscribe(slow, "u/x");
  slow.set_pace(0);
  const Texts ids = numbered(600, 1 * KiB);
  const Results& first = send_ids(connect('a'), "u/x", part_of(ids, 0, 400));
  const Results& second = send_ids(connect('a'), "u/x", ids);
  run_for(1s);
  CHECK(first.back() == '?');
  slow.set_pace(std::nullopt);
  check_gets(inbox, ids);
  CHECK(std::ranges::count(first + second, 'd') == 400);
}

TEST_CASE_FIXTURE(Conditional, "a broker that holds a copy knows the ids of a dead origin") {
  start_with_disks({"ab", "bc"}, {.copies = 2});
  CHECK(produce('a', "t/x", {"1", "2"}) == "pp");
  at('a').crash();
  CHECK(produce('b', "t/x", {"1", "2", "3"}) == "ddp");
  const Inbox& inbox = replay('c');
  CHECK(receives(inbox, 3));
  run_for(5s);
  CHECK(std::ranges::is_permutation(inbox.payloads(), Texts{"1", "2", "3"}));
}

TEST_CASE_FIXTURE(Conditional, "readers drop what a producer repeats at a broker without a copy") {
  start_with_disks({"ab", "bc"});
  const Inbox& live = replay('c');
  CHECK(produce('a', "t/x", {"1", "2"}) == "pp");
  run_for(1s);
  CHECK(produce('b', "t/x", {"2", "3"}) == "pp");
  check_gets(live, {"1", "2", "3"});
  const Inbox& later = replay('c');
  run_for(5s);
  CHECK(std::ranges::is_permutation(later.payloads(), Texts{"1", "2", "3"}));
}

TEST_CASE("a duplicate has its first retained, if a crash came between storing and retaining") {
  for_each_crash([](Moment moment, std::size_t times) {
    Conditional test(times);
    test.start_alone();
    Client& first = test.connect('a');
    test.at('a').on_stopped = [&] { test.kill_producer(first); };
    std::string unknown;
    test.send(first, unknown, {.topic = "t/x", .payload = "first", .retain = true}, {.id = "1"});
    test.crash_and_start('a', moment, times);
    const std::string result =
        test.send_one('a', {.topic = "t/x", .payload = "second", .retain = true}, {.id = "1"});
    test.restart('a');
    test.check_gets(test.subscribe('a', "t/x"), {result == "d" ? "first" : "second"});
  });
}

}  // namespace plait::testing
