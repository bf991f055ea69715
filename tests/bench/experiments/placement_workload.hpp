// The set-up of COSMOS's experiment, and the judge of a placement, which walks the network's own
// routes and shares no code with the planner.
#pragma once

#include "query_layer/placement/planner.hpp"
#include "transit_stub.hpp"

namespace plait::experiments {

/// For each query, the site of its processor.
using Hosts = std::vector<std::size_t>;

/// The first sites are the processors and the rest the sources. A query's id is its index.
class PlacementWorkload {
 public:
  static constexpr std::size_t processors = 256;
  static constexpr std::size_t sources = 100;
  /// Of all the processors' capacity.
  static constexpr double utilisation = 0.7;

  PlacementWorkload(std::size_t query_count, std::uint64_t seed);

  static BrokerId broker(std::size_t site) { return static_cast<BrokerId>(site + 1); }
  static std::size_t site(BrokerId broker) { return static_cast<std::size_t>(broker) - 1; }

  /// As a broker draws it.
  [[nodiscard]] query_layer::placement::Map map() const;
  /// None has started.
  [[nodiscard]] const std::vector<query_layer::placement::Usage>& queries() const {
    return queries_;
  }
  /// Each query at its user's broker.
  [[nodiscard]] Hosts users() const;

  /// Bytes a second times seconds, over every multicast tree and every result's route.
  [[nodiscard]] double cost(const Hosts& hosts) const;
  /// The busiest processor's load over the mean.
  [[nodiscard]] double max_load(const Hosts& hosts) const;

 private:
  std::vector<TransitStub::Node> nodes_;
  std::vector<TransitStub::Routes> routes_;
  overlay::Graph graph_;
  std::vector<query_layer::placement::Usage::Input> substreams_;
  std::vector<query_layer::placement::Usage> queries_;
};

}  // namespace plait::experiments
