// An overlay of real brokers and clients in virtual time. Everything follows from the seed.
//
//   Simulation sim(seed);
//   Broker& paris = sim.add_broker("paris");
//   Broker& tokyo = sim.add_broker("tokyo");
//   sim.link(paris, tokyo, {.delay = 110ms});
//   Inbox& inbox = sim.add_client(tokyo).subscribe("news/#");
//   sim.run_until([&] { return inbox.confirmation.has_value(); });
//   sim.add_client(paris).publish("news/today", "hello");
//   sim.run_for(1s);
#pragma once

#include <deque>

#include "lab/sim/broker.hpp"
#include "lab/sim/client.hpp"
#include "lab/sim/mqtt_client.hpp"
#include "lab/topology.hpp"

namespace plait::lab::sim {

class Simulation : public Network {
 public:
  using Network::Network;

  /// What each broker that is added from now on starts from.
  config::NodeOptions defaults;

  /// It starts once time runs, so that its links and options can be set first.
  Broker& add_broker(const std::string& name, Duration start_after = {});
  /// `from` dials `to`, from its next start on.
  void link(Broker& from, Broker& to, const Shape& both_ways = {.delay = 5ms});
  /// A link's rate, or the lower of its two, is also its brokers' `bandwidth`.
  void add(const Topology& topology);

  /// With several brokers it fails over among them.
  Client& add_client(const std::vector<const Broker*>& brokers);
  Client& add_client(const Broker& broker) { return add_client({&broker}); }
  MqttClient& add_mqtt_client(const Broker& broker, MqttOptions options = {});

  [[nodiscard]] std::deque<Broker>& brokers() { return brokers_; }
  /// Throws std::out_of_range if there is none of that name.
  [[nodiscard]] Broker& broker(const std::string& name);

  /// Empty if every running broker is ready, reaches all the others and sees every link between
  /// them up. An edge has to see only its own hubs. Otherwise the first thing that is amiss.
  [[nodiscard]] std::string discord();
  /// Runs until there is no discord. False if `limit` passes first.
  [[nodiscard]] bool converge(Duration limit = 30s);

 private:
  std::string discord_at_edge(const Broker& edge, const Status& status);

  std::deque<Broker> brokers_;
  std::deque<Client> clients_;
  std::deque<MqttClient> mqtt_clients_;
  std::vector<std::pair<const Broker*, const Broker*>> links_;
};

}  // namespace plait::lab::sim
