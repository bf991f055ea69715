// Five real brokers, a to e, in a full mesh of emulated links, with one budgeted topic from a to e.
// Destroying it kills them. Failures throw std::runtime_error.
#pragma once

#include <deque>
#include <map>

#include <plait/client.hpp>

#include "faults/packet_link.hpp"
#include "lab/broker_process.hpp"

namespace plait::faults {

/// The brokers' names in order, one letter each: "ae" is the direct link.
using Route = std::string;

inline constexpr std::string_view budgeted_topic = "budgeted";
/// It has no budget, and stays on the direct link.
inline constexpr std::string_view bulk_topic = "bulk";

enum class Medium : std::uint8_t { relays, packets };

struct Setup {
  std::string routing;
  Medium medium = Medium::relays;
  Duration budget = 50ms;
  /// The link from a to e, and every other.
  lab::Shape direct{10ms};
  lab::Shape others{15ms};
  /// Whether the settings give the direct link's rate as its `bandwidth`.
  bool rate_declared = true;
};

class Testbed {
 public:
  /// Returns once a has heard of every link. Packets take NetworkNamespace::permitted().
  explicit Testbed(const Setup& setup);

  [[nodiscard]] lab::BrokerProcess& broker(char site) { return brokers_.at(site - 'a'); }
  [[nodiscard]] Link& link(char from, char to) { return *links_.at(std::minmax(from, to)); }
  /// Only of Medium::packets.
  [[nodiscard]] PacketLink& packet_link(char from, char to) {
    return dynamic_cast<PacketLink&>(link(from, to));
  }

  /// The budgeted topic's first path, by a's account. Empty if there is none.
  [[nodiscard]] Route route();

 private:
  void join(char from, char to, const Setup& setup);
  bool linked_up();

  std::optional<NetworkNamespace> network_;
  std::map<std::pair<char, char>, std::unique_ptr<Link>> links_;
  std::deque<lab::BrokerProcess> brokers_;
  std::optional<Client> observer_;
};

}  // namespace plait::faults
