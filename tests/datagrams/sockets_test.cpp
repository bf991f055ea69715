// What the channels ask of the kernel: addresses, ICMP errors, wake-ups and the time of arrival.
#include "broker/server/clock.hpp"
#include "rig.hpp"

namespace plait::testing {

using broker::server::ArrivalClock;
using broker::server::read_clocks;

TEST_CASE("a listener on a wildcard address answers from where it was reached") {
  // The dialler's socket is connected, and so takes nothing from any other address.
  for (const auto& [wildcard, reached] :
       {std::pair{"0.0.0.0", "127.0.0.2"}, {"::", "127.0.0.2"}, {"::", "::1"}}) {
    CAPTURE(std::string(wildcard) + " at " + reached);
    ChannelRig rig(wildcard);
    rig.listener.channels.accept(the_link, the_secret);
    rig.dialler.channels.dial(the_link, the_secret, udp_at(rig.port, reached));
    rig.probe();
    rig.exchange(numbered_packets(3));
  }
}

TEST_CASE_FIXTURE(ChannelRig, "two listeners cannot share a port") {
  CHECK_THROWS_AS(dialler.channels.listen(udp_at(port)), boost::system::system_error);
  CHECK(dialler.channels.listen(udp_at(0)) != port);
}

TEST_CASE_FIXTURE(ChannelRig, "a dialler outlasts a port that is unreachable") {
  ChannelEnd late(io);
  const std::uint16_t closed = RawUdp().port();
  dialler.channels.dial(the_link, the_secret, udp_at(closed));
  for (int i = 0; i < 10; ++i) {
    dialler.send("probe");
    if (i % 3 == 1) run();
  }
  late.channels.listen(udp_at(closed));
  late.channels.accept(the_link, the_secret);
  CHECK(runs_until([&] {
    dialler.send("probe");
    late.channels.read();
    return late.probes > 0;
  }));
}

TEST_CASE_FIXTURE(ChannelRig, "a loop that sleeps unless told of unread datagrams gets them all") {
  listener.channels.accept(the_link, the_secret);
  dialler.channels.dial(the_link, the_secret, udp_at(port));
  probe();
  // Several batches, which the smallest usual socket buffer still holds.
  const std::vector<Bytes> burst(150, "small");
  for (std::size_t sent = burst.size(); sent <= 20 * burst.size(); sent += burst.size()) {
    dialler.channels.send(the_link, burst);
    while (listener.packets.size() < sent) {
      if (!listener.channels.has_unread()) REQUIRE(io.run_one_for(lab::default_timeout) == 1);
      listener.channels.read();
    }
    CHECK(listener.packets.size() == sent);
  }
}

TEST_CASE_FIXTURE(ChannelRig, "a packet's arrival does not include its wait in the socket") {
  listener.channels.accept(the_link, the_secret);
  dialler.channels.dial(the_link, the_secret, udp_at(port));
  probe();
  // The kernel begins to stamp packets a moment after it is first asked to.
  CHECK(lab::eventually([&] {
    const Instant before = read_clocks().steady;
    dialler.send("probe");
    const Instant unread = read_clocks().steady;
    run();
    return listener.last_arrival >= before && listener.last_arrival <= unread;
  }));
}

TEST_CASE(
    "a step of the wall clock never makes an arrival earlier than it was, or later than now") {
  const Now start{Instant(100s), WallTime(5000s)};
  const ArrivalClock clock(start);
  const Instant arrived = start.steady + 30ms;
  for (const Duration step : {0ms, 5ms, -5ms, 50ms, -50ms, 3'600'000ms, -3'600'000ms}) {
    const Now now{start.steady + 40ms, start.wall + 40ms + step};
    for (const WallTime stamp : {start.wall + 30ms, start.wall + 30ms + step}) {
      CAPTURE(step.count());
      const Instant result = clock.arrival(stamp, now);
      CHECK(result <= now.steady);
      CHECK(result >= arrived);
      if (std::chrono::abs(step) != 5ms) CHECK(result == arrived);
    }
  }
}

}  // namespace plait::testing
