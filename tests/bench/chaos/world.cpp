#include "world.hpp"

#include <fmt/format.h>

#include "edges.hpp"
#include "qos/budgets/overrides.hpp"

namespace plait::chaos {

bool Traits::allow(GapCause cause) const {
  switch (cause) {
    case GapCause::slow_consumer:
      return bad_consumers || tight_buffers || timely;
    case GapCause::origin_overflow:
      return tight_buffers || forgetful || timely;
    case GapCause::expired:
      return timely;
    case GapCause::origin_lost:
      return crashes || forgetful || drains || failovers;
    case GapCause::publisher_moved:
      return crashes || roaming || drains || failovers;
    case GapCause::session_lost:
      return crashes || roaming || drains || bad_consumers || tight_buffers || timely;
    default:
      return false;
  }
}

World::World(std::uint64_t seed) : sim(seed), random(~seed) {
  if (random.chance(0.7)) {
    traits = {.crashes = random.chance(0.5),
              .tight_buffers = random.chance(0.4),
              .forgetful = random.chance(0.25),
              .bad_consumers = random.chance(0.35),
              .roaming = random.chance(0.35),
              .timely = random.chance(0.25),
              .drains = random.chance(0.4)};
  }
  pick_options();
  pick_graph();
}

void World::add_edges() {
  traits.failovers = random.chance(0.6);
  attach_edges(sim, random, traits.failovers ? 3 : 1, sim.brokers().size(),
               [&](Broker& edge, Broker& hub) {
                 sim.link(edge, hub, links.emplace_back(Link{&edge, &hub, any_shape()}).shape);
                 edge.options.overlay.peers.back().datagrams = random.chance(0.85);
                 edges[edge.name()].insert(hub.name());
               });
}

void World::pick_options() {
  config::NodeOptions& options = sim.defaults;
  // Small windows and queues cost resends and waiting, but never a message.
  if (random.chance(0.4)) options.qos.lane_window = between(16, 256) * KiB;
  if (random.chance(0.4)) options.qos.link_queue = between(16, 256) * KiB;
  if (random.chance(0.3)) options.clients.window = between(16, 256) * KiB;
  if (traits.tight_buffers) options.qos.destination_buffer = between(64, 512) * KiB;
  if (traits.bad_consumers) {
    options.clients.buffer = between(256, 1024) * KiB;
    options.clients.window = std::min(options.clients.window, options.clients.buffer / 2);
  }
  options.qos.lane_window = std::min(options.qos.lane_window, options.qos.destination_buffer / 2);
  if (traits.forgetful) options.overlay.forget_after = random.between(3s, 8s);

  for (const char* pattern : {"air/#", "sea/+", "sea/north", "#"}) {
    if (!random.chance(0.4)) continue;
    qos::Policy policy{.pattern = pattern};
    for (const auto& [field, value] : any_policy()) qos::set_field(policy, field, value);
    options.qos.policies.push_back(policy);
  }
}

std::map<std::string, std::string> World::any_policy() {
  static constexpr std::array modes{"direct", "best", "reactive", "multipath", "adaptive", "coded"};
  static constexpr std::array budgets{"none", "5ms", "30ms", "80ms", "400ms"};
  std::map<std::string, std::string> fields{
      {"routing", one_of(modes)},
      {"budget", one_of(budgets)},
      {"delivery", traits.timely && random.chance(0.5) ? "timely" : "reliable"}};
  if (fields["routing"] == "coded") fields["paths"] = std::to_string(between(3, 5));
  return fields;
}

void World::pick_graph() {
  static constexpr std::array graphs{"chain", "ring", "star", "mesh", "sparse"};
  graph_ = one_of(graphs);
  const std::size_t size = between(2, graph_ == "mesh" ? 6 : 9);
  for (std::size_t index = 0; index < size; ++index) {
    sim.add_broker(fmt::format("b{}", index), random.between(0s, 2s));
  }
  for (std::size_t index = 1; index < size; ++index) {
    if (graph_ == "chain" || graph_ == "ring") join(index - 1, index);
    if (graph_ == "star") join(0, index);
    if (graph_ == "sparse") join(random.below(index), index);
    for (std::size_t other = 0; other < index; ++other) {
      if (graph_ == "mesh" || (graph_ == "sparse" && random.chance(0.25))) join(other, index);
    }
  }
  if (graph_ == "ring") join(0, size - 1);
}

void World::join(std::size_t a, std::size_t b) {
  if (!joined_.emplace(a, b).second) return;
  // The last broker only ever dials out.
  const bool b_listens = b + 1 < sim.brokers().size();
  Link link{&sim.brokers()[b], &sim.brokers()[a], any_shape()};
  if (b_listens && random.chance(0.5)) std::swap(link.from, link.to);
  sim.link(*link.from, *link.to, link.shape);
  if (random.chance(0.5)) link.from->options.overlay.peers.back().bandwidth = link.shape.rate;
  link.from->options.overlay.peers.back().datagrams = random.chance(0.85);
  link.from->options.overlay.peers.back().compress = random.chance(0.15);
  if (b_listens && random.chance(0.3)) sim.link(*link.to, *link.from, link.shape);
  links.push_back(link);
}

Shape World::any_shape() {
  Shape shape{.delay = random.between(200us, random.chance(0.3) ? 150ms : 20ms)};
  if (random.chance(0.3)) shape.jitter = random.between(0ms, 10ms);
  if (random.chance(0.4)) shape.rate = {between(4, 100) * 1'000'000};
  if (random.chance(0.3)) shape.queue = random.between(10ms, 300ms);
  if (random.chance(0.3)) shape.loss = 0.05 * random.fraction();
  if (random.chance(0.3)) shape.burst = random.between(1ms, 20ms);
  if (random.chance(0.2)) shape.reorder = 0.2 * random.fraction();
  return shape;
}

bool World::may_have_been_away(const std::string& broker) const {
  const auto was_struck = [&](const std::string& name) { return struck.contains(name); };
  return edges.contains(broker) &&
         (was_struck(broker) || std::ranges::any_of(edges.at(broker), was_struck));
}

Instant World::last_start_of_hubs(const std::string& broker) {
  Instant last;
  if (!edges.contains(broker)) return last;
  for (const std::string& hub : edges.at(broker))
    last = std::max(last, sim.broker(hub).instance().started);
  return last;
}

std::string World::describe() const {
  const config::NodeOptions& options = sim.defaults;
  std::string text = graph_ + ":";
  for (const Link& link : links) {
    text += fmt::format(" {}>{} {} ms {} Mbit,", link.from->name(), link.to->name(),
                        link.shape.delay / 1ms, link.shape.rate.bits_per_second / 1'000'000);
  }
  return text + fmt::format(
                    " crashes {}, roaming {}, forget_after {} ms, {} policies; in KiB: lane_window "
                    "{}, destination_buffer {}, link_queue {}, client window {}, client buffer {}",
                    traits.crashes, traits.roaming, options.overlay.forget_after / 1ms,
                    options.qos.policies.size(), options.qos.lane_window / KiB,
                    options.qos.destination_buffer / KiB, options.qos.link_queue / KiB,
                    options.clients.window / KiB, options.clients.buffer / KiB);
}

}  // namespace plait::chaos
