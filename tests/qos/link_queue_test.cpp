#include "qos/link_queue.hpp"

#include <doctest/doctest.h>

#include "protocol/frame.hpp"
#include "qos/lane_table.hpp"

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
  LinkQueue queue{64 * MiB, {}, counters};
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

TEST_CASE("a paced link sends small pieces, a little below its bandwidth") {
  Counters counters;
  LinkQueue queue(64 * MiB, {10'000'000}, counters);
  const Instant start{1h};
  queue.push({}, {.head = Bytes(4 * MiB, 'x'), .queued_at = start});
  std::size_t total = 0;
  for (Instant now = start; now < start + 1s; now = queue.next_send()) {
    Bytes out;
    queue.poll(out, now);
    REQUIRE(out.size() < 5000);
    total += out.size();
  }
  CHECK(total == doctest::Approx(1'125'000).epsilon(0.01));
}

TEST_CASE("past its limit of lanes, a table gives a topic a tighter budget and never a looser") {
  const BrokerId broker{1};
  constexpr int levels = 13;
  Wishes wishes;
  for (int level = 0; level < levels; ++level) {
    std::string pattern;
    for (int i = 0; i < level; ++i) pattern += "+/";
    wishes[pattern + "1/#"] = {{broker, (level + 1) * 1ms}};
  }
  LaneTable table;
  table.set({}, wishes);
  std::set<LaneId> lanes;
  int looser = 0;
  for (unsigned bits = 1; bits < 1U << levels; ++bits) {
    std::string topic;
    for (int i = 0; i < levels; ++i) topic += (bits >> i & 1U) != 0 ? "1/" : "0/";
    const LaneSpec& lane = table.lane_of(topic);
    lanes.insert(lane.id);
    const Terms terms = lane.terms_for(broker);
    looser += !terms.budgeted() || terms.budget > (std::countr_zero(bits) + 1) * 1ms ? 1 : 0;
  }
  CHECK(looser == 0);
  CHECK(lanes.size() == LaneTable::max_lanes + 1);
}

}  // namespace plait::qos
