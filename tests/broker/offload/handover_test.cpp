// Hand-overs during which a broker goes silent or restarts, or the outbox fills.
#include "broker/core/sessions/outbox.hpp"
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

TEST_CASE_FIXTURE(Scenario,
                  "a silent origin's gap comes first, though its messages overtake its record") {
  defaults.qos.policies = {{.pattern = "t", .budget = 200ms}};
  start({"ab", "bc", "ac", "ad"});
  Client& mover = connect('b');
  Inbox& inbox = subscribe(mover, "t");
  Client& source = connect('d');
  cut(at('a'), at('d'));
  mover.request("drain", {});
  REQUIRE(soon([&] { return mover.broker().broker == "c"; }));
  run_for(10s);
  // Only datagrams get through to c.
  for (const char name : {'a', 'b'})
    channel(at(name), at('c')).tamper = [](Bytes& bytes) { bytes.clear(); };
  source.publish("t", "lost");
  heal(at('a'), at('d'));
  std::vector<std::size_t> gaps_before;
  inbox.on_message = [&](const Message&) { gaps_before.push_back(inbox.gaps.size()); };
  REQUIRE(soon([&] {
    source.publish("t", "next");
    return !gaps_before.empty();
  }));
  CHECK(gaps_before.front() == 1);
}

TEST_CASE_FIXTURE(Scenario, "a hand-over does not hide the hole of its publisher's last move") {
  start({"ac", "bc"});
  const Inbox& inbox = subscribe('c', "t");
  Client& publisher = add_client({&at('a'), &at('b')});
  REQUIRE(run_until([&] { return publisher.connected(); }));
  channel(at('a'), at('c')).tamper = frame_by_frame([](const protocol::Frame& frame) {
    return frame.content.AsData() != nullptr ? Bytes() : Bytes(frame.encoded);
  });
  publisher.publish("t", "late");
  REQUIRE(flushes(publisher));
  publisher.move_on();
  REQUIRE(soon([&] { return publisher.broker().broker == "b"; }));
  const Inbox* latecomer = nullptr;
  SUBCASE("it only subscribes in between") {
    subscribe(publisher, "other");
  }
  SUBCASE("it publishes on another topic in between") {
    publisher.publish("other", "unread");
    REQUIRE(flushes(publisher));
    run_for(3s);
    latecomer = &subscribe('c', "t");
  }
  connect('a').request("drain", {});
  run_for(1s);
  publisher.request("drain", {});
  REQUIRE(soon([&] { return publisher.broker().broker == "c"; }));
  publisher.publish("t", "next");

  REQUIRE(receives(inbox, 1));
  REQUIRE(inbox.gaps.size() == 1);
  CHECK(inbox.gaps.front().cause == GapCause::publisher_moved);
  if (latecomer == nullptr) return;
  REQUIRE(receives(*latecomer, 1));
  CHECK(latecomer->gaps.empty());
}

TEST_CASE_FIXTURE(Scenario, "a hand-over does not repeat the gap of its publisher's last move") {
  start({"ac", "bc"});
  const Inbox& inbox = subscribe('c', "t");
  Client& publisher = add_client({&at('a'), &at('b')});
  const auto reaches = [&](std::size_t count) {
    publisher.publish("t", "read");
    publisher.publish("u", "unread");
    return receives(inbox, count) && flushes(publisher);
  };
  REQUIRE(reaches(1));
  publisher.move_on();
  REQUIRE(reaches(2));
  REQUIRE(inbox.gaps.size() == 1);
  connect('a').request("drain", {});
  run_for(1s);
  publisher.request("drain", {});
  REQUIRE(soon([&] { return publisher.broker().broker == "c"; }));
  REQUIRE(reaches(3));
  CHECK(inbox.gaps.size() == 1);
}

TEST_CASE_FIXTURE(Scenario, "a publisher that falls back is not taken for one that never left") {
  build({"ab", "ac", "bc"});
  at('c').options.offload.enabled = false;
  REQUIRE(converge());
  const Inbox& inbox = subscribe('c', "t");
  Client& publisher = connect('a');
  const auto restart_a = [&] {
    at('a').crash();
    at('a').start();
  };
  restart_a();
  publisher.publish("t", "first");
  REQUIRE(receives(inbox, 1));
  REQUIRE(converge());
  publisher.request("drain", {});
  REQUIRE(soon([&] { return publisher.broker().broker == "b"; }));
  cut(at('b'), at('a'));
  cut(at('b'), at('c'));
  publisher.publish("t", "lost");
  REQUIRE(flushes(publisher));
  SUBCASE("its session is still there") {}
  SUBCASE("its last broker has restarted") {
    restart_a();
  }
  at('b').crash();
  publisher.publish("t", "next");
  REQUIRE(receives(inbox, 2));
  CHECK(std::ranges::count(inbox.gaps, GapCause::publisher_moved, &Gap::cause) == 1);
}

