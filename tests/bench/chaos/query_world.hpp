// An overlay with queries, their sources and their readers, as one seed makes it. The sources' and
// the readers' brokers never crash, because what dies with those is no query's to recover.
#pragma once

#include "lab/sim/query_console.hpp"
#include "outcome.hpp"

namespace plait::chaos {

class QueryWorld {
 public:
  explicit QueryWorld(const Seed& seed);

  /// Starts the brokers and the queries. Throws std::runtime_error.
  void start();
  /// The sources publish from now on for that long, and then an event that closes every window.
  void publish_for(Duration length);

  lab::sim::Simulation sim;
  /// Those that may crash.
  std::vector<lab::sim::Broker*> mortals;
  std::vector<std::pair<lab::sim::Broker*, lab::sim::Broker*>> links;
  /// Each gets the results of all queries.
  std::vector<const lab::sim::Inbox*> readers;
  std::optional<lab::sim::QueryConsole> console;

 private:
  void add_brokers();
  void add_links();
  void add_edges();
  void publish(std::size_t source, std::uint64_t time_ms);

  /// Only the layout and the workload draw from it, so faults do not change them.
  protocol::Random random_;
  std::vector<lab::sim::Client*> sources_;
  /// They never crash either.
  std::vector<lab::sim::Broker*> edges_;
  std::uint64_t events_ = 0;
};

}  // namespace plait::chaos
