// Budgeted topics between real brokers. How soon they get round a fault is for the benchmark
// `faults` to say; here they have to get round it, come back, and lose nothing.
#include <doctest/doctest.h>

#include "faults/stream.hpp"

using namespace plait;

namespace {

/// The margins are wide, so that a busy machine does not change which path is the right one.
faults::Setup roomy(std::string routing, faults::Medium medium = faults::Medium::relays) {
  return {.routing = std::move(routing), .medium = medium, .budget = 300ms, .others = {40ms}};
}

bool comes_to_go_direct(faults::Stream& stream, bool direct) {
  return lab::eventually([&] { return (stream.advance(1) == "ae") == direct; });
}

/// `fault` and `repair` act on the direct link.
void check_detour(faults::Testbed& testbed, const std::function<void(faults::Link&)>& fault,
                  const std::function<void(faults::Link&)>& repair = &faults::Link::heal) {
  faults::Stream stream(testbed);
  REQUIRE(comes_to_go_direct(stream, true));
  fault(testbed.link('a', 'e'));
  CHECK(comes_to_go_direct(stream, false));
  CHECK(lab::eventually([&] { return testbed.route() != "ae"; }));
  repair(testbed.link('a', 'e'));
  CHECK(lab::eventually([&] { return testbed.route() == "ae"; }));
  CHECK(comes_to_go_direct(stream, true));
  CHECK(stream.finish().intact());
}

}  // namespace

TEST_CASE("a reactive topic leaves a slow link and comes back") {
  faults::Testbed testbed(roomy("reactive"));
  check_detour(
      testbed, [](faults::Link& link) { link.set_shape({400ms}); },
      [](faults::Link& link) { link.set_shape({10ms}); });
}

TEST_CASE("a multipath topic leaves a silent link and comes back") {
  faults::Testbed testbed(roomy("multipath"));
  check_detour(testbed, &faults::Link::cut);
}

TEST_CASE("an adaptive topic leaves a link that drops every packet and comes back") {
  if (!faults::PacketNetwork::permitted()) {
    MESSAGE("skipped: ", std::string(faults::PacketNetwork::needs));
    return;
  }
  faults::Testbed testbed(roomy("adaptive", faults::Medium::packets));
  check_detour(testbed, &faults::Link::cut);
  CHECK(testbed.packet_link('a', 'e').dropped() > 0);
}

TEST_CASE("a budgeted topic loses nothing when its relay is paused, or killed") {
  faults::Setup setup = roomy("adaptive");
  setup.direct = {400ms};
  faults::Testbed testbed(setup);
  faults::Stream stream(testbed);
  REQUIRE(comes_to_go_direct(stream, false));
  const faults::Route usual = testbed.route();
  REQUIRE(usual.size() == 3);
  lab::BrokerProcess& relay = testbed.broker(usual[1]);

  SUBCASE("paused") {
    relay.pause();
    CHECK(stream.advance(40) != usual);
    relay.resume();
  }
  SUBCASE("killed") {
    relay.kill();
    CHECK(stream.advance(40) != usual);
  }
  stream.advance(40);
  CHECK(stream.finish().intact());
}
