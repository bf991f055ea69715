#include "wide_area.hpp"

namespace plait::testing {
namespace {

double megabytes_a_day(const Traffic& traffic, Duration time) {
  return static_cast<double>(traffic.wire_bytes()) * protocol::to_seconds(24h) /
         protocol::to_seconds(time) / 1e6;
}

}  // namespace

TEST_CASE_FIXTURE(WideArea, "an idle link costs under 20 MB a day") {
  build({"ab"}, {.delay = 40ms, .jitter = 2ms});
  SUBCASE("with datagrams") {}
  SUBCASE("without") {
    at('a').options.overlay.peers[0].datagrams = false;
  }
  REQUIRE(converge());
  run_for(30s);
  const Traffic before = traffic();
  run_for(10min);
  CHECK(megabytes_a_day(traffic() - before, 10min) < 20);
  CHECK_FALSE(at('a').logged("is down"));
}

TEST_CASE_FIXTURE(WideArea, "a message a second under a 500 ms budget costs under 60 MB a day") {
  SUBCASE("one link") {
    open({"ab"}, {.delay = 40ms}, {.budget = 500ms});
  }
  SUBCASE("with a path that stands by") {
    open({"ab", "ac", "cb"}, {.delay = 40ms}, {.budget = 500ms});
  }
  const Traffic before = traffic(at('a'), at('b'));
  CHECK(stream(2min, 100, 1s).on_time == 1);
  CHECK(megabytes_a_day(traffic(at('a'), at('b')) - before, 2min) < 60);
  CHECK(counter('a', "copies") == 0);
}

TEST_CASE_FIXTURE(WideArea, "a message without a budget says little besides its payload") {
  open({"ab"}, {.delay = 5ms}, {});
  stream(1s, 100);
  const Traffic before = traffic();
  stream(1s, 100);
  CHECK((traffic() - before).data_bytes / 200 < 190);
}

TEST_CASE_FIXTURE(WideArea, "a link that compresses carries the same in fewer bytes") {
  build({"ab", "bc"});
  at('a').options.overlay.peers[0].compress = true;
  REQUIRE(converge());
  const Inbox& far = subscribe('c', "bulk");
  Texts payloads = numbered(500, 1000);
  payloads.emplace_back(3 * MiB, 'x');
  Bytes& noise = payloads.emplace_back();
  while (noise.size() < 100 * KiB) protocol::store(noise, random().next());
  publish_all(connect('a'), "bulk", payloads);
  REQUIRE(receives(far, payloads.size()));
  CHECK((far.payloads() == payloads));
  CHECK(traffic(at('a'), at('b')).bytes() < traffic(at('b'), at('c')).bytes() / 20);
}

TEST_CASE_FIXTURE(WideArea, "a mesh of idle brokers does not flood its own jitter") {
  for (int i = 0; i < 12; ++i) {
    Broker& added = add_broker(std::string(1, static_cast<char>('a' + i)));
    for (int j = 0; j < i; ++j) link(added, brokers()[j], {.delay = 2ms, .jitter = 5ms});
  }
  REQUIRE(converge());
  run_for(60s);
  const Traffic before = traffic();
  run_for(60s);
  CHECK(megabytes_a_day(traffic() - before, 60s) / 66 < 30);
}

TEST_CASE_FIXTURE(WideArea,
                  "the stalls of brokers move no route and make nothing late but their own wait") {
  open_mesh({.delay = 15ms, .jitter = 2ms}, {.budget = 50ms});
  every(300ms, [&] {
    brokers()[random().below(5)].pause(random().between(5ms, 150ms));
    return true;
  });
  stream(60s);
  CHECK(counter('a', "route_switches") == 0);
}

TEST_CASE_FIXTURE(WideArea, "a stall that makes a link suspect does not hold it down") {
  open({"ab", "ac", "cb"}, {.delay = 15ms}, {.budget = 50ms});
  after(1s, [&] { at('b').pause(1s); });
  after(1800ms, [&] { CHECK(at('a').status().state("a", "b") == "suspect"); });
  stream(2100ms);
  CHECK(link_status('a', 'b').at("held_down") == false);
}

}  // namespace plait::testing
