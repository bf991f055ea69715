// What a seed picks before anything runs: how rough the run is, the graph and every option.
#pragma once

#include <array>
#include <set>

#include "lab/sim/simulation.hpp"

namespace plait::chaos {

using namespace lab::sim;

/// Each trait allows some causes of a gap. A run with none of them has to lose nothing.
struct Traits {
  bool crashes = false;
  bool tight_buffers = false;
  bool forgetful = false;
  bool bad_consumers = false;
  bool roaming = false;
  bool timely = false;
  bool drains = false;
  /// An edge may change hubs while one of them is cut off from part of the core.
  bool failovers = false;

  [[nodiscard]] bool lossless() const {
    return !crashes && !tight_buffers && !forgetful && !bad_consumers && !roaming && !timely &&
           !drains && !failovers;
  }
  [[nodiscard]] bool allow(GapCause cause) const;
};

class World {
 public:
  struct Link {
    Broker* from;
    Broker* to;
    Shape shape;
  };

  explicit World(std::uint64_t seed);
  void add_edges();

  [[nodiscard]] std::string describe() const;

  std::size_t between(std::size_t low, std::size_t high) {
    return low + random.below(high - low + 1);
  }
  template <class Range>
  auto& one_of(Range& range) {
    return range[random.below(std::size(range))];
  }
  Shape any_shape();
  /// It is an edge that a fault may have kept from hearing of a subscription in time.
  [[nodiscard]] bool may_have_been_away(const std::string& broker) const;
  /// Zero unless the broker is an edge.
  Instant last_start_of_hubs(const std::string& broker);
  /// Fields and their values, as `plait topic set` takes them.
  std::map<std::string, std::string> any_policy();

  Simulation sim;
  /// Apart from the network's, so that a change to the brokers leaves a seed's story much the same.
  protocol::Random random;
  Traits traits;
  std::vector<Link> links;
  /// The hubs of each edge.
  std::map<std::string, std::set<std::string>> edges;
  /// The brokers that a fault has struck.
  std::set<std::string> struck;

 private:
  void pick_options();
  void pick_graph();
  void join(std::size_t a, std::size_t b);

  std::string graph_;
  std::set<std::pair<std::size_t, std::size_t>> joined_;
};

}  // namespace plait::chaos
