// What a seed of `chaos --kept` picks before anything runs: the kinds of fault, the brokers and
// their options. Topics under "d/" are durable, and those under "r/" reliable.
#pragma once

#include "lab/sim/kept/records.hpp"
#include "lab/sim/simulation.hpp"

namespace plait::chaos {

using namespace lab::sim;

/// A run has only some kinds of fault, so that the others cannot be taken for the cause of a gap.
struct KeptTraits {
  bool shutdowns = false;
  bool crashes = false;
  bool cuts = false;
  bool full_disks = false;
  bool rollbacks = false;
  bool clones = false;
  bool bad_clocks = false;
  bool forgetful = false;
  bool tight_buffers = false;
  bool short_retention = false;
};

class KeptWorld {
 public:
  explicit KeptWorld(std::uint64_t seed);
  void add_edges();

  template <class Range>
  auto& pick(Range& range) {
    return range[random.below(std::size(range))];
  }
  /// A new broker with a copy of the other's store, and its own name.
  Broker& add_clone(Broker& original);
  /// Up to 40 days either way.
  Duration any_clock_error();
  [[nodiscard]] std::string describe() const;

  Simulation sim;
  /// Apart from the network's, so that a change to the brokers leaves a seed's story much the same.
  protocol::Random random;
  KeptTraits traits;
  kept::Records records;
  /// The brokers that the run began with and that have a store. There is at least one.
  std::vector<Broker*> stores;
  /// Those of them that may be rolled back. MQTT sessions begin there only before the faults,
  /// because a client cannot tell that the session which it resumes has lost a subscription.
  std::set<const Broker*> fragile;

 private:
  void pick_options();
  Broker& add_broker();
  void add_store(Broker& broker);
  void join(Broker& from, Broker& to);
};

}  // namespace plait::chaos
