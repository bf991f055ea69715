// A channel through a network that damages datagrams, from the first of the handshake on.
#include "rig.hpp"

namespace plait::testing {
namespace {

void check_with(ChannelRig& rig, const Meddler& meddler) {
  rig.relay.meddle(meddler);
  rig.open();
  rig.probe();
  rig.exchange(numbered_packets(300));
}

}  // namespace

TEST_CASE_FIXTURE(ChannelRig, "reordered datagrams are all taken") {
  check_with(*this, meddlers::reorder(5));
  CHECK_FALSE(std::ranges::is_sorted(listener.packets));
  CHECK_FALSE(std::ranges::is_sorted(dialler.packets));
}

TEST_CASE_FIXTURE(ChannelRig, "repeated datagrams are taken once") {
  check_with(*this, meddlers::repeat());
}

TEST_CASE_FIXTURE(ChannelRig, "truncated datagrams are dropped") {
  check_with(*this, meddlers::truncate());
}

TEST_CASE_FIXTURE(ChannelRig, "forged datagrams and alerts are dropped") {
  check_with(*this, meddlers::forge());
}

TEST_CASE_FIXTURE(ChannelRig, "replayed datagrams are dropped, however old") {
  check_with(*this, meddlers::replay());
}

TEST_CASE_FIXTURE(ChannelRig, "a datagram with anything after its record is dropped") {
  check_with(*this, [](const Bytes& datagram) {
    return std::vector{datagram + "x", datagram + datagram, datagram + Bytes(2000, 'x'), datagram};
  });
}

TEST_CASE_FIXTURE(ChannelRig, "a datagram that is reflected to its sender is dropped") {
  const RawUdp mirror;
  Bytes id;
  relay.to_listener.meddler = [&](const Bytes& datagram) {
    id = datagram.substr(0, 4);
    return std::vector{datagram};
  };
  relay.to_dialler.meddler = [&](const Bytes& datagram) {
    mirror.send(port, id + datagram);
    return std::vector{datagram};
  };
  open();
  probe();
  exchange(numbered_packets(20));
}

TEST_CASE_FIXTURE(ChannelRig, "the largest packet fills a datagram, and a larger is not sent") {
  open();
  probe();
  for (ChannelEnd* end : {&listener, &dialler})
    end->send(Bytes(protocol::max_packet_size + 1, 'x'));
  run();
  CHECK(listener.packets.empty());
  CHECK(dialler.packets.empty());
  exchange({"1", Bytes(protocol::max_packet_size, 'x')});
  CHECK(relay.to_listener.largest == protocol::max_datagram_size);
  CHECK(relay.to_dialler.largest == protocol::max_datagram_size - 4);
}

}  // namespace plait::testing
