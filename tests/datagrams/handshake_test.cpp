// How a channel opens, fails to open, and ends.
#include "rig.hpp"

namespace plait::testing {

TEST_CASE("a handshake under 20% loss takes a few offered packets") {
  constexpr std::uint64_t trials = 50;
  std::size_t offered = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    ChannelRig rig;
    rig.relay.to_listener.meddler = meddlers::lose(0.2, seed);
    rig.relay.to_dialler.meddler = meddlers::lose(0.2, trials + seed);
    rig.open();
    offered += rig.probe();
  }
  CHECK(offered > 2 * trials);
  CHECK(offered < 6 * trials);
}

TEST_CASE_FIXTURE(ChannelRig, "blocked UDP costs one small flight an offer, for however long") {
  SUBCASE("on the way there") {
    relay.to_listener.meddler = meddlers::block();
  }
  SUBCASE("on the way back") {
    relay.to_dialler.meddler = meddlers::block();
  }
  open();
  constexpr std::size_t offers = 100;
  for (std::size_t i = 0; i < offers; ++i) {
    dialler.send(Bytes(1000, 'x'));
    listener.send(Bytes(1000, 'x'));
    run();
  }
  REQUIRE(runs_until([&] { return relay.to_listener.datagrams >= offers; }));
  CHECK(relay.to_listener.datagrams == offers);
  CHECK(relay.to_dialler.datagrams <= offers);
  CHECK(relay.to_listener.largest < 200);
  CHECK(relay.to_dialler.largest < relay.to_listener.largest);
  relay.meddle({});
  probe();
  exchange(numbered_packets(3));
}

TEST_CASE_FIXTURE(ChannelRig,
                  "a first flight that comes early is answered when the channel opens") {
  dialler.channels.dial(the_link, the_secret, udp_at(relay.port()));
  dialler.send("probe");
  REQUIRE(runs_until([&] { return relay.to_listener.datagrams == 1; }));
  run();
  CHECK(relay.to_dialler.datagrams == 0);
  listener.channels.accept(the_link, the_secret);
  // Two flights and the response to the challenge, with no further offer.
  REQUIRE(runs_until([&] { return relay.to_listener.datagrams == 3; }));
  exchange(numbered_packets(3));
}

TEST_CASE_FIXTURE(ChannelRig, "a wrong key gets no answer, even with the right channel id") {
  Bytes id;
  protocol::store(id, broker::server::ChannelKeys(the_secret).id);
  relay.to_listener.meddler = [&](const Bytes& datagram) {
    return std::vector{datagram, id + datagram.substr(id.size())};
  };
  listener.channels.accept(the_link, the_secret);
  dialler.channels.dial(the_link, "another secret", udp_at(relay.port()));
  REQUIRE(runs_until([&] {
    dialler.send("probe");
    return relay.to_listener.datagrams >= 10;
  }));
  run();
  CHECK(relay.to_dialler.datagrams == 0);
  CHECK(listener.probes == 0);

  dialler.channels.close(the_link);
  dialler.channels.dial(the_link, the_secret, udp_at(relay.port()));
  probe();
}

TEST_CASE_FIXTURE(ChannelRig, "channels share a listener, and each ends alone") {
  constexpr ConnectionId other{2};
  open();
  listener.channels.accept(other, "another secret");
  dialler.channels.dial(other, "another secret", udp_at(port));
  CHECK_THROWS_AS(listener.channels.accept(ConnectionId{3}, the_secret), std::runtime_error);
  REQUIRE(runs_until([&] {
    dialler.send("probe", other);
    return listener.last_connection == other;
  }));
  run();
  probe();
  CHECK(listener.last_connection == the_link);

  listener.channels.close(other);
  dialler.send("too late", other);
  listener.send("too late", other);
  probe();
  CHECK(listener.packets.empty());
  CHECK(dialler.packets.empty());
}

}  // namespace plait::testing
