// The hub's rules bind an edge, whatever its own settings let its clients do.
#include "rig.hpp"

namespace plait::testing {
namespace {

struct Ruled : Edged {
  Ruled() {
    set_rules();
    start_two();
  }
};

}  // namespace

TEST_CASE_FIXTURE(Ruled, "an edge reads and publishes only what its hub allows") {
  const Inbox& at_edge = subscribe('x', "#");
  const Inbox& in_core = subscribe('c', "up/#");
  for (const char* const topic : {"office/pay", "down/y/a", "t/down/y/a", "down/x/a"})
    send('c', topic, {topic});
  check_gets(at_edge, {"down/x/a"});
  for (const char* const topic : {"up/y/a", "up/x/a"}) send('x', topic, {topic});
  check_gets(in_core, {"up/x/a"});
  CHECK(serialize(status('x', "/uplink/denied")) == R"(["up/y/a"])");
}

TEST_CASE_FIXTURE(Ruled, "the rules bind an edge's retained messages and replays") {
  retain('c', "office/pay", "secret");
  retain('c', "down/x/a", "mine");
  retain('x', "office/pay", "forged");
  check_gets(subscribe('c', "office/pay"), {"secret"});
  check_gets(subscribe('y', "#"), {});
  store('c', {"secret"}, "t/office");
  store('c', {"mine"}, "t/down/y/a");
  store('x', {"forged"}, "t/down/y/a");
  run_for(2s);
  check_gets(replay('y'), {"mine"});
}

TEST_CASE_FIXTURE(Ruled, "an edge changes no policy, and learns only of its own") {
  REQUIRE(ask('a', "topic set", {"pattern", "office/#", "budget", "5ms"}).is_array());
  REQUIRE(ask('a', "topic set", {"pattern", "up/#", "budget", "1s"}).is_array());
  CHECK(ask('x', "topic set", {"pattern", "up/#", "budget", "1ms"}).is_string());
  CHECK(ask('x', "retire", {"name", "y", "force", ""}).is_string());
  run_for(1s);
  const std::string known = request('x', "topic list").text;
  CHECK(known.find("up/#") != std::string::npos);
  CHECK(known.find("office") == std::string::npos);
  CHECK(ask('x', "route", {"topic", "up/x", "to", "a"}).at("budget_ms").to_number<int>() == 1000);
  CHECK(request('x', "status").text.find("\"y\"") == std::string::npos);
}

TEST_CASE_FIXTURE(Ruled, "an edge's workers get no jobs that it may not read") {
  Bag done;
  employ('b', done);
  const Hand spy = hire('x');
  store('c', numbered(50));
  check_does(done, numbered(50));
  CHECK(spy.inbox.messages.empty());
}

TEST_CASE_FIXTURE(Ruled, "a change of the hub's rules binds an edge at once") {
  const Inbox& inbox = subscribe('y', "#");
  std::vector<config::Rule>& rules = at('c').options.access.rules;
  rules.push_back({{"y"}, true, {config::Action::subscribe}, "news"});
  at('c').reload();
  run_for(1s);
  send('a', "news", {"allowed"});
  REQUIRE(receives(inbox, 1));
  rules.pop_back();
  at('c').reload();
  send('a', "news", {"denied"});
  check_gets(inbox, {"allowed"});
}

TEST_CASE_FIXTURE(Ruled, "what a rule has kept at an edge goes up once the rule is corrected") {
  store('y', {"allowed"}, "t/up/y/a");
  store('y', numbered(50), "t/late");
  retain('y', "state", "kept");
  subscribe('y', "news");
  run_for(10s);
  CHECK(serialize(status('y', "/uplink/unreadable")) == R"(["news"])");
  SUBCASE("while it runs") {}
  SUBCASE("after a restart") {
    restart('y');
    settle();
  }
  at('c').options.access.rules.push_back({{"y"}, true, {config::Action::publish}, "#"});
  at('c').reload();
  run_for(2s);
  Texts all = numbered(50);
  all.insert(all.begin(), "allowed");
  check_gets(replay('a'), all);
  check_gets(subscribe('a', "state"), {"kept"});
  CHECK(status('y', "/uplink/denied").as_array().empty());
}

TEST_CASE_FIXTURE(Ruled, "an edge that manages its own topics learns nothing of other sites") {
  at('c').options.access.rules.push_back({{"y"}, true, {config::Action::admin}, "up/y/#"});
  at('c').reload();
  REQUIRE(ask('a', "topic set", {"pattern", "up/x/#", "budget", "1s"}).is_array());
  const std::string answer = request('y', "topic set", {"pattern", "up/y/#", "budget", "1s"}).text;
  CHECK(answer.find("up/y/#") != std::string::npos);
  CHECK(answer.find("up/x") == std::string::npos);
}

TEST_CASE_FIXTURE(Ruled, "an edge cannot take the name of a broker in the core") {
  Broker& impostor = add_edge('z', "a");
  impostor.options.overlay.name = "c";
  CHECK(soon([&] { return impostor.logged("is the name of a broker in the core"); }));
  CHECK(at('a').status().reaches("c"));
}

}  // namespace plait::testing
