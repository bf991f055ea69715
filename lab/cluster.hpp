// An overlay of real broker processes on loopback, each link through a relay of its own.
// Destroying it kills the brokers.
#pragma once

#include <deque>
#include <set>

#include "lab/broker_process.hpp"
#include "lab/relay.hpp"
#include "lab/topology.hpp"

namespace plait::lab {

/// Whether a broker's JSON status shows exactly the `active` sites as reachable, and every link
/// between two of them as up. An edge shows only its hubs, and the core shows no edge.
bool shows_linked(std::string_view status, const Topology& topology,
                  const std::set<std::string>& active);

class Cluster {
 public:
  /// Every broker gets the TOML tables in `settings`. None runs yet.
  Cluster(const std::filesystem::path& executable, Topology topology,
          std::string_view settings = {});

  /// Starts them all and waits until they have converged, or throws std::runtime_error.
  void start();
  /// Waits until every active broker reaches just the active brokers, and has every link between
  /// two of them up. That takes links that are not cut, and that join them all.
  [[nodiscard]] bool converges(Duration timeout = default_timeout);

  /// Each throws std::out_of_range for what the topology lacks.
  [[nodiscard]] BrokerProcess& broker(std::string_view site);
  /// `from` and `to` are in the order of their Topology::Link.
  [[nodiscard]] Relay& relay(std::string_view from, std::string_view to);

 private:
  bool has_converged(const BrokerProcess& observer);

  Topology topology_;
  /// In the order of the topology's links and sites.
  std::deque<Relay> relays_;
  std::deque<BrokerProcess> brokers_;
};

}  // namespace plait::lab
