// The faults of a `chaos --kept` run. Each goes into the records, and undoes itself.
#pragma once

#include "kept_clients.hpp"

namespace plait::chaos {

class KeptFaults {
 public:
  KeptFaults(KeptWorld& world, KeptClients& clients, Outcome& outcome)
      : world_(world), clients_(clients), outcome_(outcome) {}

  void strike();
  /// Every fault so far has been undone.
  [[nodiscard]] bool over() const { return lasting_ == 0 && busy_.empty(); }

 private:
  void shut_down(Broker& broker);
  void crash(Broker& broker);
  void aim_crash(Broker& broker);
  void roll_back(Broker& broker);
  /// Has the broker start again some time after it has stopped. `meanwhile` runs before that.
  void plan_restart(Broker& broker, Instant asked = never,
                    const std::function<void()>& meanwhile = {});
  void clone(Broker& broker);
  void fill_disk(Broker& broker);
  void step_clock(Broker& broker);
  void strike_network(Broker& broker);
  void cut(const std::string& a, const std::string& b, Duration length);
  void strike_device();
  void strike_application();

  /// Of all the frames that other brokers have sent it.
  std::uint64_t link_bytes(const Broker& broker);
  kept::Incident& record(kept::Incident::Kind kind, const Broker& broker);
  void undo_after(Duration length, std::function<void()> undo);
  /// Now and then past a short `forget_after`.
  Duration any_length();
  Peers any_peers();
  void announce(const std::string& fault, const std::string& victim);

  KeptWorld& world_;
  KeptClients& clients_;
  Outcome& outcome_;
  /// The brokers that are about to stop, or have stopped.
  std::set<const Broker*> busy_;
  /// The bytes that a broker had been sent when it was last started again.
  std::map<const Broker*, std::uint64_t> link_bytes_at_start_;
  std::size_t lasting_ = 0;
  bool cloned_ = false;
};

}  // namespace plait::chaos
