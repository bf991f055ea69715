// The emulated network on which other tests and the benchmarks rely.
#include "faults/packet_network.hpp"

#include <arpa/inet.h>
#include <doctest/doctest.h>

#include "raw_socket.hpp"

using namespace plait;

namespace {

constexpr std::uint16_t site_port = 7000;

sockaddr_in site_address(std::size_t site) {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(site_port)};
  ::inet_pton(AF_INET, faults::PacketNetwork::host(site).c_str(), &address.sin_addr);
  return address;
}

/// A UDP socket at each of three sites in a chain.
struct ChainOfSites {
  ChainOfSites() {
    for (std::size_t site = 0; site < sockets.size(); ++site) {
      const lab::wan::Visit visit(network.file(site));
      sockets[site] = lab::udp_socket();
      const sockaddr_in own = site_address(site);
      REQUIRE(::bind(sockets[site].get(), reinterpret_cast<const sockaddr*>(&own), sizeof own) ==
              0);
    }
  }

  void send(std::size_t from, std::size_t to, ByteView bytes) {
    const sockaddr_in far = site_address(to);
    REQUIRE(::sendto(sockets[from].get(), bytes.data(), bytes.size(), 0,
                     reinterpret_cast<const sockaddr*>(&far), sizeof far) > 0);
  }
  Bytes receive(std::size_t site) {
    REQUIRE(testing::is_readable(sockets[site], lab::default_timeout));
    Bytes bytes(2000, '\0');
    bytes.resize(lab::checked(::recv(sockets[site].get(), bytes.data(), bytes.size(), 0), "recv"));
    return bytes;
  }

  faults::PacketNetwork network{faults::Layout::chain(2, {5ms}), 1, 1300};
  std::array<lab::Descriptor, 3> sockets;
};

}  // namespace

TEST_CASE("a packet network joins neighbours, counts what enters, and drops what it is told to") {
  if (!faults::PacketNetwork::permitted()) {
    MESSAGE("skipped: ", std::string(faults::PacketNetwork::needs));
    return;
  }
  ChainOfSites sites;
  faults::PacketLink& link = sites.network.link(0, 1);

  SUBCASE("only neighbours") {
    sites.send(0, 2, "too far");
    sites.send(0, 1, "near");
    CHECK(sites.receive(1) == "near");
    sites.send(1, 2, "on");
    CHECK(sites.receive(2) == "on");
    CHECK(link.bytes() == std::array<std::uint64_t, 2>{28 + 4, 0});
    CHECK(sites.network.bytes_from(1) == 28 + 2);
  }
  SUBCASE("a packet over the MTU goes in two fragments") {
    sites.send(1, 0, Bytes(1300, 'x'));
    CHECK(sites.receive(0).size() == 1300);
    CHECK(link.udp_bytes()[1] == 1300 + 8 + 2 * 20);
  }
  SUBCASE("blocked UDP, and a cut") {
    link.block_udp(true);
    sites.send(0, 1, "blocked");
    REQUIRE(lab::eventually([&] { return link.dropped() == 1; }));
    CHECK(link.carry(0, 100, false, Instant{}).has_value());
    link.block_udp(false);
    link.cut();
    CHECK_FALSE(link.carry(0, 100, false, Instant{}).has_value());
    link.heal();
    sites.send(0, 1, "open");
    CHECK(sites.receive(1) == "open");
    CHECK(link.udp_bytes()[0] == 28 + 7 + 28 + 4);
  }
}
