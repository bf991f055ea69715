// What a client gets when an origin goes silent during its hand-over.
#include "broker/clients/outbox.hpp"
#include "scenario.hpp"

namespace plait::testing {
namespace {

/// The client has moved from b to c, and gets its messages by way of b until d is heard again.
struct LongBridge : Scenario {
  LongBridge() {
    build({"ab", "bc", "ac", "bd", "be"});
    for (const char name : {'a', 'd', 'e'}) at(name).options.offload.enabled = false;
    REQUIRE(converge());
    for (const char name : {'a', 'd', 'e'}) REQUIRE(carries(name, 'c'));
    mover = &connect('b');
    odd = &subscribe(*mover, "t", "v = 1");
    source = &connect('a');
    cut(at('b'), at('d'));
    mover->request("drain", {});
    REQUIRE(soon([&] { return mover->broker().broker == "c"; }));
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

TEST_CASE("an origin that was silent during a hand-over causes a gap only if it published") {
  Scenario net;
  net.start({"ab", "bc", "ac", "ad"});
  Client& mover = net.connect('b');
  const Inbox& inbox = net.subscribe(mover, "t");
  Client& source = net.connect('d');
  net.cut(net.at('a'), net.at('d'));
  mover.request("drain", {});
  REQUIRE(net.soon([&] { return mover.broker().broker != "b"; }));
  net.run_for(10s);

  std::size_t gaps = 0;
  SUBCASE("it publishes nothing") {}
  SUBCASE("it publishes for the broker that the client has left") {
    source.publish("t", "lost");
    gaps = 1;
  }
  net.heal(net.at('a'), net.at('d'));
  REQUIRE(net.converge());
  net.run_for(100ms);
  source.publish("t", "next");
  REQUIRE(net.receives(inbox, 1));
  CHECK(inbox.payloads() == Texts{"next"});
  CHECK(inbox.gaps.size() == gaps);
}

TEST_CASE("a full outbox keeps the gaps of the bridge apart from those that it withholds") {
  broker::Outbox outbox({.buffer = 1}, 0);
  const auto gap_of = [](std::uint64_t count) { return wire::GapT{.count = count}; };
  outbox.add(wire::TransferT{}, {});
  outbox.add(gap_of(1), {});
  outbox.withhold(true);
  outbox.add(gap_of(10), {});
  outbox.release({});
  REQUIRE(outbox.added() == 3);
  CHECK(std::get<wire::GapT>(outbox.at(2)).count == 1);
  CHECK(std::get<wire::GapT>(outbox.at(3)).count == 10);
}

}  // namespace plait::testing
