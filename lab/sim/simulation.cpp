#include "lab/sim/simulation.hpp"

namespace plait::lab::sim {

Broker& Simulation::add_broker(const std::string& name, Duration start_after) {
  Broker& added = brokers_.emplace_back(*this, name, defaults);
  after(start_after, [&added] { added.start(); });
  return added;
}

void Simulation::link(Broker& from, Broker& to, const Shape& both_ways) {
  from.options.overlay.peers.push_back({to.options.overlay.name, to.address()});
  shape(from, to, both_ways);
  links_.emplace_back(&from, &to);
}

void Simulation::add(const Topology& topology) {
  for (const std::string& site : topology.sites) add_broker(site);
  for (const auto& [site, role] : topology.roles) config::apply_role(role, broker(site).options);
  for (const Topology::Link& each : topology.links) {
    link(broker(each.from), broker(each.to), each.forward);
    channel(broker(each.to), broker(each.from)).shape = each.backward;
    broker(each.from).options.overlay.peers.back().bandwidth = each.bandwidth();
  }
}

Client& Simulation::add_client(const std::vector<const Broker*>& brokers) {
  std::vector<protocol::Address> addresses;
  addresses.reserve(brokers.size());
  for (const Broker* each : brokers) addresses.push_back(each->address());
  return clients_.emplace_back(*this, fmt::format("client{}", clients_.size()),
                               std::move(addresses));
}

MqttClient& Simulation::add_mqtt_client(const Broker& broker, MqttOptions options) {
  return mqtt_clients_.emplace_back(*this, fmt::format("mqtt{}", mqtt_clients_.size()),
                                    broker.address(), std::move(options));
}

Broker& Simulation::broker(const std::string& name) {
  const auto found = std::ranges::find(brokers_, name, &Broker::name);
  if (found == brokers_.end()) throw std::out_of_range("no broker is called " + name);
  return *found;
}

std::string Simulation::discord_at_edge(const Broker& edge, const Status& status) {
  std::size_t running = 0;
  for (const overlay::PeerOptions& hub : edge.options.overlay.peers) {
    if (!broker(hub.name).running()) continue;
    ++running;
    if (const std::string state = status.state(edge.name(), hub.name); state != "up")
      return fmt::format("{} sees its link to {} {}", edge.name(), hub.name, state);
  }
  if (running == 0 || (!status.hub.empty() && status.hubs_on_standby + 1 == running)) return {};
  return fmt::format("the hubs of {} do not all serve it or stand by", edge.name());
}

std::string Simulation::discord() {
  for (Broker& each : brokers_) {
    if (!each.running()) continue;
    const Status status = each.status();
    if (!status.ready) return each.name() + " is not ready";
    if (each.options.overlay.edge) {
      if (std::string amiss = discord_at_edge(each, status); !amiss.empty()) return amiss;
      continue;
    }
    for (const Broker& other : brokers_) {
      if (other.running() && !other.options.overlay.edge && !status.reaches(other.name())) {
        return fmt::format("{} does not reach {}", each.name(), other.name());
      }
    }
    // An idle edge may not have noticed yet that its hub has started again.
    const auto is_edge_here = [&](const auto& link) {
      return link.second == &each && link.first->options.overlay.edge && link.first->running();
    };
    if (std::cmp_less(status.edges_served + status.edges_on_standby,
                      std::ranges::count_if(links_, is_edge_here)))
      return fmt::format("{} lacks a link to one of its edges", each.name());
    for (const auto& [a, b] : links_) {
      if (!a->running() || !b->running() || a->options.overlay.edge) continue;
      for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
        const std::string state = status.state(from->name(), to->name());
        if (state == "up") continue;
        return fmt::format("{} sees {} to {} {}", each.name(), from->name(), to->name(), state);
      }
    }
  }
  return {};
}

bool Simulation::converge(Duration limit) {
  const Instant end = now() + limit;
  while (now() < end) {
    run_for(100ms);
    if (discord().empty()) return true;
  }
  return false;
}

}  // namespace plait::lab::sim
