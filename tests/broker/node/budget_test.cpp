#include "budgeted.hpp"

namespace plait::testing {
namespace {

using qos::RoutingMode;

qos::Policy within(Duration budget, RoutingMode mode = RoutingMode::adaptive) {
  return {.pattern = "t", .routing = mode, .budget = budget};
}

}  // namespace

TEST_CASE_FIXTURE(Budgeted, "a budget holds when the link in use slows down or goes silent") {
  RoutingMode mode{};
  std::size_t most_late = 0;
  SUBCASE("reactive") {
    mode = RoutingMode::reactive;
    most_late = 60ms / spacing;
  }
  SUBCASE("multipath") {
    mode = RoutingMode::multipath;
  }
  SUBCASE("adaptive") {
    mode = RoutingMode::adaptive;
  }
  defaults.qos.policies = {within(50ms, mode)};
  start_mesh();
  const Inbox& inbox = subscribe('b', "t");

  for (const bool silent : {false, true}) {
    stream(1s);
    CHECK(path_of(inbox.messages.back()) == "ab");
    const std::size_t late_before = later_than(50ms, inbox);
    shape(at('a'), at('b'), {.delay = silent ? 10ms : 100ms});
    if (silent) cut(at('a'), at('b'));
    stream(2s);
    CHECK(later_than(50ms, inbox) - late_before <= most_late);
    shape(at('a'), at('b'), {.delay = 10ms});
    heal(at('a'), at('b'));
    stream(8s);
  }
  REQUIRE(receives(inbox, sent));
  CHECK((inbox.payloads() == numbered(sent)));
  CHECK(inbox.gaps.empty());
}

TEST_CASE_FIXTURE(Budgeted, "adaptive sends one copy where the budget leaves time for a second") {
  defaults.qos.policies = {within(62ms)};
  start_mesh();
  const Inbox& inbox = subscribe('b', "t");
  stream(2s);
  CHECK(traffic().crossings == sent);
  CHECK(route_to('b').at("paths").at(1).at("role") == "standby");

  cut(at('a'), at('b'));
  stream(1s);
  REQUIRE(receives(inbox, sent));
  CHECK(later_than(62ms, inbox) == 0);
}

TEST_CASE_FIXTURE(Budgeted, "multipath takes disjoint paths, and destinations share their links") {
  defaults.qos.policies = {within(50ms, RoutingMode::multipath)};
  defaults.qos.policies[0].paths = 3;
  start_mesh();
  const std::array inboxes{&subscribe('b', "t"), &subscribe('c', "t"), &subscribe('d', "t")};
  stream(1s);
  for (const Inbox* inbox : inboxes) {
    REQUIRE(receives(*inbox, sent));
    CHECK((inbox->payloads() == numbered(sent)));
  }
  run_for(1s);
  // Nine paths of 15 hops in all; the three links from a carry each message once.
  CHECK(traffic(at('a'), at('b')).crossings == sent);
  CHECK(traffic().crossings == 9 * sent);
}

TEST_CASE_FIXTURE(Budgeted, "a hop over its share gets more of the slack while the path fits") {
  defaults.qos.policies = {within(60ms, RoutingMode::reactive)};
  start({"ab", "bc", "ac"}, {.delay = 10ms});
  shape(at('a'), at('c'), {.delay = 55ms});
  run_for(5s);
  const Inbox& inbox = subscribe('c', "t");
  const auto second_share = [&] {
    return route_to('c').at("paths").at(0).at("hops").at(1).at("share_ms").to_number<double>();
  };
  stream(1s);
  CHECK(second_share() == doctest::Approx(30).epsilon(0.02));

  shape(at('b'), at('c'), {.delay = 40ms});
  stream(6s);
  CHECK(path_of(inbox.messages.back()) == "abc");
  CHECK(second_share() > 45);

  shape(at('b'), at('c'), {.delay = 70ms});
  stream(500ms);
  CHECK(path_of(inbox.messages.back()) == "ac");
}

TEST_CASE_FIXTURE(Budgeted, "a queue at a relay, which probes overtake, alerts the origin") {
  defaults.qos.policies = {within(60ms, RoutingMode::reactive)};
  build({"ab", "bc", "ac"}, {.delay = 10ms});
  shape(at('a'), at('c'), {.delay = 40ms});
  at('b').options.overlay.peers[0].bandwidth = {100'000};
  REQUIRE(converge());
  run_for(2s);
  const Inbox& inbox = subscribe('c', "t");
  stream(40s);
  CHECK(path_of(inbox.messages.front()) == "abc");
  CHECK(at('b').status().counters.at("hop_alerts") > 0);
  CHECK(later_than(60ms, inbox) < sent / 50);
  // It tries the faster path again, ever more rarely.
  CHECK(at('a').status().counters.at("route_switches") <= 12);
}

TEST_CASE_FIXTURE(Budgeted, "a budget that no path can meet is said, and the fastest is used") {
  defaults.qos.policies = {within(20ms)};
  start_mesh();
  const Inbox& inbox = subscribe('b', "t");
  shape(at('a'), at('b'), {.delay = 100ms});
  stream(3s);
  CHECK(inbox.messages.back().path().size() == 3);
  REQUIRE(inbox.notices.size() == 1);
  CHECK(to_string(inbox.notices[0]) ==
        "no path from a meets the budget of 20ms; the fastest takes 30.0 ms");
  CHECK(route_to('b').at("budget_met") == false);
  CHECK(route_to('b').at("fastest_ms").to_number<double>() == doctest::Approx(30).epsilon(0.02));

  shape(at('a'), at('b'), {.delay = 10ms});
  stream(3s);
  REQUIRE(inbox.notices.size() == 2);
  CHECK(inbox.notices[1].met);
}

TEST_CASE_FIXTURE(Budgeted, "a budget holds while large messages saturate its link") {
  defaults.qos.policies = {within(25ms)};
  const protocol::Bandwidth rate{10'000'000};
  build({"ab"}, {.delay = 10ms, .rate = rate});
  at('a').options.overlay.peers[0].bandwidth = rate;
  REQUIRE(converge());
  const Inbox& inbox = subscribe('b', "t");
  const Inbox& bulk = subscribe('b', "bulk");
  publish_all(connect('a'), "bulk", numbered(8, MiB));
  stream(5s);
  CHECK(bulk.messages.size() >= 4);
  REQUIRE(receives(inbox, sent));
  CHECK(later_than(25ms, inbox) == 0);
}

TEST_CASE_FIXTURE(Budgeted, "a short pause loses nothing and leaves the route as it was") {
  defaults.qos.policies = {within(50ms)};
  start_mesh();
  const Inbox& inbox = subscribe('b', "t");
  for (const char name : {'a', 'b'}) {
    stream(1s);
    at(name).pause(200ms);
    stream(4s);
    CHECK(route_to('b').at("paths").at(0).at("brokers") == boost::json::array{"a", "b"});
  }
  REQUIRE(receives(inbox, sent));
  CHECK((inbox.payloads() == numbered(sent)));
}

TEST_CASE_FIXTURE(Budgeted, "a link is quiet again once its budgeted traffic ends") {
  defaults.qos.policies = {within(50ms)};
  start({"ab"});
  subscribe('b', "t");
  stream(1s);
  run_for(2s);
  const Traffic before = traffic(at('a'), at('b'));
  run_for(10s);
  CHECK((traffic(at('a'), at('b')) - before).bytes() < 2 * 10 * 1000);
}

TEST_CASE_FIXTURE(Budgeted, "status counts latency and misses by policy and origin") {
  defaults.qos.policies = {within(50ms)};
  start({"ab", "bc"}, {.delay = 10ms});
  const Inbox& inbox = subscribe('c', "t");
  at('a').step_wall_clock(1h);
  stream(1s);
  cut(at('b'), at('c'));
  stream(200ms);
  heal(at('b'), at('c'));
  REQUIRE(receives(inbox, sent));

  const boost::json::value page = ask('c', "status").at("latency").at(0);
  CHECK(page.at("pattern") == "t");
  CHECK(page.at("origin") == "a");
  CHECK(page.at("count") == sent);
  CHECK(page.at("p50_ms").to_number<double>() == doctest::Approx(20).epsilon(0.03));
  // Those that waited for more than 30 ms, at the cut and for the round trip that repairs it.
  CHECK(page.at("missed").to_number<double>() == doctest::Approx(40).epsilon(0.1));
}

}  // namespace plait::testing
