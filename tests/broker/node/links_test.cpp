#include "scenario.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Scenario, "a link that only the dialling side saw fail is replaced at once") {
  SUBCASE("the lower name dials") {
    start({"ab"});
    at('a').break_connections(at('b'), Peers::left_waiting);
  }
  SUBCASE("the higher name dials") {
    start({"ba"});
    at('b').break_connections(at('a'), Peers::left_waiting);
  }
  SUBCASE("both could dial") {
    start({"ab", "ba"});
    at('b').break_connections(at('a'), Peers::left_waiting);
  }
  const Instant broken = now();
  CHECK(converge());
  CHECK(carries('a', 'b'));
  CHECK(now() - broken < 500ms);
  CHECK(at('a').connections_to(at('b')) == 1);
  CHECK(at('b').connections_to(at('a')) == 1);
}

TEST_CASE_FIXTURE(Scenario, "a second live broker of one name is refused") {
  start({"ab", "bc"});
  const Inbox& inbox = subscribe('a', "t");
  Broker& namesake = add_broker("namesake");
  namesake.options.overlay.name = "a";
  Broker* door = nullptr;
  SUBCASE("by a neighbour of the first") {
    door = &at('b');
  }
  SUBCASE("far from the first") {
    door = &at('c');
  }
  namesake.options.overlay.peers.push_back({door->name(), door->address()});
  run_for(10s);

  CHECK(namesake.logged("the name a is taken"));
  CHECK(door->logged("the name a is taken"));
  CHECK(at('a').logged("the name is taken"));
  CHECK_FALSE(namesake.status().reaches("b"));

  CHECK_FALSE(at('a').logged("is down"));
  connect('c').publish("t", "for the first");
  CHECK(receives(inbox, 1));
  CHECK(inbox.gaps.empty());
}

TEST_CASE_FIXTURE(Scenario, "brokers that dial each other at the same moment keep one link") {
  start({"ab", "ba"});
  for (int second = 0; second < 5; ++second) {
    run_for(1s);
    CHECK(at('a').connections_to(at('b')) == 1);
    CHECK(at('b').connections_to(at('a')) == 1);
  }
  CHECK(carries('a', 'b'));
}

TEST_CASE_FIXTURE(Scenario, "2 MB on a 50 kbit/s link keeps it up and makes progress") {
  build({"ab"}, {.delay = 20ms, .rate = {50'000}});
  Texts payloads = numbered(200, 10'000);
  SUBCASE("as many messages") {}
  SUBCASE("as one") {
    payloads = numbered(1, 2'000'000);
  }
  SUBCASE("with the rate in the settings") {
    at('a').options.overlay.peers[0].bandwidth = {50'000};
  }
  REQUIRE(converge());
  const Inbox& inbox = subscribe('b', "t");
  publish_all(connect('a'), "t", payloads);

  // The bytes alone take 320 s.
  CHECK(receives(inbox, payloads.size(), 500s));
  CHECK((inbox.payloads() == payloads));
  CHECK_FALSE(at('a').logged("is down"));
  CHECK_FALSE(at('b').logged("is down"));
}

TEST_CASE_FIXTURE(Scenario, "a silent link is noticed whether or not this end keeps sending") {
  start({"ab"});
  subscribe('b', "t");
  Client& publisher = connect('a');
  Duration limit = 2500ms;
  SUBCASE("idle") {}
  SUBCASE("sending") {
    limit = 600ms;
    every(10ms, [&] {
      publisher.publish("t", Bytes(5000, 'x'));
      return true;
    });
  }
  run_for(2s);
  cut(at('a'), at('b'));
  CHECK(soon([&] { return at('a').status().state("a", "b") == "suspect"; }, limit));
  CHECK(run_until([&] { return at('a').logged("link to b is down"); }, 4s));
}

TEST_CASE_FIXTURE(Scenario, "the next dial uses the new address of a peer's name") {
  start({"ab"});
  at('b').crash();
  Broker& moved = add_broker("elsewhere");
  moved.options.overlay.name = "b";
  run_for(3s);
  CHECK_FALSE(at('a').status().reaches("b"));

  point("b", moved);
  CHECK(soon([&] { return at('a').status().reaches("b"); }, 1200ms));
  CHECK(at('a').connections_to(moved) == 1);
}

TEST_CASE_FIXTURE(Scenario, "a step of the wall clock affects no timer, link or client") {
  start({"ab"});
  Client& subscriber = connect('b');
  Client& publisher = connect('a');
  const Inbox& inbox = subscribe(subscriber, "t");
  run_for(3s);
  std::optional<std::uint64_t> usual;
  for (const Duration step : {0h, 1h, -2h, 1h}) {
    const Traffic before = traffic();
    at('a').step_wall_clock(step);
    at('b').step_wall_clock(-step);
    publisher.publish("t", "tick");
    CHECK(receives(inbox, inbox.messages.size() + 1, 10ms));
    CHECK(inbox.messages.back().latency() < 10ms);
    run_for(2min);
    const std::uint64_t control = (traffic() - before).control_bytes;
    usual = usual.value_or(control);
    CHECK(std::max(control, *usual) * 10 < std::min(control, *usual) * 12);
  }
  CHECK_FALSE(at('a').logged("is down"));
  CHECK(subscriber.disconnections().empty());
  CHECK(publisher.disconnections().empty());
}

TEST_CASE_FIXTURE(Scenario, "a paused broker blames none of its peers") {
  start({"ab", "bc"});
  at('b').pause(2s);
  run_for(2s + 1ms);
  const Status status = at('b').status();
  CHECK(status.state("b", "a") == "up");
  CHECK(status.state("b", "c") == "up");
}

}  // namespace plait::testing
