#include "wide_area.hpp"

namespace plait::testing {
namespace {

constexpr Shape narrow{.delay = 20ms, .rate = {10'000'000}, .queue = 300ms};

}  // namespace

TEST_CASE_FIXTURE(WideArea, "a budget holds beside bulk that would fill the network's queue") {
  open({"ab"}, narrow, {.budget = 60ms});
  const Inbox& bulk = offer_bulk({15'000'000});
  CHECK(stream(20s).on_time >= 0.99);
  CHECK(megabits(bulk) / 20 >= 8);
  CHECK(link_status('a', 'b').at("bandwidth_bps").to_number<double>() ==
        doctest::Approx(10e6).epsilon(0.15));

  Shape changed = narrow;
  SUBCASE("the rate halves") {
    changed.rate = {5'000'000};
  }
  SUBCASE("the rate falls to a fifth") {
    changed.rate = {2'000'000};
  }
  SUBCASE("the rate grows") {
    changed.rate = {14'000'000};
  }
  shape(at('a'), at('b'), changed);
  const double before = megabits(bulk);
  CHECK(stream(10s).late_until < 2s);
  CHECK((megabits(bulk) - before) / 10 >
        0.8e-6 * static_cast<double>(changed.rate.bits_per_second) - 0.6);
}

TEST_CASE_FIXTURE(WideArea, "a budget takes hold on a link whose queue has long been full") {
  open({"ab"}, narrow, {.budget = 60ms});
  offer_bulk({11'000'000});
  run_for(60s);
  CHECK(stream(10s).late_until < 2s);
}

TEST_CASE_FIXTURE(WideArea, "a heavy stream holds its budget from its first message") {
  open({"ab"}, {.delay = 80ms, .rate = {200'000'000}}, {.budget = 100ms});
  CHECK(stream(2s, 8000, 1ms).on_time == 1);
}

TEST_CASE_FIXTURE(WideArea, "a longer path is not taken for a queue") {
  open({"ab"}, narrow, {.budget = 200ms});
  const Inbox& bulk = offer_bulk({15'000'000});
  stream(5s);
  Shape longer = narrow;
  longer.delay = 100ms;
  shape(at('a'), at('b'), longer);
  stream(15s);
  const double before = megabits(bulk);
  CHECK(stream(10s).on_time >= 0.99);
  CHECK((megabits(bulk) - before) / 10 > 7);
}

TEST_CASE_FIXTURE(WideArea, "a budgeted topic that is too much for its link wastes little of it") {
  Shape link{.delay = 20ms, .rate = {1'000'000}};
  SUBCASE("a short queue") {
    link.queue = 30ms;
  }
  SUBCASE("a long queue") {
    link.queue = 500ms;
  }
  open({"ab"}, link, {.budget = 100ms});
  const Instant start = now();
  // The payload alone takes 32 s.
  stream(10s, 2000);
  CHECK(now() - start < 48s);
  CHECK(traffic().wire_bytes() < 1.5 * 4'000'000);
  CHECK_FALSE(at('a').logged("is down"));
}

}  // namespace plait::testing
