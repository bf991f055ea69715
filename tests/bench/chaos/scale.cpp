// A large overlay: it has to converge, carry messages between all its brokers, and mend.
#include <set>

#include <fmt/core.h>

#include "lab/sim/simulation.hpp"
#include "outcome.hpp"

namespace plait::chaos {
namespace {

using lab::sim::Broker;
using lab::sim::Inbox;
using lab::sim::Simulation;

/// A ring, which keeps it connected without any one broker, and three random chords from each.
void build_large_overlay(Simulation& sim, std::size_t size) {
  protocol::Random& random = sim.random();
  for (std::size_t index = 0; index < size; ++index) {
    sim.add_broker(fmt::format("b{}", index), random.between(0s, 1s));
  }
  std::set<std::pair<std::size_t, std::size_t>> joined;
  for (std::size_t index = 0; index < 4 * size; ++index) {
    const std::size_t from = index % size;
    const std::size_t to = index < size ? (from + 1) % size : random.below(size);
    if (from == to || !joined.insert(std::minmax(from, to)).second) continue;
    sim.link(sim.brokers()[from], sim.brokers()[to], {.delay = random.between(1ms, 80ms)});
  }
}

}  // namespace

Outcome run_scale(std::size_t size, std::uint64_t seed) {
  Outcome outcome;
  Simulation sim(seed);
  const auto step = [&](const std::string& name, const std::function<bool()>& work) {
    const Instant start = sim.now();
    const std::uint64_t before = sim.traffic().control_bytes;
    if (!work()) outcome.violations.push_back(fmt::format("{} failed. {}", name, sim.discord()));
    outcome.totals[name + ": virtual ms"] = (sim.now() - start) / 1ms;
    outcome.totals[name + ": control bytes a broker"] =
        (sim.traffic().control_bytes - before) / size;
  };

  build_large_overlay(sim, size);
  step("1 start", [&] {
    sim.run_for(1s);
    return sim.converge();
  });

  std::vector<Inbox*> inboxes;
  const auto all = [&](const auto& done) {
    return sim.run_until([&] { return std::ranges::all_of(inboxes, done); });
  };
  step("2 subscribe at each broker", [&] {
    for (Broker& broker : sim.brokers())
      inboxes.push_back(&sim.add_client(broker).subscribe("all"));
    return all([](const Inbox* inbox) { return inbox->confirmation.has_value(); });
  });

  const std::size_t publishers = std::min<std::size_t>(size, 16);
  step("3 publish to all", [&] {
    for (std::size_t index = 0; index < publishers; ++index) {
      sim.add_client(sim.brokers()[index]).publish("all", "hello");
    }
    return all([&](const Inbox* inbox) { return inbox->messages.size() == publishers; });
  });
  outcome.totals["3 publish to all: crossings a message"] = sim.traffic().crossings / publishers;

  Broker& victim = sim.brokers().front();
  step("4 notice a crash", [&] {
    victim.crash();
    while (sim.brokers()[size / 2].status().reaches(victim.name()) && sim.elapsed() < 2min) {
      sim.run_for(100ms);
    }
    return sim.elapsed() < 2min && sim.converge();
  });
  step("5 rejoin", [&] {
    victim.start();
    return sim.converge();
  });
  outcome.digest = sim.digest();
  return outcome;
}

}  // namespace plait::chaos
