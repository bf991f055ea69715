#include "qos/links/link_queue.hpp"

#include <doctest/doctest.h>

#include "protocol/wire/frame.hpp"

namespace plait::qos {
namespace {

/// Each lane's frames are its name, repeated.
struct NamedFlows {
  void push(char name, Instant due = never, std::size_t size = 1, Instant expiry = never) {
    queue.push({Incarnation{1}, LaneId(name)},
               {.head = Bytes(size, name), .queued_at = now, .due = due, .expiry = expiry});
  }
  Bytes poll() {
    Bytes out;
    queue.poll(out, now);
    return out;
  }

  Instant now{1h};
  Counters counters;
  overlay::Transport transport{now, {}, now};
  overlay::StreamPacker packer{false};
  LinkQueue queue{64 * MiB, transport, packer, counters};
};

}  // namespace

TEST_CASE_FIXTURE(NamedFlows, "the earliest deadline goes first, and a missed one with the rest") {
  push('n');
  push('m', now - 1ms);
  push('x', now - 1ms, 1, now - 1ms);
  push('b', now + 20ms);
  push('a', now + 10ms);
  push('a', now + 30ms);
  CHECK(poll() == "abanm");
  CHECK(queue.bytes() == 0);
}

TEST_CASE_FIXTURE(NamedFlows, "traffic without a budget keeps an eighth of the link") {
  for (int i = 0; i < 4000; ++i) {
    push('u', now + 1s, KiB);
    push('n', never, KiB);
  }
  Bytes sent;
  while (sent.size() < 3 * MiB) sent += poll();
  const auto share =
      static_cast<double>(std::ranges::count(sent, 'n')) / static_cast<double>(sent.size());
  CHECK(share == doctest::Approx(0.125).epsilon(0.03));
}

TEST_CASE("a frame that is larger than the whole queue leaves other lanes their share") {
  Counters counters;
  overlay::Transport transport({}, {}, {});
  overlay::StreamPacker packer(false);
  LinkQueue queue(64 * KiB, transport, packer, counters);
  const LaneKey large{Incarnation{1}, LaneId{1}};
  queue.push(large, {.head = Bytes(MiB, 'x')});
  queue.push(large, {.head = Bytes(KiB, 'x')});
  CHECK(queue.bytes() == MiB);
  queue.push({Incarnation{1}, LaneId{2}}, {.head = Bytes(KiB, 'y')});
  CHECK(queue.bytes() == MiB + KiB);
}

TEST_CASE("a paced link sends small pieces, a little below its bandwidth") {
  Counters counters;
  const Instant start{1h};
  overlay::Transport transport(start, {.ceiling = {10'000'000}}, start);
  overlay::StreamPacker packer(false);
  LinkQueue queue(64 * MiB, transport, packer, counters);
  queue.push({}, {.head = Bytes(4 * MiB, 'x'), .queued_at = start});
  std::size_t total = 0;
  for (Instant now = start; now < start + 1s; now = queue.next_poll()) {
    Bytes out;
    queue.poll(out, now);
    REQUIRE(out.size() < 9000);
    total += out.size();
  }
  CHECK(total == doctest::Approx(1'128'000).epsilon(0.01));
}

}  // namespace plait::qos
