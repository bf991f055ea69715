#include "overload.hpp"

#include <cmath>

#include "crowd.hpp"
#include "zipf.hpp"

namespace plait::experiments {
namespace {

namespace json = boost::json;
using lab::sim::Broker;
using lab::sim::Simulation;
using testing::Crowd;

constexpr Duration offload_budget = 50ms;
constexpr std::size_t site_flows = 2000;
constexpr std::size_t site_readers = 100;

std::int64_t moves_in(Simulation& sim) {
  std::int64_t moves = 0;
  for (const Broker& broker : sim.brokers()) {
    moves += std::ranges::count_if(broker.log(), [](const overlay::Log& line) {
      return line.text.starts_with("handing") || line.text.starts_with("routing");
    });
  }
  return moves;
}

json::object figures_of(const Crowd& crowd, Simulation& sim) {
  const Crowd::Tally tally = crowd.tally();
  return {{"on_time", tally.on_time},
          {"missed", tally.missed()},
          {"late", tally.late},
          {"lost", tally.lost()},
          {"moves", moves_in(sim)},
          {"disordered", tally.disordered},
          {"missed_share", static_cast<double>(tally.missed()) / static_cast<double>(tally.owed)}};
}

std::string topic_of(std::size_t rank) {
  return fmt::format("{}/{}", rank % 2 == 0 ? "reliable" : "timely", rank);
}

}  // namespace

json::object overload_a_site(std::uint64_t seed, Layout layout, const Overload& overload) {
  Simulation sim(seed);
  sim.defaults.offload = {.enabled = layout != Layout::alone, .threshold = overload.threshold};
  sim.defaults.qos.policies = {
      {.pattern = "reliable/#", .budget = offload_budget},
      {.pattern = "timely/#", .delivery = qos::Delivery::timely, .budget = offload_budget}};
  const std::array origins{&sim.add_broker("east"), &sim.add_broker("west")};
  for (Broker* origin : origins) origin->options.offload.enabled = false;
  const std::array site{&sim.add_broker("edge"), &sim.add_broker("spare1"),
                        &sim.add_broker("spare2")};
  Broker& edge = *site[0];
  for (Broker* each : site) {
    each->cpu = {.slowness = overload.calm.slowness};
    each->options.overlay.site = "site";
    each->options.offload.standby = each != &edge && layout == Layout::offload;
    // No client is handed to an address that it cannot reach.
    if (layout != Layout::offload) each->options.offload.address = "127.0.0.1:1";
    for (Broker* origin : origins) sim.link(*each, *origin, {.delay = 10ms});
    if (each != &edge) sim.link(*each, edge, {.delay = 250us});
  }
  if (!sim.converge()) throw std::runtime_error("no convergence: " + sim.discord());

  // Every flow has a reader, and each reader also takes three by their popularity.
  Crowd crowd(sim, offload_budget);
  protocol::Random random(~seed);
  const Zipf zipf(site_flows);
  for (std::size_t reader = 0; reader < site_readers; ++reader) {
    std::set<std::string> topics;
    for (std::size_t rank = reader; rank < site_flows; rank += site_readers)
      topics.insert(topic_of(rank));
    for (int pick = 0; pick < 3; ++pick) topics.insert(topic_of(zipf.draw(random)));
    crowd.add_reader(layout == Layout::by_hand ? *site.at(reader % site.size()) : edge, topics);
  }
  const std::array sources{&sim.add_client(*origins[0]), &sim.add_client(*origins[1])};
  sim.run_for(1s);
  double rate = overload.calm.rate;
  constexpr Duration tick = Duration(1ms) / 3;
  sim.every(tick, [&, due = 0.0]() mutable {
    due += rate * protocol::to_seconds(tick);
    while (due >= 1) {
      --due;
      const std::size_t rank = zipf.draw(random);
      crowd.publish(*sources.at(rank / 2 % 2), topic_of(rank), 200);
    }
    return rate > 0;
  });
  sim.run_for(3s);
  const Crowd::Tally before = crowd.tally();
  const std::int64_t needless = moves_in(sim);

  crowd.count_from_now();
  rate = overload.strained.rate;
  edge.cpu->slowness = overload.strained.slowness;
  sim.run_for(overload.length / 2);
  const std::int64_t early = moves_in(sim);
  sim.run_for(overload.length / 2);
  const std::int64_t later = moves_in(sim) - early;
  const std::ptrdiff_t stayed = crowd.readers_at(edge);
  rate = 0;
  crowd.stop(overload.length);
  json::object figures = figures_of(crowd, sim);
  figures.insert(
      {{"moves_before", needless},
       {"late_before", before.late},
       {"moves_in_second_half", later},
       {"readers_stayed", stayed},
       {"standby_overloaded", site[1]->logged("overloaded") || site[2]->logged("overloaded")}});
  figures["moves"] = early + later;
  return figures;
}

double find_capacity(std::uint64_t seed, int slowness) {
  double carried = 100;
  for (double too_much = 25'600.0 / slowness; too_much > 1.02 * carried;) {
    const Overload::Phase phase{std::sqrt(carried * too_much), slowness};
    const json::object figures = overload_a_site(seed, Layout::alone, {{100, slowness}, phase, 4s});
    (figures.at("missed_share").as_double() <= 0.01 ? carried : too_much) = phase.rate;
  }
  return carried;
}

json::object overload_a_link(std::uint64_t seed, bool offload, Duration length) {
  constexpr protocol::Bandwidth rate{10'000'000};
  Simulation sim(seed);
  sim.defaults.offload.enabled = offload;
  const std::map<std::string, int> rates{{"large", 330}, {"middle", 260}, {"small", 150}};
  for (const auto& [topic, messages] : rates) {
    // Best-path routing does not react to the queue, so the difference is offload's alone.
    sim.defaults.qos.policies.push_back(
        {.pattern = topic, .routing = qos::RoutingMode::best, .budget = offload_budget});
  }
  const std::array brokers{&sim.add_broker("a"), &sim.add_broker("b"), &sim.add_broker("c")};
  for (std::size_t at = 0; at < brokers.size(); ++at) {
    sim.link(*brokers.at(at), *brokers.at((at + 1) % brokers.size()),
             {.delay = 10ms, .rate = rate});
    brokers.at(at)->options.overlay.peers.back().bandwidth = rate;
  }
  if (!sim.converge()) throw std::runtime_error("no convergence: " + sim.discord());
  Crowd crowd(sim, offload_budget);
  crowd.add_reader(*brokers[1], {"large", "middle", "small"});
  lab::sim::Client& source = sim.add_client(*brokers[0]);
  sim.run_for(1s);
  for (const auto& [topic, messages] : rates) crowd.stream(source, topic, messages, 2000);
  sim.run_for(length);
  const std::int64_t moves = moves_in(sim);
  crowd.stop(length);
  json::object figures = figures_of(crowd, sim);
  figures["moves"] = moves;
  return figures;
}

}  // namespace plait::experiments
