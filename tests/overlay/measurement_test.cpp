#include <map>

#include <doctest/doctest.h>

#include "overlay/link_report.hpp"
#include "overlay/prober.hpp"

namespace plait::overlay {
namespace {

RoundTrip settled_at(Duration sample) {
  RoundTrip round_trip;
  for (int i = 0; i < 20; ++i) round_trip.add(sample);
  return round_trip;
}

/// Two probers with unrelated clocks, and a link between them.
class ProbedLink {
 public:
  Instant now{1h};
  Prober near{now - 1s, {}, now};
  Prober far{now - 20min, {}, now};
  Duration delay = 10ms;
  bool cut = false;
  bool watched = false;

  void run_for(Duration time) {
    for (const Instant end = now + time; now < end; now += 1ms) {
      if (watched) near.watch(now);
      while (!flying_.empty() && flying_.begin()->first <= now) {
        const auto [to, probe] = flying_.extract(flying_.begin()).mapped();
        to->handle_probe(probe, now);
      }
      for (Prober* from : {&near, &far}) {
        const auto probe = from->advance(now);
        if (probe && !cut) flying_.insert({now + delay, {from == &near ? &far : &near, *probe}});
      }
    }
  }

 private:
  std::multimap<Instant, std::pair<Prober*, wire::ProbeT>> flying_;
};

TEST_CASE("a round trip ignores one slow answer and follows three") {
  RoundTrip round_trip = settled_at(20ms);
  CHECK(round_trip.add(300ms));
  round_trip.add(20ms);
  CHECK(round_trip.estimate() == 20ms);
  for (int i = 0; i < 3; ++i) round_trip.add(200ms);
  CHECK(round_trip.estimate() == 200ms);
}

TEST_CASE("probes measure the link without the time that the peer held them") {
  ProbedLink link;
  link.run_for(5s);
  CHECK(link.near.round_trip().estimate() == 20ms);
  CHECK(link.far.round_trip().estimate() == 20ms);
  CHECK_FALSE(link.near.suspect());
}

TEST_CASE("a neighbour's time stamp is put on the local clock") {
  ProbedLink link;
  link.run_for(1s);
  const Instant then = link.now - 123ms;
  CHECK(link.near.peer_clock().to_local(link.far.stamp(then), link.now) == then);
}

TEST_CASE("silence is suspected within two round trips where a budget is at stake") {
  ProbedLink link;
  link.watched = true;
  link.run_for(2s);
  link.cut = true;
  link.run_for(15ms);
  CHECK_FALSE(link.near.suspect());
  link.run_for(25ms);
  CHECK(link.near.suspect());
  link.run_for(160ms);
  CHECK(link.near.latency(link.now) >= 90ms);
}

TEST_CASE("answers that waited out this broker's own stall are no samples, however late it reads") {
  ProbedLink link;
  link.delay = 50ms;
  link.watched = true;
  link.run_for(2s);
  link.now += 200ms;
  link.near.handle_stall(link.now);
  link.far.handle_stall(link.now);
  link.now += 10ms;
  link.run_for(1ms);
  CHECK(link.near.round_trip().estimate() == 100ms);
}

TEST_CASE("a report tells bad news at once and holds good news down, longer after each flap") {
  const RoundTrip round_trip = settled_at(20ms);
  LinkReport report;
  Instant now{1h};
  report.update(&round_trip, false, now);
  const auto flap = [&] {
    CHECK(report.update(&round_trip, true, now));
    CHECK(report.health() == wire::LinkHealth::suspect);
    const Instant healed = now += 100ms;
    do {
      report.update(&round_trip, false, now += 10ms);
    } while (report.to_wire({}).held_down());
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
  report.update(&before, false, now);
  const RoundTrip near = settled_at(102ms);
  CHECK_FALSE(report.update(&near, false, now + 1s));
  const RoundTrip far = settled_at(120ms);
  CHECK(report.update(&far, false, now + 2s));
}

}  // namespace
}  // namespace plait::overlay
