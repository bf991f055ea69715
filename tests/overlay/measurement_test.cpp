#include <doctest/doctest.h>

#include "overlay/link_report.hpp"

namespace plait::overlay {
namespace {

RoundTrip settled_at(Duration sample) {
  RoundTrip round_trip;
  for (int i = 0; i < 20; ++i) round_trip.add(sample);
  return round_trip;
}

TEST_CASE("a round trip ignores one slow answer and follows three") {
  RoundTrip round_trip = settled_at(20ms);
  CHECK(round_trip.add(300ms));
  round_trip.add(20ms);
  CHECK(round_trip.estimate() == 20ms);
  for (int i = 0; i < 3; ++i) round_trip.add(200ms);
  CHECK(round_trip.estimate() == 200ms);
}

TEST_CASE("a report tells bad news at once and holds good news down, longer after each flap") {
  const RoundTrip round_trip = settled_at(20ms);
  LinkReport report;
  Instant now{1h};
  report.update({round_trip}, now);
  const auto flap = [&] {
    CHECK(report.update({round_trip, true}, now) == LinkReport::News::worse);
    CHECK(report.health() == wire::LinkHealth::suspect);
    const Instant healed = now += 100ms;
    do {
      report.update({round_trip}, now += 10ms);
    } while (report.to_wire({}).held_down);
    return now - healed;
  };
  const Duration first = flap();
  CHECK(first >= 1s);
  CHECK(flap() > first * 3 / 2);
}

TEST_CASE("a small change of latency is no news") {
  LinkReport report;
  const Instant now{1h};
  const RoundTrip before = settled_at(100ms);
  report.update({before}, now);
  const RoundTrip near = settled_at(102ms);
  CHECK(report.update({near}, now + 1s) == LinkReport::News::none);
  const RoundTrip far = settled_at(120ms);
  CHECK(report.update({far}, now + 2s) == LinkReport::News::major);
}

}  // namespace
}  // namespace plait::overlay
