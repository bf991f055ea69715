// Queries on simulated brokers.

#include "scenario.hpp"

namespace plait::testing {
namespace {

const std::string tens =
    "SELECT COUNT(*) AS n FROM \"t/#\" WHERE v > 0 GROUP BY TUMBLE(ts, INTERVAL '10' SECOND)";

std::string event_at(int second, int value = 1) {
  return fmt::format(R"({{"ts":{},"v":{}}})", second, value);
}

struct Querying : Scenario {
  client::Answered manage(char broker, const std::string& command, const Texts& arguments = {}) {
    return request(broker, "query " + command, arguments);
  }

  /// Returns the refusal, if there is one.
  std::string create(char broker, const std::string& name, const std::string& sql,
                     Texts more = {}) {
    more.insert(more.end(), {"name", name, "sql", sql, "into", "out/" + name, "lateness", "0s"});
    const client::Answered answer = manage(broker, "create", more);
    return answer.outcome == wire::Outcome::done ? "" : answer.text;
  }

  boost::json::array list(char broker) { return ask(broker, "query list").as_array(); }

  void send(char broker, const Texts& payloads, const std::string& topic = "t/x") {
    Client& client = connect(broker);
    publish_all(client, topic, payloads);
    REQUIRE(flushes(client));
  }

  boost::json::value status(char broker, std::string_view member) {
    return ask(broker, "status").at(member);
  }
};

bool says(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

}  // namespace

TEST_CASE_FIXTURE(Querying, "a query is created, listed and dropped from any broker") {
  start({"ab", "bc"});
  REQUIRE(create('a', "q", tens, {"on", "b", "corrections", "0s"}) == "");
  send('c', {event_at(1), event_at(2), "not JSON", R"({"v":1})"});
  const Inbox& results = subscribe('a', "out/q");
  send('c', {event_at(11), event_at(3)});
  REQUIRE(receives(results, 1));
  CHECK(results.payloads() == Texts{R"({"n":2})"});

  const boost::json::value shown = list('c').at(0);
  CHECK(shown.at("state") == "running");
  CHECK(shown.at("brokers") == boost::json::array(1, "b"));
  CHECK(shown.at("rows_in") == 6);
  CHECK(shown.at("rows_out") == 1);
  CHECK(shown.at("late") == 1);
  CHECK(shown.at("unreadable") == 2);
  CHECK(shown.at("state_bytes") != 0);
  CHECK(says(manage('c', "explain", {"name", "q"}).text, "windows of 10s"));

  CHECK(create('c', "q", tens, {"corrections", "0s"}) == "");
  CHECK(says(create('c', "q", "SELECT v FROM t"), "already another query"));
  CHECK(says(create('c', "r", tens, {"on", "z"}), "no broker called \"z\""));
  CHECK(manage('c', "drop", {"name", "q"}).outcome == wire::Outcome::done);
  CHECK(status('b', "subscriptions") == 0);
  CHECK(list('a').empty());
  CHECK(manage('c', "drop", {"name", "q"}).outcome == wire::Outcome::bad_input);
}

TEST_CASE_FIXTURE(Querying,
                  "the filter runs at the source, whose other messages still tell the time") {
  start({"ab"});
  REQUIRE(create('a', "q", tens, {"idle", "1h"}) == "");
  const Inbox& results = subscribe('a', "out/q");
  const std::int64_t before = status('a', "counters").at("delivered").as_int64();
  for (const char source : {'b', 'a'}) send(source, {event_at(1), event_at(2, 0)});
  send('a', {event_at(12, 0)});
  run_for(1s);
  CHECK(results.messages.empty());
  send('b', {event_at(3), event_at(12, 0)});
  REQUIRE(receives(results, 1, 1s));
  CHECK(results.payloads() == Texts{R"({"n":3})"});
  CHECK(status('a', "counters").at("delivered") == before + 4);
}

TEST_CASE_FIXTURE(Querying, "four events and then silence give a count of four, once") {
  start({"ab"});
  REQUIRE(create('a', "q", tens, {"idle", "1s"}) == "");
  const Inbox& results = subscribe('b', "out/q");
  send('b', {event_at(1), event_at(2), event_at(3), event_at(4)});
  run_for(1min);
  CHECK(results.payloads() == Texts{R"({"n":4})"});
}

TEST_CASE_FIXTURE(Querying, "a far site's first events are not late") {
  start({"ab"}, {.delay = 150ms});
  REQUIRE(create('a', "q", tens) == "");
  const Inbox& results = subscribe('a', "out/q");
  const std::array clients{&connect('a'), &connect('b')};
  for (Client* client : clients)
    publish_all(*client, "t/x", {event_at(1), event_at(11), event_at(21)});
  REQUIRE(receives(results, 3));
  CHECK(results.payloads() == Texts(3, R"({"n":2})"));
}

TEST_CASE_FIXTURE(Querying, "a window waits for a site that is cut off") {
  start({"ab"});
  REQUIRE(create('a', "q", tens, {"idle", "1s"}) == "");
  const Inbox& results = subscribe('a', "out/q");
  send('b', {event_at(9)});
  run_for(100ms);
  at('b').pause(8s);
  run_for(8s);
  send('b', {event_at(9), event_at(10)});
  REQUIRE(receives(results, 1));
  CHECK(results.payloads().front() == R"({"n":2})");
}

TEST_CASE_FIXTURE(Querying, "queries feed each other, but not in a loop") {
  start({"ab"});
  REQUIRE(create('a', "one", "SELECT v + 1 AS v FROM \"t/x\"") == "");
  REQUIRE(create('b', "two", "SELECT v * 2 AS v FROM \"out/one\"") == "");
  const Inbox& results = subscribe('a', "out/two");
  send('b', {event_at(0, 4)});
  REQUIRE(receives(results, 1));
  CHECK(results.payloads() == Texts{R"({"v":10})"});

  CHECK(says(create('a', "self", "SELECT * FROM \"out/#\""),
             "column 15: the results on \"out/self\" would feed back"));
  const client::Answered loop =
      manage('a', "create", {"name", "three", "sql", "SELECT * FROM \"out/two\"", "into", "t/x"});
  CHECK(says(loop.text, "feed back into this query through one, two"));
}

TEST_CASE_FIXTURE(Querying, "a loop that two brokers make at once is stopped") {
  start({"ab"}, {.delay = 100ms});
  Client& first = connect('a');
  Client& second = connect('b');
  first.request("query create", {"name", "one", "sql", "SELECT * FROM x", "into", "y"});
  second.request("query create", {"name", "two", "sql", "SELECT * FROM y", "into", "x"});
  run_for(2s);
  const Inbox& seen = subscribe('a', "x");
  send('a', {"{}"}, "x");
  run_for(5s);
  CHECK(seen.messages.size() == 1);
}

TEST_CASE_FIXTURE(Querying, "a join to the latest value starts with the retained messages") {
  start({"ab"});
  Client& client = connect('b');
  client.retain("rate/eur", R"({"cur":"eur","rate":2})");
  REQUIRE(flushes(client));
  run_for(100ms);
  REQUIRE(create('a', "q",
                 "SELECT p.v * r.rate AS v FROM pay p JOIN \"rate/+\" FOR SYSTEM_TIME AS OF "
                 "PROCTIME() r ON p.cur = r.cur") == "");
  const Inbox& results = subscribe('a', "out/q");
  client.publish("pay", R"({"cur":"eur","v":21})");
  REQUIRE(receives(results, 1));
  CHECK(results.payloads() == Texts{R"({"v":42})"});
}

TEST_CASE_FIXTURE(Querying, "a query has its creator's rights, at its host and after a reload") {
  build({"ab"});
  config::Access& access = at('b').options.access;
  access.anonymous = true;
  access.rules = {{{"anonymous"}, true, {config::Action::subscribe}, "t/#"},
                  {{"anonymous"}, true, {config::Action::publish}, "out/q"}};
  REQUIRE(converge());
  CHECK(says(create('b', "q", "SELECT * FROM secret"), "secret"));
  CHECK(says(create('b', "q", "SELECT * FROM \"+/x\""), "+/x"));
  CHECK(says(create('b', "other", tens), "out/other"));
  CHECK(says(create('a', "q", "SELECT * FROM secret", {"on", "b"}), "did not start on broker b"));
  CHECK(says(create('b', "q", "SELECT * FROM secret", {"on", "a"}), "secret"));
  const Inbox& run = confirmed(connect('b'), {.query = "SELECT * FROM secret"});
  CHECK(says(run.confirmation.value_or(client::Confirmed{}).error, "secret"));
  run_for(100ms);
  CHECK(list('a').empty());

  REQUIRE(create('b', "q", tens) == "");
  access.rules.push_back({{"anonymous"}, false, {config::Action::subscribe}, "t/secret"});
  at('b').reload();
  CHECK(list('a').at(0).at("state") == "failed");
  CHECK(says(std::string(list('a').at(0).at("error").as_string()), "t/#"));
}

TEST_CASE_FIXTURE(Querying,
                  "a query past its memory limit stops with the reason, and others go on") {
  build({"ab"});
  at('a').options.queries.memory_limit = 1 * MiB;
  REQUIRE(converge());
  REQUIRE(create('a', "greedy",
                 "SELECT v FROM \"t/x\" GROUP BY TUMBLE(ts, INTERVAL '1' HOUR), v") == "");
  REQUIRE(create('a', "q", tens) == "");
  const Inbox& results = subscribe('b', "out/q");
  Texts events;
  for (int value = 1; value <= 10'000; ++value) events.push_back(event_at(1, value));
  send('b', events);
  REQUIRE(receives(results, 1));
  CHECK(results.payloads() == Texts{R"({"n":10000})"});
  const boost::json::value greedy = list('b').at(0);
  CHECK(greedy.at("state") == "failed");
  CHECK(says(std::string(greedy.at("error").as_string()), "memory limit of 1 MiB"));
}

TEST_CASE_FIXTURE(Querying,
                  "a client's own query ends with its subscription, and lags as its client does") {
  defaults.clients.buffer = defaults.clients.window;
  defaults.qos.destination_buffer = defaults.qos.lane_window;
  start({"ab"});
  Client& client = connect('a');
  const Inbox& results = confirmed(client, {.query = "SELECT * FROM \"t/x\""});
  client.set_pace(8 * MiB);
  const Texts large(1200, fmt::format(R"({{"text":"{}"}})", std::string(50'000, 'x')));
  Client& publisher = connect('b');
  publish_all(publisher, "t/x", large);
  run_for(300ms);
  CHECK(publisher.unacknowledged() > 0);
  REQUIRE(receives(results, large.size()));
  CHECK(list('a').empty());
  CHECK(status('a', "queries") == 1);
  client.unsubscribe(results);
  CHECK(status('a', "queries") == 0);
}

TEST_CASE_FIXTURE(Querying, "a host that restarts takes its queries up again") {
  start({"ab"});
  REQUIRE(create('b', "q", "SELECT v FROM \"t/x\"") == "");
  const Inbox& results = subscribe('a', "out/q");
  at('b').crash();
  run_for(10s);
  CHECK(list('a').at(0).at("state") == "unreachable");
  at('b').start();
  run_for(10s);
  send('a', {event_at(1, 7)});
  REQUIRE(receives(results, 1));
  CHECK(results.payloads() == Texts{R"({"v":7})"});
}

TEST_CASE_FIXTURE(Querying, "a thousand queries run on one broker") {
  start({"ab"});
  Client& client = connect('a');
  for (int number = 0; number < 1000; ++number) {
    client.request(
        "query create",
        {"name", fmt::format("q{}", number), "into", "out/all", "sql",
         fmt::format(
             "SELECT MAX(v) AS v FROM t WHERE v = {} GROUP BY TUMBLE(ts, INTERVAL '1' SECOND)",
             number % 100)});
  }
  run_for(1s);
  const Inbox& results = subscribe('b', "out/all");
  Texts events;
  for (int value = 0; value < 100; ++value) events.push_back(event_at(1, value));
  events.push_back(event_at(9, -1));
  send('b', events, "t");
  REQUIRE(receives(results, 1000, 2s));
  CHECK(std::ranges::count(results.payloads(), R"({"v":99})") == 10);
  CHECK(status('a', "subscriptions") == 100);
}

TEST_CASE_FIXTURE(Querying, "the last mark goes round a relay that has swallowed it") {
  build({"ab", "bc"});
  link(at('a'), add_broker("d"), {.delay = 20ms});
  link(at('d'), at('c'), {.delay = 20ms});
  REQUIRE(converge());
  REQUIRE(create('c', "q", tens, {"on", "c", "idle", "1h"}) == "");
  const Inbox& results = subscribe('c', "out/q");
  Client& source = connect('a');
  source.publish("t/x", event_at(1));
  run_for(1s);
  at('b').crash(Peers::left_waiting);
  source.publish("t/x", event_at(11, 0));
  REQUIRE(receives(results, 1));
  CHECK(results.payloads() == Texts{R"({"n":1})"});
}

}  // namespace plait::testing
