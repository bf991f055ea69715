// What a client gets while its hand-over cannot end, because an origin has gone silent.
#include "scenario.hpp"

namespace plait::testing {
namespace {

/// The client has moved from b to c, and gets its messages by way of b until d is heard again.
struct LongBridge : Scenario {
  LongBridge() {
    start({"ab", "bc", "ac", "bd", "be"});
    for (const char name : {'a', 'd', 'e'}) REQUIRE(carries(name, 'c'));
    mover = &connect('b');
    odd = &subscribe(*mover, "t", "v = 1");
    source = &connect('a');
    cut(at('b'), at('d'));
    mover->request("drain", {});
    REQUIRE(soon([&] { return mover->broker().broker != "b"; }));
  }

  Client* mover = nullptr;
  Client* source = nullptr;
  Inbox* odd = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(LongBridge, "a subscription made in mid-hand-over misses and repeats nothing") {
  const Inbox& all = subscribe(*mover, "t");
  const Texts sent{R"({"v":0})", R"({"v":1})", R"({"v":2})"};
  publish_all(*source, "t", sent);
  REQUIRE(receives(*odd, 1, 1s));
  heal(at('b'), at('d'));
  run_for(10s);
  CHECK(all.payloads() == sent);
  CHECK(odd->payloads() == Texts{sent[1]});
}

TEST_CASE_FIXTURE(LongBridge, "a gap in mid-hand-over comes before the messages that follow it") {
  at('e').crash();
  at('e').start();
  REQUIRE(soon([&] { return at('b').logged("link to e is down"); }));
  run_for(2s);
  source->publish("t", R"({"v":1})");
  REQUIRE(receives(*odd, 1, 1s));
  REQUIRE(odd->gaps.size() == 1);
  CHECK(odd->gaps.front().origin == "e");
}

}  // namespace plait::testing
