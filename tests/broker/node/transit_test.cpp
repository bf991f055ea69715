// Brokers with `transit = false`.
#include "budgeted.hpp"

namespace plait::testing {
namespace {

/// From a to b it is 10 ms through d, which has no transit, 40 ms through c, and 60 ms direct.
class Shortcut : public Budgeted {
 public:
  void start_shortcut(bool transit = false) {
    build({"ad", "db", "ac", "cb", "ab"});
    shape(at('a'), at('c'), {.delay = 20ms});
    shape(at('c'), at('b'), {.delay = 20ms});
    shape(at('a'), at('b'), {.delay = 60ms});
    at('d').options.overlay.transit = transit;
    REQUIRE(converge());
    run_for(2s);
  }

  std::uint64_t crossings_at_d() {
    return traffic(at('a'), at('d')).crossings + traffic(at('d'), at('b')).crossings;
  }

  [[nodiscard]] bool sees(char from, char to, bool reachable) {
    return soon([&] { return at(from).status().reaches(std::string(1, to)) == reachable; }, 2min);
  }
};

}  // namespace

TEST_CASE_FIXTURE(Shortcut, "a broker without transit passes on no retained message of another") {
  start_shortcut();
  const auto sent_by_d = [&] {
    return channel(at('d'), at('b')).traffic.bytes() + channel(at('d'), at('c')).traffic.bytes();
  };
  const std::uint64_t before = sent_by_d();
  connect('a').retain("big", std::string(200'000, 'a'));
  connect('d').retain("own", "d");
  run_for(2s);
  CHECK(sent_by_d() - before < 20'000);
  for (const char name : {'b', 'c', 'd'}) CHECK(receives(subscribe(name, "#"), 2));
}

TEST_CASE_FIXTURE(Shortcut, "no routing mode leads through a broker without transit") {
  using enum qos::RoutingMode;
  qos::Policy policy{.pattern = "t", .budget = 100ms};
  SUBCASE("direct") {
    policy.routing = direct;
  }
  SUBCASE("best") {
    policy.routing = best;
  }
  SUBCASE("reactive") {
    policy.routing = reactive;
  }
  SUBCASE("adaptive") {
    policy.routing = adaptive;
  }
  SUBCASE("adaptive, with a budget that only the shortcut would meet") {
    policy.budget = 20ms;
  }
  SUBCASE("multipath") {
    policy.routing = multipath;
    policy.paths = 3;
  }
  SUBCASE("coded") {
    policy.routing = coded;
  }
  defaults.qos.policies = {policy};
  start_shortcut();
  const Inbox& inbox = subscribe('b', "t");
  stream(1s);
  cut(at('a'), at('b'));
  stream(3s);
  heal(at('a'), at('b'));
  cut(at('c'), at('b'));
  stream(3s);
  REQUIRE(receives(inbox, sent));
  CHECK((inbox.payloads() == numbered(sent)));
  CHECK(inbox.gaps.empty());
  CHECK(crossings_at_d() == 0);
}

TEST_CASE_FIXTURE(Shortcut, "a broker without transit sends and receives, and passes nothing on") {
  start_shortcut();
  const Inbox& near = subscribe('d', "+");
  const Inbox& far = subscribe('b', "+");
  connect('a').publish("from-a", "x");
  REQUIRE((receives(near, 1) && receives(far, 1)));
  CHECK(path_of(near.messages.back()) == "ad");
  CHECK(path_of(far.messages.back()) == "acb");
  connect('d').publish("from-d", "x");
  REQUIRE(receives(far, 2));
  CHECK(path_of(far.messages.back()) == "db");

  const boost::json::value status = ask('c', "status");
  for (const boost::json::value& each : status.at("brokers").as_array())
    CHECK(each.at("transit").as_bool() == (each.at("name") != "d"));
}

TEST_CASE_FIXTURE(Shortcut, "brokers that only one without transit joins are out of reach") {
  defaults.overlay.forget_after = 20s;
  start_shortcut();
  const Inbox& inbox = subscribe('b', "t");
  stream(100ms);
  cut(at('a'), at('b'));
  cut(at('c'), at('b'));
  REQUIRE((sees('a', 'b', false) && sees('b', 'a', false)));
  CHECK(subscribe('a', "other").confirmation.value().unreachable == Texts{"b"});
  CHECK(subscribe('d', "other").confirmation.value().unreachable.empty());
  CHECK((carries('a', 'd') && carries('d', 'b') && carries('b', 'd')));

  const std::size_t before = inbox.messages.size();
  stream(100ms);
  REQUIRE(soon([&] { return !inbox.gaps.empty(); }));
  CHECK(inbox.gaps.front().cause == GapCause::unreachable);
  run_for(defaults.overlay.forget_after);
  CHECK(inbox.messages.size() == before);

  heal(at('c'), at('b'));
  REQUIRE(receives(inbox, sent, 2min));
  CHECK((inbox.payloads() == numbered(sent)));
}

TEST_CASE_FIXTURE(Shortcut, "paths follow a broker that restarts with another transit") {
  defaults.qos.policies = {{.pattern = "t", .budget = 100ms}};
  start_shortcut(true);
  const Inbox& inbox = subscribe('b', "t");
  stream(1s);
  CHECK(path_of(inbox.messages.back()) == "adb");
  for (const bool transit : {false, true}) {
    at('d').crash();
    at('d').options.overlay.transit = transit;
    at('d').start();
    REQUIRE(converge());
    run_for(1min);
    stream(1s);
    REQUIRE(receives(inbox, sent));
    CHECK(path_of(inbox.messages.back()) == (transit ? "adb" : "acb"));
  }
}

}  // namespace plait::testing
