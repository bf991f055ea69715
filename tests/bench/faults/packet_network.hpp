// A network namespace for each site, joined by links that carry IP packets, so that the programs'
// own TCP and UDP meet the delays, queues and losses. It needs no netem.
//
// A site has loopback and one TUN device, and so no way out. One thread reads every device, and
// writes each packet to its destination's when their link lets it arrive. A packet between sites
// that have no link is dropped. The namespaces have no names, so the kernel removes them with their
// last user, even after a crash. Failures throw std::runtime_error.
#pragma once

#include <atomic>
#include <deque>
#include <map>

#include "faults/layout.hpp"
#include "faults/packet_link.hpp"
#include "lab/wan/network_namespace.hpp"

namespace plait::faults {

class PacketNetwork {
 public:
  static constexpr std::string_view needs = "it needs root, network namespaces and /dev/net/tun";
  static constexpr std::size_t usual_mtu = 1500;
  /// Packets on all links together. More are dropped.
  static constexpr std::size_t most_under_way = 200'000;

  [[nodiscard]] static bool permitted();

  /// Of up to 254 sites.
  explicit PacketNetwork(const Layout& layout, std::uint64_t seed = 1, std::size_t mtu = usual_mtu);

  /// The IPv4 address at which its neighbours reach a site.
  [[nodiscard]] static std::string host(std::size_t site);
  /// For a lab::wan::Visit.
  [[nodiscard]] std::filesystem::path file(std::size_t site) const;
  [[nodiscard]] PacketLink& link(std::size_t a, std::size_t b) {
    return links_.at(std::minmax(a, b));
  }

  /// What has entered any link, with its IP headers: from one site, and from all.
  [[nodiscard]] std::uint64_t bytes_from(std::size_t site) const;
  [[nodiscard]] std::uint64_t bytes() const;
  /// The longest that a packet was overdue since the last call.
  Duration take_stall() { return stall_.exchange(0s); }

 private:
  struct Site {
    lab::wan::NetworkNamespace network;
    lab::Descriptor device;
  };

  struct Packet {
    std::size_t to = 0;
    Bytes bytes;
  };

  void run(const std::stop_token& stop);
  void take_packets(std::size_t from);
  void deliver_packets();

  std::deque<Site> sites_;
  std::map<std::pair<std::size_t, std::size_t>, PacketLink> links_;
  std::multimap<Instant, Packet> under_way_;
  Bytes buffer_;
  std::atomic<Duration> stall_{};
  std::jthread thread_;
};

}  // namespace plait::faults
