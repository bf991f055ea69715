// Hubs that restart, or are out of touch with the rest of the core, while their edge is at work.
#include "rig.hpp"

namespace plait::testing {
namespace {

struct Parted : Edged {
  void isolate(char hub) {
    for (const char other : {'a', 'b', 'c'}) {
      if (other != hub) cut(at(hub), at(other));
    }
  }
  void rejoin(char hub) {
    for (const char other : {'a', 'b', 'c'}) {
      if (other != hub) heal(at(hub), at(other));
    }
  }
  /// Ends x's link to the hub that serves it, until that is healed.
  void fail_over_to(char hub) {
    const char last = hub_of('x');
    cut(at('x'), at(last));
    at('x').break_connections(at(last));
    REQUIRE(soon([&] { return hub_of('x') == hub; }));
  }
};

}  // namespace

TEST_CASE_FIXTURE(Parted, "what a restarted hub had kept comes once, though its edge repeats it") {
  add_edge('x', "a");
  settle();
  const Inbox& inbox = subscribe('c', "up");
  isolate('a');
  send('x', "up", {"1", "2"});
  run_for(200ms);
  cut_off('x');
  shut_down('a');
  shut_down('x');
  at('a').start();
  at('x').start();
  bring_back('x');
  run_for(20s);
  rejoin('a');
  settle();
  send('x', "up", {"3"});
  REQUIRE(receives(inbox, 3));
  run_for(5s);
  CHECK(inbox.payloads() == Texts{"1", "2", "3"});
}

TEST_CASE_FIXTURE(Parted, "a hub that has never met the core leaves a gap when its edge moves on") {
  at('a').disk.reset();
  add_edge('x', "ab");
  settle();
  shut_down('a');
  run_for(1s);
  isolate('a');
  at('a').start();
  run_for(30s);
  fail_over_to('a');
  heal(at('x'), at('b'));
  run_for(30s);
  const Inbox& inbox = subscribe('c', "up");
  REQUIRE(inbox.confirmation->unreachable.empty());
  send('x', "up", {"lost"});
  run_for(10s);
  fail_over_to('b');
  send('x', "up", {"next"});
  REQUIRE(receives(inbox, 1));
  CHECK(inbox.payloads() == Texts{"next"});
  REQUIRE(inbox.gaps.size() == 1);
  CHECK(inbox.gaps[0].origin == "x");
}

TEST_CASE_FIXTURE(Parted, "a hub that meets the core only after it has taken over leaves a gap") {
  add_edge('x', "ab");
  isolate('b');
  run_for(30s);
  REQUIRE(hub_of('x') == 'a');
  const Inbox& up = subscribe('c', "up");
  const Inbox& down = subscribe('x', "down");
  REQUIRE(up.confirmation->unreachable.empty());
  send('x', "up", {"0"});
  run_for(10s);
  fail_over_to('b');
  run_for(1s);
  CHECK(subscribe('x', "meanwhile").confirmation->unreachable == Texts{"(hubs)"});
  send('x', "up", {"lost"});
  send('c', "down", {"lost"});
  run_for(1s);
  rejoin('b');
  run_for(30s);
  send('x', "up", {"1"});
  send('c', "down", {"1"});
  REQUIRE(receives(up, 2));
  REQUIRE(receives(down, 1));
  CHECK(has_gap(up, GapCause::origin_lost));
  CHECK(has_gap(down, GapCause::origin_lost));
  CHECK(subscribe('x', "later").confirmation->unreachable.empty());
}

TEST_CASE_FIXTURE(Parted, "a warning that the next hub cannot deliver is given by the one after") {
  add_edge('x', "abc");
  settle();
  REQUIRE(hub_of('x') == 'a');
  const Inbox& inbox = subscribe('c', "up");
  isolate('a');
  isolate('b');
  send('x', "up", {"stranded"});
  run_for(10s);
  fail_over_to('b');
  run_for(1s);
  fail_over_to('c');
  send('x', "up", {"next"});
  REQUIRE(receives(inbox, 1));
  CHECK(has_gap(inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Parted, "a hub covers an edge only once what it was never sent has come") {
  add_edge('x', "ab");
  settle();
  REQUIRE(hub_of('x') == 'a');
  cut(at('x'), at('b'));
  at('x').break_connections(at('b'));
  const Inbox& inbox = subscribe('x', "down");
  Client& publisher = connect('b');
  for (const char other : {'b', 'c'}) cut_one_way(at(other), at('a'));
  publisher.publish("down", "stranded");
  heal(at('x'), at('b'));
  run_for(20s);
  fail_over_to('b');
  publisher.publish("down", "next");
  REQUIRE(receives(inbox, 1));
  CHECK(inbox.payloads() == Texts{"next"});
  CHECK(has_gap(inbox, GapCause::origin_lost));
}

TEST_CASE_FIXTURE(Parted, "an edge that returns to a hub gets what the other never had") {
  add_edge('x', "ab");
  settle();
  REQUIRE(hub_of('x') == 'a');
  const Inbox& inbox = subscribe('x', "down");
  run_for(1s);
  cut(at('a'), at('x'));
  cut_one_way(at('a'), at('b'));
  cut_one_way(at('a'), at('c'));
  send('a', "down", {"1"});
  fail_over_to('b');
  heal(at('a'), at('x'));
  at('a').break_connections(at('x'));
  run_for(2s);
  fail_over_to('a');
  send('a', "down", {"2"});
  REQUIRE(receives(inbox, 2));
  CHECK(inbox.payloads() == Texts{"1", "2"});
}

TEST_CASE_FIXTURE(Parted, "an edge's later retained message wins, whatever its hubs' clocks say") {
  add_edge('x', "ab");
  settle();
  REQUIRE(hub_of('x') == 'a');
  at('a').step_wall_clock(1h);
  isolate('a');
  Client& publisher = connect('x');
  publisher.retain("state", "old");
  run_for(10s);
  fail_over_to('b');
  publisher.retain("state", "new");
  run_for(1s);
  rejoin('a');
  bring_back('x');
  settle();
  run_for(10s);
  for (const char name : {'a', 'b', 'c'}) check_gets(subscribe(name, "state"), {"new"});
}

TEST_CASE_FIXTURE(Parted, "a durable subscriber that fails over with the edge gets nothing twice") {
  add_edge('x', "ab");
  settle();
  REQUIRE(hub_of('x') == 'a');
  Client& reader = add_client({&at('a'), &at('b')});
  const Inbox& inbox = subscribe(reader, "t/x");
  store('x', {"0"}, "t/x");
  REQUIRE(receives(inbox, 1));
  run_for(1s);
  cut_one_way(at('a'), at('x'));
  store('x', {"1", "2"}, "t/x");
  REQUIRE(receives(inbox, 3));
  at('a').crash();
  store('x', {"3"}, "t/x");
  REQUIRE(soon([&] { return inbox.payloads().back() == "3"; }));
  CHECK(inbox.payloads() == numbered(4));
}

}  // namespace plait::testing
