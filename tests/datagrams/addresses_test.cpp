// Where a listener sends: after a NAT has rebound, and when copies come from a false address.
#include "rig.hpp"

namespace plait::testing {
namespace {

/// Sends the listener copies from an address at which nobody has the key.
struct FalseAddress {
  void send(std::uint16_t port, const Bytes& datagram) {
    socket.send(port, datagram);
    sent += datagram.size();
  }
  std::size_t received() {
    while (const std::optional<Bytes> datagram = socket.receive()) got += datagram->size();
    return got;
  }

  RawUdp socket;
  std::size_t sent = 0;
  std::size_t got = 0;
};

}  // namespace

TEST_CASE_FIXTURE(ChannelRig, "one round trip after a rebinding, all goes to the new address") {
  open();
  probe();
  for (int rebinding = 0; rebinding < 10; ++rebinding) {
    run();
    relay.rebind();
    const std::size_t before = relay.to_listener.datagrams;
    dialler.send("probe");
    // The probe, and the response to the challenge.
    REQUIRE(runs_until([&] { return relay.to_listener.datagrams == before + 2; }));
    run();
    dialler.packets.clear();
    const std::vector<Bytes> packets = numbered_packets(40);
    listener.channels.send(the_link, packets);
    REQUIRE(runs_until([&] { return dialler.packets == packets; }));
  }
}

TEST_CASE_FIXTURE(ChannelRig, "a rebinding is followed though challenges are lost") {
  open();
  probe();
  relay.rebind();
  relay.to_dialler.meddler = meddlers::block();
  const std::size_t before = relay.to_dialler.datagrams;
  REQUIRE(runs_until([&] {
    dialler.send("probe");
    return relay.to_dialler.datagrams >= before + 3;
  }));
  relay.meddle({});
  const std::vector<Bytes> large(10, Bytes(1000, 'x'));
  CHECK(runs_until([&] {
    dialler.packets.clear();
    dialler.send("probe");
    listener.channels.send(the_link, large);
    run();
    return dialler.packets == large;
  }));
}

TEST_CASE_FIXTURE(ChannelRig, "a false address gets no more than it sent, and steals nothing") {
  FalseAddress victim;
  const Meddler race = [&](const Bytes& datagram) {
    victim.send(port, datagram);
    return std::vector{datagram};
  };
  SUBCASE("from the handshake on") {
    relay.to_listener.meddler = race;
  }
  open();
  probe();
  relay.to_listener.meddler = race;
  const std::vector<Bytes> flood(20, Bytes(1000, 'x'));
  for (std::size_t round = 1; round <= 100; ++round) {
    dialler.send("1");
    run();
    listener.channels.send(the_link, flood);
    REQUIRE(runs_until([&] { return dialler.packets.size() == round * flood.size(); }));
    REQUIRE(victim.received() <= victim.sent);
  }
  CHECK(victim.received() > 0);
  CHECK(listener.packets.size() == 100);
}

TEST_CASE_FIXTURE(ChannelRig, "a datagram that is not the newest draws nothing to its address") {
  open();
  probe();
  Bytes held;
  relay.to_listener.meddler = [&](const Bytes& datagram) {
    if (datagram.size() < 1000) return std::vector{datagram};
    held = datagram;
    return std::vector<Bytes>();
  };
  dialler.send(Bytes(1000, 'x'));
  probe();
  FalseAddress victim;
  victim.send(port, held);
  REQUIRE(runs_until([&] { return listener.packets.size() == 1; }));
  probe();
  CHECK(victim.received() == 0);
}

}  // namespace plait::testing
