// The faults of a run. Each one undoes itself within `longest`.
#pragma once

#include "workload.hpp"

namespace plait::chaos {

class Faults {
 public:
  static constexpr Duration longest = 12s;

  Faults(World& world, Workload& workload, Outcome& outcome)
      : world_(world), workload_(workload), outcome_(outcome) {}

  void strike();
  /// A broker's counters die with it, so they are added to the totals first.
  void collect_counters(Broker& broker);

 private:
  void drain();
  void strike_link();
  void strike_broker();
  void strike_client();
  void stop(Broker& broker);
  void cut(const Host& a, const Host& b, Duration length);
  void reset(Host& a, Host& b);
  Duration any_length();
  void note(const std::string& fault, const std::string& victim);

  World& world_;
  Workload& workload_;
  Outcome& outcome_;
  std::set<const Broker*> stopped_;
};

}  // namespace plait::chaos
