#include "wide_area.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(WideArea, "a budget holds on one link that loses packets, at a bounded cost") {
  Shape link{.delay = 40ms};
  double on_time = 0;
  double bytes = 0;
  SUBCASE("clean") {
    on_time = 1;
    bytes = 2.0;
  }
  SUBCASE("1%") {
    link.loss = 0.01;
    on_time = 0.9995;
    bytes = 2.4;
  }
  SUBCASE("5%") {
    link.loss = 0.05;
    on_time = 0.998;
    bytes = 3.0;
  }
  SUBCASE("2% in spells") {
    link.loss = 0.02;
    link.burst = 10ms;
    on_time = 0.995;
    bytes = 4.0;
  }
  open({"ab"}, link, {.budget = 100ms});
  const Result result = stream(60s);
  CHECK(result.on_time >= on_time);
  CHECK(result.bytes <= bytes);
  CHECK(result.median < 42ms);
  CHECK(counter('a', "resent") == 0);

  const boost::json::value status = link_status('a', 'b');
  CHECK(status.at("transport") == "datagram");
  CHECK(std::abs(status.at("loss").to_number<double>() - link.loss) <= link.loss / 2);
  CHECK((status.at("repair_share").to_number<double>() > 0.05) == (link.loss > 0));
}

TEST_CASE_FIXTURE(WideArea, "each hop repairs its own losses") {
  open({"ab", "bc", "cd"}, {.delay = 15ms, .loss = 0.02}, {.budget = 100ms}, 'd');
  const Result result = stream(30s);
  CHECK(result.on_time >= 0.999);
  CHECK(result.bytes <= 7);
  CHECK(result.median < 47ms);
  CHECK(counter('a', "resent") == 0);
}

TEST_CASE_FIXTURE(WideArea, "a budget holds in a mesh with jitter, and with loss on every link") {
  Shape link{.delay = 15ms, .jitter = 2ms};
  double bytes = 6;
  SUBCASE("clean") {}
  SUBCASE("3%") {
    link.loss = 0.03;
    bytes = 8;
  }
  open_mesh(link, {.budget = 50ms});
  const Result result = stream(30s);
  CHECK(result.on_time >= 0.999);
  CHECK(result.bytes <= bytes);
  CHECK(counter('a', "route_switches") == 0);
}

TEST_CASE_FIXTURE(WideArea, "repair follows the loss up and down") {
  open({"ab"}, {.delay = 40ms}, {.budget = 100ms});
  stream(20s);
  CHECK(stream(5s).bytes < 1.8);
  shape(at('a'), at('b'), {.delay = 40ms, .loss = 0.05});
  stream(3s);
  CHECK(stream(20s).on_time >= 0.998);
  shape(at('a'), at('b'), {.delay = 40ms});
  stream(80s);
  CHECK(stream(5s).bytes < 1.8);
}

TEST_CASE_FIXTURE(WideArea, "a thin stream gets copies ahead, or resendings if it has the time") {
  Duration budget{};
  double bytes = 0;
  SUBCASE("no time for a round trip") {
    budget = 100ms;
    bytes = 14;
  }
  SUBCASE("time for several") {
    budget = 800ms;
    bytes = 8;
  }
  open({"ab"}, {.delay = 40ms, .loss = 0.05}, {.budget = budget});
  const Result result = stream(500s, 100, 500ms);
  CHECK(result.on_time >= 0.998);
  CHECK(result.bytes < bytes);
}

TEST_CASE_FIXTURE(WideArea,
                  "reordered and repeated datagrams cost neither the budget nor a resending") {
  open({"ab"}, {.delay = 20ms, .reorder = 0.2}, {.budget = 50ms});
  channel(at('a'), at('b')).copies =
      channel(at('b'), at('a')).copies = [&](ByteView) { return random().chance(0.2) ? 3 : 1; };
  CHECK(stream(20s).on_time == 1);
  CHECK(counter('a', "resent") == 0);
  CHECK(counter('b', "duplicates") == 0);
  CHECK(link_status('a', 'b').at("loss").to_number<double>() < 0.002);
}

TEST_CASE_FIXTURE(WideArea, "large messages cross a lossy link in pieces") {
  open({"ab"}, {.delay = 20ms, .loss = 0.02}, {.budget = 200ms});
  stream(2s, 20'000, 50ms);
  CHECK(stream(20s, 20'000, 50ms).on_time == 1);
  stream(2s, 500'000, 500ms);
}

TEST_CASE_FIXTURE(WideArea, "a route prefers a clean path to a slightly faster one that loses") {
  open({"ab", "ac", "cb"}, {.delay = 15ms}, {.routing = qos::RoutingMode::best, .budget = 50ms});
  shape(at('a'), at('b'), {.delay = 20ms, .loss = 0.1});
  stream(10s);
  CHECK(path_of(inbox->messages.back()) == "acb");
  CHECK(counter('a', "route_switches") == 1);
}

}  // namespace plait::testing
