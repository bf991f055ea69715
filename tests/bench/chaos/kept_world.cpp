#include "kept_world.hpp"

#include <fmt/format.h>

#include "edges.hpp"

namespace plait::chaos {

KeptWorld::KeptWorld(std::uint64_t seed) : sim(seed), random(~seed) {
  traits = {.shutdowns = random.chance(0.4),
            .crashes = random.chance(0.55),
            .cuts = random.chance(0.5),
            .full_disks = random.chance(0.25),
            .rollbacks = random.chance(0.2),
            .clones = random.chance(0.2),
            .bad_clocks = random.chance(0.35),
            .forgetful = random.chance(0.35),
            .tight_buffers = random.chance(0.15),
            .short_retention = random.chance(0.15)};
  std::vector<bool> has_store{true};
  for (std::size_t more = random.below(5); more > 0; --more)
    has_store.push_back(random.chance(0.8));
  if (std::ranges::count(has_store, true) > 1 && random.chance(0.4)) records.copies = 2;
  pick_options();

  for (std::size_t index = 0; index < has_store.size(); ++index) {
    Broker& added = add_broker();
    if (index > 0) {
      const std::size_t parent = random.below(index);
      join(added, sim.brokers()[parent]);
      const std::size_t second = random.below(index);
      if (second != parent && random.chance(0.6)) join(sim.brokers()[second], added);
    }
    if (has_store[index]) add_store(added);
  }
  if (traits.rollbacks) fragile = {pick(stores), pick(stores)};
}

void KeptWorld::add_edges() {
  attach_edges(sim, random, random.chance(0.4) ? 2 : 1, sim.brokers().size(),
               [&](Broker& edge, Broker& hub) {
                 if (!hub.disk) add_store(hub);
                 if (!records.hubs.contains(edge.name())) {
                   if (random.chance(0.85)) add_store(edge);
                   if (traits.bad_clocks && random.chance(0.5))
                     edge.step_wall_clock(any_clock_error());
                 }
                 records.hubs[edge.name()].insert(hub.name());
                 join(edge, hub);
               });
  if (traits.rollbacks) fragile = {pick(stores), pick(stores)};
}

void KeptWorld::add_store(Broker& broker) {
  broker.disk = std::make_unique<Disk>(random.next());
  stores.push_back(&broker);
  records.stores.insert(broker.name());
}

void KeptWorld::pick_options() {
  config::NodeOptions& options = sim.defaults;
  if (traits.forgetful) options.overlay.forget_after = random.between(2s, 6s);
  if (traits.tight_buffers) {
    options.qos.destination_buffer = (64 + random.below(128)) * KiB;
    options.qos.lane_window = options.qos.destination_buffer / 2;
    options.clients.buffer = (64 + random.below(192)) * KiB;
    options.clients.window = options.clients.buffer / 2;
  }
  qos::Policy durable{.pattern = "d/#", .delivery = qos::Delivery::durable};
  durable.copies = records.copies;
  if (traits.short_retention) durable.retention.age = random.between(3s, 15s);
  options.qos.policies = {durable};
  records.retention = durable.retention.age;
  records.destination_buffer = options.qos.destination_buffer;
  records.client_buffer = options.clients.buffer;
}

Broker& KeptWorld::add_broker() {
  Broker& added = sim.add_broker(fmt::format("b{}", sim.brokers().size()));
  if (traits.bad_clocks && random.chance(0.5)) added.step_wall_clock(any_clock_error());
  return added;
}

Broker& KeptWorld::add_clone(Broker& original) {
  Broker* neighbour = &pick(sim.brokers());
  const bool edge = records.hubs.contains(original.name());
  if (const std::string& near = (edge ? original : *neighbour).name(); records.hubs.contains(near))
    neighbour = &sim.broker(*records.hubs.at(near).begin());
  Broker& clone = add_broker();
  clone.disk = original.disk->copy();
  if (edge) {
    make_edge(clone);
    records.hubs[clone.name()] = {neighbour->name()};
  }
  join(clone, *neighbour);
  records.stores.insert(clone.name());
  records.incidents.push_back({kept::Incident::Kind::birth, clone.name(), {}, sim.now()});
  return clone;
}

void KeptWorld::join(Broker& from, Broker& to) {
  sim.link(from, to, {.delay = random.between(200us, random.chance(0.3) ? 80ms : 10ms)});
  records.links.emplace_back(from.name(), to.name());
}

Duration KeptWorld::any_clock_error() {
  const std::array<Duration, 3> sizes{5s, 1h, 40 * 24h};
  const Duration most = pick(sizes);
  return random.between(-most, most);
}

std::string KeptWorld::describe() const {
  std::string text = "stores at";
  for (const std::string& name : records.stores) text += " " + name;
  text += "; links";
  for (const auto& [from, to] : records.links) text += fmt::format(" {}>{}", from, to);
  return text + fmt::format(
                    "; copies {}, retention {} ms, forget_after {} ms, destination_buffer {} KiB, "
                    "client buffer {} KiB, {} clocks",
                    records.copies, records.retention / 1ms,
                    sim.defaults.overlay.forget_after / 1ms, records.destination_buffer / KiB,
                    records.client_buffer / KiB, traits.bad_clocks ? "bad" : "good");
}

}  // namespace plait::chaos
