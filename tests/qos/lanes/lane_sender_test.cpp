#include "qos/lanes/lane_sender.hpp"

#include <doctest/doctest.h>

#include "batches.hpp"

namespace plait::qos {

TEST_CASE("a message goes down a path again only when it is known to be lost") {
  Counters counters;
  const Options options;
  Memory memory(1024 * MiB);
  Backlog site(options.lane_window, options.destination_buffer, options, memory);
  LaneSender sender(options, Incarnation{1}, 1, site, memory, counters);
  const Instant now{1h};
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

}  // namespace plait::qos
