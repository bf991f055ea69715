#include "wide_area.hpp"

namespace plait::testing {
namespace {

int blocked(ByteView /*packet*/) {
  return 0;
}

}  // namespace

TEST_CASE_FIXTURE(WideArea, "a link falls back to TCP and returns, with nothing lost or doubled") {
  open({"ab"}, {.delay = 20ms}, {.budget = 500ms});
  std::vector<Channel*> ways{&channel(at('a'), at('b')), &channel(at('b'), at('a'))};
  std::function<int(ByteView)> fault = blocked;
  SUBCASE("both ways blocked") {}
  SUBCASE("the way there") {
    ways.pop_back();
  }
  SUBCASE("the way back") {
    ways.erase(ways.begin());
  }
  SUBCASE("only small datagrams pass") {
    fault = [](ByteView packet) { return packet.size() < 500 ? 1 : 0; };
  }
  for (int round = 0; round < 2; ++round) {
    after(1s, [&] {
      for (Channel* way : ways) way->copies = fault;
    });
    CHECK(stream(10s, 900).on_time == 1);
    CHECK(link_status('a', 'b').at("transport") == "tcp");
    for (Channel* way : ways) way->copies = nullptr;
    CHECK(stream(7s).on_time == 1);
    CHECK(link_status('a', 'b').at("transport") == "datagram");
    CHECK(link_status('b', 'a').at("transport") == "datagram");
  }
  CHECK(counter('a', "resent") == 0);
  CHECK(counter('b', "duplicates") == 0);
  CHECK(at('a').logged("link to b uses TCP"));
  CHECK_FALSE(at('a').logged("is down"));
}

TEST_CASE_FIXTURE(WideArea, "timely messages that no longer fit a datagram soon go by TCP") {
  open({"ab"}, {.delay = 20ms}, {.delivery = qos::Delivery::timely, .budget = 100ms});
  stream(10s);
  channel(at('a'), at('b')).copies = [](ByteView packet) { return packet.size() < 900 ? 1 : 0; };
  Client& publisher = connect('a');
  for (int count = 0; count < 200; ++count, run_for(spacing))
    publisher.publish("t", Bytes(count % 20 == 0 ? 4400 : 50, 'x'));
  run_for(1s);
  CHECK(link_status('a', 'b').at("transport") == "tcp");
  CHECK(inbox->messages.size() > 2000 + 150);
  CHECK_FALSE(at('a').logged("is down"));
}

TEST_CASE_FIXTURE(WideArea, "either end can keep a link to TCP") {
  build({"ab", "ba"});
  int datagrams = 0;
  channel(at('a'), at('b')).copies =
      channel(at('b'), at('a')).copies = [&](ByteView) { return ++datagrams; };
  at('b').options.overlay.peers[0].datagrams = false;
  REQUIRE(converge());
  CHECK(carries('a', 'b'));
  run_for(10s);
  CHECK(datagrams == 0);
  CHECK(link_status('a', 'b').at("transport") == "tcp");
}

TEST_CASE_FIXTURE(WideArea, "an outage is neither a fallback nor loss") {
  open({"ab"}, {.delay = 20ms}, {.budget = 100ms});
  after(1s, [&] { cut(at('a'), at('b')); });
  after(3s, [&] { heal(at('a'), at('b')); });
  CHECK(stream(6s).late_until < 3500ms);
  CHECK_FALSE(at('a').logged("uses TCP"));
  CHECK(link_status('a', 'b').at("loss") == 0);
}

TEST_CASE_FIXTURE(WideArea, "a stream that goes dead is noticed while datagrams still pass") {
  open({"ab"}, {.delay = 20ms}, {.budget = 100ms});
  channel(at('a'), at('b')).tamper = [](Bytes& bytes) { bytes.clear(); };
  Duration limit = 35s;
  SUBCASE("idle") {}
  SUBCASE("in use") {
    subscribe('b', "plain");
    connect('a').publish("plain", "x");
    limit = 6s;
  }
  CHECK(run_until([&] { return at('a').logged("link to b is down"); }, limit));
}

}  // namespace plait::testing