TEST_CASE("hand-overs go on after a stale record has displaced a broker's own") {
  // Which of two incarnations' records wins is a matter of chance.
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    CAPTURE(seed);
    Scenario net(seed);
    net.build({"ab", "ac"});
    net.at('c').options.offload.enabled = false;
    REQUIRE(net.converge());
    const auto hands_over = [&](std::uint64_t in_all) {
      Client& mover = net.connect('a');
      net.subscribe(mover, "t");
      mover.request("drain", {});
      const bool done =
          net.soon([&] { return net.at('b').status().counters["clients_taken_over"] == in_all; });
      mover.kill();
      net.request('a', "drain", {"undo", ""});
      return done;
    };
    net.cut(net.at('a'), net.at('c'));
    for (const char name : {'a', 'b'}) net.at(name).crash();
    for (const char name : {'a', 'b'}) net.at(name).start();
    REQUIRE(net.soon([&] { return net.at('a').status().reaches("b"); }));
    net.run_for(5s);
    REQUIRE(hands_over(1));
    // Long enough for a receiver to forget a stream that is idle.
    net.run_for(2min);
    net.heal(net.at('a'), net.at('c'));
    REQUIRE(net.converge());
    net.run_for(5s);
    CHECK(hands_over(2));
  }
}

TEST_CASE_FIXTURE(Scenario, "a broker refuses an invitation that was meant for its last run") {
  start({"ab"});
  Client& mover = connect('b');
  const Inbox& inbox = subscribe(mover, "t");
  Bytes invitation;
  channel(at('b'), mover).tamper = frame_by_frame([&](const protocol::Frame& frame) {
    if (frame.content.AsInvite() != nullptr) {
      invitation = frame.encoded;
      return Bytes();
    }
    const bool late = frame.content.AsDeliver() != nullptr;
    return (late ? std::exchange(invitation, {}) : Bytes()) + Bytes(frame.encoded);
  });
  mover.request("drain", {});
  REQUIRE(soon([&] { return !invitation.empty(); }));
  at('a').crash();
  at('a').start();
  REQUIRE(converge());
  mover.publish("t", "now");
  CHECK(soon([&] { return at('b').logged("it has just restarted"); }));
  CHECK(inbox.payloads() == Texts{"now"});
}

TEST_CASE("clients that were cut at different times come back to each message once") {
  for (const int ticks_until_crash : {0, 5, 10, 20}) {
    CAPTURE(ticks_until_crash);
    Scenario net;
    net.build({"ab", "bc", "ac"});
    net.at('a').options.offload.enabled = false;
    REQUIRE(net.converge());
    std::vector<std::pair<Client*, const Inbox*>> readers;
    for (int index = 0; index < 8; ++index) {
      Client& client = net.connect('b');
      for (const auto& [name, delay] : {std::pair('b', 5ms), std::pair('c', 1ms * (2 + index))}) {
        net.channel(client, net.at(name)).shape.delay = delay;
        net.channel(net.at(name), client).shape.delay = delay;
      }
      readers.emplace_back(&client, &net.subscribe(client, "t"));
    }
    Client& source = net.connect('a');
    REQUIRE(net.carries('a', 'c'));
    std::size_t sent = 0;
    const auto tick = [&](int count) {
      for (; count > 0; --count) {
        source.publish("t", std::to_string(sent++));
        net.run_for(1ms);
      }
    };
    Client& first = *readers.front().first;
    first.request("drain", {});
    while (first.broker().broker != "c" && sent < 3000) tick(1);
    REQUIRE(first.broker().broker == "c");
    tick(ticks_until_crash);
    net.at('c').crash();
    tick(500);
    net.run_for(5s);
    for (const auto& [client, inbox] : readers) CHECK(inbox->payloads() == numbered(sent));
  }
}

TEST_CASE("a full outbox keeps the gaps of the bridge apart from those that it withholds") {
  const config::NodeOptions options{.clients = {.buffer = 1}};
  qos::Memory memory(1024 * MiB);
  qos::Counters counters;
  broker::Outbox outbox(options, memory, counters);
  const auto gap_of = [](std::uint64_t count) {
    return wire::GapT{.subscription = SubscriptionId{1}, .count = count};
  };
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
