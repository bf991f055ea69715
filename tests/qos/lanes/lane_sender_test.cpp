#include "qos/lanes/lane_sender.hpp"

#include <doctest/doctest.h>

#include "batches.hpp"

namespace plait::qos {
namespace {

struct OneSender {
  Counters counters;
  Options options;
  Memory memory{1024 * MiB};
  Backlog site{options.lane_window, options.destination_buffer, options, memory};
  LaneSender sender{options, Incarnation{1}, 1, site, memory, counters};
  Instant now{1h};
};

}  // namespace

TEST_CASE_FIXTURE(OneSender, "a message goes down a path again only when it is known to be lost") {
  std::vector<Sending> out;
  const auto messages_sent = [&] {
    out.clear();
    sender.poll(out, now);
    return std::ranges::count_if(out, [](const Sending& each) { return each.parcel != nullptr; });
  };
  const auto switch_to = [&](const routing::Path& path) {
    sender.set_plan({.routes = {{.path = path}}}, now);
    return messages_sent();
  };
  const Arrival arrival = arrival_of(1);
  sender.push({1, arrival.batch, arrival.wanted, now}, now);

  CHECK(switch_to({BrokerId{2}}) == 1);
  CHECK(switch_to({BrokerId{3}, BrokerId{2}}) == 1);
  CHECK(switch_to({BrokerId{2}}) == 0);
  REQUIRE(out.size() == 1);
  sender.handle_ack({.stream = 1, .transmission = out[0].envelope.transmission}, now);
  CHECK(messages_sent() == 1);
}

TEST_CASE_FIXTURE(OneSender, "barriers do not outgrow the messages that wait at them") {
  const Arrival arrival = arrival_of(1);
  for (std::uint64_t round = 1; round <= 100; ++round) {
    sender.add_barrier({sender.next_sequence(), LaneId{7}, 10 * round, 2});
    sender.push({round, arrival.batch, arrival.wanted, now}, now);
    if (round > 3) sender.drop_oldest(now);
  }
  CHECK(sender.barriers().size() <= 4);
  for (std::uint64_t sequence = sender.floor(); sequence < sender.next_sequence(); ++sequence) {
    std::uint64_t until = 0;
    for (const wire::LaneBarrier& barrier : sender.barriers()) {
      if (barrier.from() <= sequence) until = std::max(until, barrier.until());
    }
    CHECK(until == 10 * (sequence + 1));
  }
}

}  // namespace plait::qos
