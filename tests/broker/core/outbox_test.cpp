#include "broker/core/sessions/outbox.hpp"

#include <doctest/doctest.h>

namespace plait::broker {

TEST_CASE("a page of one item leaves the items behind it whole") {
  const config::NodeOptions options{.clients = {.buffer = 64 * KiB}};
  qos::Memory memory(1024 * MiB);
  qos::Counters counters;
  Outbox outbox(options, memory, counters);
  outbox.set_away(true);
  const auto add = [&](bool timely) {
    Bytes record;
    protocol::append_record(record, {.topic = "x", .payload = Bytes(10 * KiB, '.')});
    const protocol::Selection one(protocol::run_of(0));
    QueuedDelivery queued{
        .arrival = {std::make_shared<const protocol::Batch>(wire::Provenance(), one, record), one},
        .targets = {{SubscriptionId{1}, protocol::run_of(0)}}};
    queued.arrival.terms.timely = timely;
    outbox.put(std::move(queued), {});
  };
  for (const bool timely : {false, false, false, true}) add(timely);
  REQUIRE(outbox.page_out([](const std::vector<Outbox::Slot>& slots) {
    CHECK(slots.size() == 1);
    return Spilled{};
  }));
  CHECK(std::holds_alternative<Spilled>(outbox.at(3)));
  CHECK(std::get<QueuedDelivery>(outbox.at(4)).targets.size() == 1);
}

}  // namespace plait::broker
