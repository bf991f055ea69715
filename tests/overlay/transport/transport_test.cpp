#include <doctest/doctest.h>

#include "protocol/base/random.hpp"
#include "transport/linked.hpp"

namespace plait::overlay {
namespace {

constexpr Urgency exposed{.slack = 10ms, .duty = wire::Duty::exposed};

bool everything(Carrier /*carrier*/, const Packet& /*packet*/) {
  return true;
}

}  // namespace

TEST_CASE_FIXTURE(Linked, "probes measure the link without the time that the peer held them") {
  run_for(5s);
  CHECK(near.prober().round_trip().estimate() == 20ms);
  CHECK(far.prober().round_trip().estimate() == 20ms);
  CHECK_FALSE(near.prober().suspect());
  CHECK(near.uses_datagrams());
}

TEST_CASE_FIXTURE(Linked, "a neighbour's time stamp is put on the local clock") {
  run_for(1s);
  const Instant then = now - 123ms;
  CHECK(near.prober().peer_clock().to_local(far.stamp(then), now) == then);
}

TEST_CASE_FIXTURE(Linked,
                  "silence is suspected at once only where nothing else protects a budget") {
  run_for(2s);
  Urgency urgency = exposed;
  Duration patience = 0s;
  SUBCASE("exposed") {}
  SUBCASE("with a second path") {
    urgency.duty = wire::Duty::first;
    patience = 270ms;
  }
  loses = everything;
  near.watch(urgency, now);
  near.send_urgent(numbered_frame(0), 1, urgency, never, now);
  run_for(25ms + patience);
  CHECK_FALSE(near.prober().suspect());
  run_for(10ms);
  CHECK(near.prober().suspect());
  run_for(170ms);
  CHECK(near.prober().latency(now) >= 90ms);
}

TEST_CASE_FIXTURE(Linked, "answers that waited out this broker's own stall are no samples") {
  delay = 50ms;
  run_for(2s);
  for (int stalls = 0; stalls < 10; ++stalls) {
    near.watch(exposed, now);
    run_for(100ms);
    now += 200ms;
    near.prober().handle_stall(now);
    far.prober().handle_stall(now);
    run_for(1ms);
    CHECK(near.prober().round_trip().estimate() == 100ms);
    CHECK_FALSE(near.prober().suspect());
  }
}

TEST_CASE_FIXTURE(Linked,
                  "every frame arrives once through heavy loss, past the wrap of the numbers") {
  run_for(1s);
  protocol::Random random(3);
  loses = [&](Carrier carrier, const Packet&) {
    return carrier == Carrier::datagram && random.chance(0.08);
  };
  constexpr std::uint64_t count = 70'000;
  std::vector<int> arrivals(count);
  const auto size_of = [](std::uint64_t number) -> std::size_t {
    return number % 500 == 0 ? 9000 : 600;
  };
  const auto collect = [&] {
    protocol::FrameReader reader;
    reader.feed(frames);
    while (const auto frame = reader.next()) {
      const std::uint64_t number = frame->content.AsPage()->request_id - 1;
      arrivals.at(number) += frame->encoded == numbered_frame(number, size_of(number)) ? 1 : 100;
    }
    frames.clear();
  };
  for (std::uint64_t sent = 0; sent < count; run_for(1ms), collect()) {
    REQUIRE(now < Instant(2h));
    for (; sent < count && near.takes_urgent_at() <= now; ++sent)
      near.send_urgent(numbered_frame(sent, size_of(sent)), 1 + (sent % 3),
                       {15ms, wire::Duty::first}, never, now);
  }
  run_for(5s);
  collect();
  CHECK(std::ranges::count(arrivals, 1) == count);
  CHECK(far.symbols_recovered() > count / 20);
}

TEST_CASE_FIXTURE(Linked, "a frame with hardly any slack draws no more repair than its own") {
  run_for(1s);
  delay = 200ms;
  near.send_urgent(numbered_frame(0, 1000), 1, {300ms, wire::Duty::first}, never, now);
  near.send_urgent(numbered_frame(1, 1000), 2, {1ms, wire::Duty::first}, never, now);
  run_for(1s);
  CHECK(near.totals().repair_symbols <= 4);
}

TEST_CASE_FIXTURE(Linked,
                  "a silent link takes a bounded amount, and an expired frame is not sent again") {
  run_for(1s);
  loses = everything;
  std::size_t taken = 0;
  for (int turn = 0; turn < 200; ++turn, run_for(1ms)) {
    for (; near.takes_urgent_at() <= now; ++taken)
      near.send_urgent(numbered_frame(taken, 1000), 1, {}, now + 10ms, now);
  }
  CHECK(taken < 2000);
  run_for(20ms);
  loses = [](Carrier, const Packet&) { return false; };
  run_for(2s);
  CHECK(frames.size() < 2000);
  CHECK(near.takes_urgent_at() <= now);
}

}  // namespace plait::overlay
