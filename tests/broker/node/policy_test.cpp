#include "budgeted.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Budgeted, "topic set changes its fields everywhere, and rm restores the file's") {
  defaults.qos.policies = {{.pattern = "t", .routing = qos::RoutingMode::reactive, .budget = 80ms}};
  start({"ab", "bc"});
  ask('c', "topic set", {"pattern", "t", "budget", "40ms"});
  ask('b', "topic set", {"pattern", "t", "delivery", "Timely"});
  at('a').crash();
  at('a').start();
  REQUIRE(converge());
  const boost::json::value route = route_to('c');
  CHECK(route.at("budget_ms") == 40);
  CHECK(route.at("routing") == "reactive");
  CHECK(route.at("delivery") == "timely");

  ask('c', "topic rm", {"pattern", "t"});
  run_for(1s);
  CHECK(route_to('c').at("budget_ms") == 80);
  CHECK(ask('a', "topic rm", {"pattern", "t"}) ==
        R"(the policy for "t" is in the settings file; remove it there)");
}

TEST_CASE_FIXTURE(Budgeted, "a bad policy is refused with its field, and changes nothing") {
  start({"a"});
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"budget", "50"}, {"budget", "0ms"},   {"budget", "2h"}, {"routing", "fast"},
      {"paths", "1"},   {"paths", "3 or 4"}, {"paths", "3"}};
  for (const auto& [field, value] : mistakes) {
    const boost::json::value refusal =
        ask('a', "topic set", {"pattern", "t", "delivery", "timely", field, value});
    CHECK(refusal.as_string().starts_with(field + ": "));
  }
  CHECK(ask('a', "topic list").as_array().empty());
}

TEST_CASE_FIXTURE(Budgeted, "the tightest budget wins, for just its topics and its site") {
  defaults.qos.policies = {{.pattern = "p/#", .budget = 80ms}};
  start({"ab", "ac"});
  Client& client = connect('b');
  client.subscribe("p/#", "", 200ms);
  client.subscribe("+/low", "", 60ms);
  const Inbox& tightest = client.subscribe("p/low", "", 30ms);
  run_for(1s);
  CHECK(route_to('b', "p/high").at("budget_ms") == 80);
  CHECK(route_to('b', "p/low").at("budget_ms") == 30);
  CHECK(route_to('b', "q/low").at("budget_ms") == 60);
  CHECK(route_to('b', "q/high").at("budget_ms").is_null());
  CHECK(route_to('c', "p/low").at("budget_ms") == 80);

  client.unsubscribe(tightest);
  run_for(1s);
  CHECK(route_to('b', "p/low").at("budget_ms") == 60);
}

TEST_CASE_FIXTURE(Budgeted, "a loose budget does not lengthen the life of timely messages") {
  defaults.qos.policies = {{.pattern = "t", .delivery = qos::Delivery::timely}};
  start({"ab"});
  connect('b').subscribe("t", "", 1min);
  run_for(1s);
  CHECK(route_to('b').at("budget_ms") == 1000);
}

TEST_CASE_FIXTURE(Budgeted, "a subscriber hears nothing of a neighbour's tight budget") {
  start({"ab"}, {.delay = 10ms});
  const Inbox& plain = subscribe('b', "t");
  Client& neighbour = connect('b');
  const Inbox& tight = neighbour.subscribe("t", "", 5ms);
  stream(500ms);
  REQUIRE(tight.notices.size() == 1);
  CHECK_FALSE(tight.notices[0].met);
  neighbour.unsubscribe(tight);
  stream(500ms);
  CHECK(plain.notices.empty());
}

TEST_CASE_FIXTURE(Budgeted, "the lanes of budgets that have come and gone are forgotten") {
  start({"ab"});
  Client& publisher = connect('a');
  Client& client = connect('b');
  const auto use_once = [&](const std::string& topic) {
    const Inbox& inbox = client.subscribe(topic, "", 80ms);
    REQUIRE(run_until([&] { return inbox.confirmation.has_value(); }));
    publisher.publish(topic, "reply");
    REQUIRE(receives(inbox, 1));
    client.unsubscribe(inbox);
  };
  for (const std::string& topic : numbered(20)) use_once(topic);
  run_for(11min);
  use_once("0");
  use_once("new");
  CHECK(ask('b', "status").at("inbound_lanes") == 2);
}

