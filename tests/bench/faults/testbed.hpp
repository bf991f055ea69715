// Real brokers, named a, b, c and so on, on emulated links, with one budgeted topic from the first
// to the last. Destroying it kills them. Failures throw std::runtime_error.
#pragma once

#include <boost/json/value.hpp>
#include <plait/client.hpp>

#include "faults/packet_network.hpp"
#include "lab/broker_process.hpp"

namespace plait::faults {

/// The brokers' names in order, one letter each: "ae" is the direct link.
using Route = std::string;

inline constexpr std::string_view budgeted_topic = "budgeted";
/// It has no budget. Where the setup names a routing mode, it stays on the direct link.
inline constexpr std::string_view bulk_topic = "bulk";

/// With `loopback` the brokers dial each other directly, and there is no Link.
enum class Medium : std::uint8_t { relays, packets, loopback };

struct Setup {
  /// Empty for the default.
  std::string routing;
  Medium medium = Medium::relays;
  Duration budget = 50ms;
  /// Without a `layout` there are five sites in a full mesh: the link from a to e, and every other.
  lab::Shape direct{10ms};
  lab::Shape others{15ms};
  /// Whether the settings give a link's rate as its `bandwidth`.
  bool rate_declared = true;
  std::optional<Layout> layout{};
  /// With certificates from `plait certs`. Clients then need TLS too.
  bool tls = false;
  /// More lines for the budgeted topic's table, and for each [[peer]].
  std::string topic_keys{};
  std::string peer_keys{};
  /// Of Medium::packets.
  std::size_t mtu = PacketNetwork::usual_mtu;
  std::uint64_t seed = 1;
  /// Empty for the one that was built with the tests.
  std::filesystem::path executable{};
};

class Testbed {
 public:
  /// Returns once a has heard of every link. Packets take PacketNetwork::permitted().
  explicit Testbed(const Setup& setup);

  [[nodiscard]] char last_site() const { return static_cast<char>('a' + brokers_.size() - 1); }
  [[nodiscard]] lab::BrokerProcess& broker(char site) { return brokers_.at(site - 'a'); }
  [[nodiscard]] std::deque<lab::BrokerProcess>& brokers() { return brokers_; }
  [[nodiscard]] Link& link(char from, char to);
  /// Only of Medium::packets.
  [[nodiscard]] PacketNetwork& network() { return network_.value(); }
  [[nodiscard]] PacketLink& packet_link(char from, char to) {
    return network().link(from - 'a', to - 'a');
  }

  /// While the result lives, this thread's new sockets and children are at that site.
  [[nodiscard]] lab::wan::Visit visit(char site) const;
  [[nodiscard]] Client client(char site);
  /// As `plait status --json` gives it.
  [[nodiscard]] boost::json::value status(char site);
  /// The budgeted topic's first path, by a's account. Empty if there is none.
  [[nodiscard]] Route route();

 private:
  void add_certificates(const std::filesystem::path& executable);
  void join(const Layout::Pair& pair, const Setup& setup);
  std::size_t directions_up();

  std::optional<PacketNetwork> network_;
  std::map<std::pair<char, char>, RelayedLink> relays_;
  std::optional<lab::TempDir> certificates_;
  std::deque<lab::BrokerProcess> brokers_;
  std::optional<Client> observer_;
};

}  // namespace plait::faults
