// Slow consumers and narrow links on either side of an edge.
#include "rig.hpp"

namespace plait::testing {

TEST_CASE_FIXTURE(Edged,
                  "a flood that waits in the core does not hold up its client's other topic") {
  at('c').options.clients.buffer = 1 * MiB;
  at('c').options.clients.window = 256 * KiB;
  at('c').options.qos.spill = 0;
  start_two();
  Client& stuck = connect('c');
  subscribe(stuck, "flood/#");
  const Inbox& light = subscribe('c', "light");
  stuck.set_pace(0);
  Client& flooder = connect('x');
  for (std::size_t sent = 0; sent < 400; ++sent, run_for(20ms)) {
    for (int n = 0; n < 10 && flooder.unacknowledged() < 400; ++n)
      flooder.publish(fmt::format("flood/{}", random().below(300)), std::string(4000, 'f'));
    flooder.publish("light", "x");
    if (sent > 100) REQUIRE(light.messages.size() + 50 > sent);
  }
  CHECK(flooder.unacknowledged() >= 400);
}

TEST_CASE_FIXTURE(Edged, "a slow subscriber at an edge slows its publisher, and loses nothing") {
  start_two();
  for (const auto& [from, to] : {std::pair('c', 'x'), std::pair('x', 'c')}) {
    Client& reader = connect(to);
    const std::string topic = fmt::format("bulk/{}", to);
    Inbox& inbox = subscribe(reader, topic);
    std::size_t next = 0;
    inbox.on_message = [&](const Message& message) {
      next += message.payload().starts_with(fmt::format("{}.", next)) ? 1 : 0;
    };
    reader.set_pace(4 * MiB);
    publish_all(connect(from), topic, numbered(2000, 64 * KiB));
    CHECK(soon([&] { return next == 2000; }, 2min));
    CHECK(inbox.gaps.empty());
    inbox.on_message = nullptr;
  }
}

TEST_CASE_FIXTURE(Edged,
                  "a burst that waits at the hub does not hold up its client's other topic") {
  at('a').options.clients.buffer = 512 * KiB;
  at('a').options.clients.window = 256 * KiB;
  at('a').options.qos.spill = 0;
  add_edge('x', "a");
  settle();
  Client& stuck = connect('a');
  subscribe(stuck, "flood/#");
  const Inbox& light = subscribe('c', "light");
  stuck.set_pace(0);
  Client& flooder = connect('x');
  // It is all in the edge's lane before the hub can ask for a pause.
  for (std::size_t n = 0; n < 1200; ++n)
    flooder.publish(fmt::format("flood/{}", n % 300), std::string(4000, 'f'));
  REQUIRE(flushes(flooder, 15ms));
  flooder.publish("light", "x");
  CHECK(receives(light, 1, 5s));
}

TEST_CASE_FIXTURE(Edged, "an edge behind a narrow link is not stuck while any of its lanes moves") {
  for (const char name : {'a', 'b', 'c'}) at(name).options.qos.stuck_after = 4s;
  at('a').options.clients.buffer = 512 * KiB;
  at('a').options.clients.window = 256 * KiB;
  at('a').options.qos.spill = 0;
  add_edge('x', "a", {.delay = 20ms, .rate = {1'000'000}});
  settle();
  const Inbox& inbox = subscribe('x', "down");
  const Texts all = numbered(800, 8000);
  Client& publisher = connect('a');
  publish_all(publisher, "down", part_of(all, 0, 200));
  REQUIRE(flushes(publisher));
  // The rest take another lane, and wait for the first.
  request('a', "topic set", {"pattern", "down", "routing", "direct"});
  run_for(100ms);
  publish_all(publisher, "down", part_of(all, 200, 800));
  CHECK(receives(inbox, all.size(), 2min));
  CHECK(inbox.gaps.empty());
}

TEST_CASE_FIXTURE(Edged, "an edge with small buffers takes its hub's whole window after a loss") {
  for (const char name : {'a', 'b', 'c'})
    at(name).options.qos.policies.push_back({.pattern = "down", .budget = 5s});
  qos::Options& options = add_edge('x', "a", {.delay = 100ms, .loss = 0.02}).options.qos;
  options.lane_window = 32 * KiB;
  options.destination_buffer = 64 * KiB;
  settle();
  const Inbox& inbox = subscribe('x', "down");
  const Texts all = numbered(3000, 500);
  Client& publisher = connect('a');
  for (const std::string& payload : all) {
    publisher.publish("down", payload);
    run_for(1ms);
  }
  CHECK(receives(inbox, all.size(), 15s));
  CHECK(at('x').status().counters.at("frames_dropped") == 0);
}

TEST_CASE_FIXTURE(Edged, "an edge's link speeds up on a path that is wider, but longer") {
  add_edge('x', "a", {.delay = 10ms, .rate = {150'000}});
  settle();
  const Inbox& inbox = subscribe('x', "down");
  Client& publisher = connect('a');
  Bytes noise(40'000, 0);
  for (std::size_t sent = 0; sent < 150; ++sent) {
    std::ranges::generate(noise, [&] { return static_cast<char>(random().next()); });
    publisher.publish("down", noise);
  }
  run_for(20s);
  REQUIRE(inbox.messages.size() < 20);
  shape(at('a'), at('x'), {.delay = 70ms});
  CHECK(receives(inbox, 150, 40s));
}

}  // namespace plait::testing