TEST_CASE_FIXTURE(Budgeted, "a topic that moves to a faster lane does not overtake itself") {
  defaults.qos.policies = {{.pattern = "#", .routing = qos::RoutingMode::direct}};
  start_mesh();
  shape(at('a'), at('b'), {.delay = 200ms});
  run_for(5s);
  const Inbox& inbox = subscribe('b', "t");
  stream(500ms);
  ask('a', "topic set", {"pattern", "t", "budget", "50ms"});
  stream(1s);
  REQUIRE(receives(inbox, sent));
  CHECK((inbox.payloads() == numbered(sent)));
  CHECK(inbox.messages.front().latency() > 190ms);
  CHECK(inbox.messages.back().latency() < 50ms);
}

TEST_CASE_FIXTURE(Budgeted, "timely delivers fresh messages or counted gaps, and nothing stale") {
  defaults.qos.policies = {{.pattern = "t", .delivery = qos::Delivery::timely, .budget = 50ms}};
  start({"ab", "bc"}, {.delay = 10ms});
  const Inbox& inbox = subscribe('c', "t");
  stream(500ms);
  SUBCASE("through a cut") {
    cut(at('b'), at('c'));
  }
  SUBCASE("through a slow link") {
    shape(at('b'), at('c'), {.delay = 60ms});
  }
  SUBCASE("through a lost connection") {
    at('b').break_connections(at('c'));
  }
  stream(1s);
  heal(at('b'), at('c'));
  shape(at('b'), at('c'), {.delay = 10ms});
  stream(2s);
  run_for(1s);

  CHECK(later_than(50ms, inbox) == 0);
  CHECK(inbox.payloads().back() == std::to_string(sent - 1));
  std::size_t expired = 0;
  for (const Gap& gap : inbox.gaps) expired += gap.cause == GapCause::expired ? gap.count : 0;
  CHECK(expired > 0);
  CHECK(inbox.messages.size() + expired == sent);
}

TEST_CASE_FIXTURE(Budgeted, "timely does not wait past its budget for a lost message") {
  defaults.qos.policies = {{.pattern = "t", .delivery = qos::Delivery::timely, .budget = 50ms}};
  build({"ab"}, {.delay = 30ms});
  at('a').options.overlay.peers[0].datagrams = false;
  REQUIRE(converge());
  const Inbox& inbox = subscribe('b', "t");
  int frames = 0;
  channel(at('a'), at('b')).tamper = frame_by_frame([&](const protocol::Frame& frame) {
    return frame.content.AsData() != nullptr && ++frames == 20 ? Bytes() : Bytes(frame.encoded);
  });
  stream(500ms);
  run_for(1s);
  CHECK(inbox.messages.size() == sent - 1);
  CHECK(later_than(50ms, inbox) == 0);
  REQUIRE(inbox.gaps.size() == 1);
  CHECK(inbox.gaps[0].count == 1);
}

TEST_CASE_FIXTURE(Budgeted, "timely messages expire while they wait for a client") {
  defaults.qos.policies = {{.pattern = "t", .delivery = qos::Delivery::timely, .budget = 50ms}};
  start({"a"});
  Client& client = connect('a');
  const Inbox& inbox = subscribe(client, "t");
  cut(client, at('a'));
  client.break_connections(at('a'));
  stream(1s);
  heal(client, at('a'));
  REQUIRE(run_until([&] { return !inbox.gaps.empty(); }));
  run_for(1s);
  CHECK(inbox.gaps.front().cause == GapCause::expired);
  CHECK(later_than(50ms, inbox) == 0);
}

TEST_CASE_FIXTURE(Budgeted, "timely never slows a publisher") {
  defaults.qos.policies = {{.pattern = "t", .delivery = qos::Delivery::timely}};
  defaults.qos.lane_window = defaults.clients.window = 128 * KiB;
  start({"ab"}, {.delay = 10ms, .rate = {1'000'000}});
  Client& slow = connect('a');
  subscribe(slow, "t");
  slow.set_pace(100 * KiB);
  const Inbox& far = subscribe('b', "t");
  Client& publisher = connect('a');
  publish_all(publisher, "t", numbered(400, 10 * KiB));
  CHECK(flushes(publisher, 100ms));
  run_for(10s);
  CHECK_FALSE(far.messages.empty());
  CHECK_FALSE(far.gaps.empty());
}

}  // namespace plait::testing
