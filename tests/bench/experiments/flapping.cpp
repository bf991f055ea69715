// Counts route switches where none is called for, and where the best path really changes.
#include <fmt/format.h>

#include "lab/sim/oracle.hpp"
#include "networks.hpp"

namespace plait::experiments {
namespace {

using lab::sim::Site;

constexpr Duration slice_time = 10s;

/// A probe measures a round trip, so a broker cannot see that one direction is the slower.
enum class View : std::uint8_t { one_way, round_trip };

/// For each origin, the site before each other site on its best path.
std::vector<std::vector<lab::sim::Oracle::Best>> best_trees(lab::Topology topology, View view) {
  for (lab::Topology::Link& link : topology.links) {
    if (view == View::round_trip)
      link.forward.delay = link.backward.delay = (link.forward.delay + link.backward.delay) / 2;
  }
  const lab::sim::Timeline timeline(topology, {});
  const lab::sim::Oracle oracle(timeline);
  std::vector<std::vector<lab::sim::Oracle::Best>> trees(timeline.sites);
  for (Site origin = 0; origin < trees.size(); ++origin) trees[origin] = oracle.from(origin, 0s);
  return trees;
}

/// From slice to slice, over all pairs of sites.
std::size_t true_changes(const lab::sim::Trial& trial, View view) {
  const std::vector<lab::Step>& steps = trial.scenario.steps;
  lab::Topology topology = trial.topology;
  auto before = best_trees(topology, view);
  std::size_t changes = 0;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    apply_change(steps[i], topology);
    if (i + 1 < steps.size() && steps[i + 1].at == steps[i].at) continue;
    auto after = best_trees(topology, view);
    for (Site origin = 0; origin < after.size(); ++origin) {
      for (Site site = 0; site < after.size(); ++site) {
        if (!after[origin][site].latency) continue;
        Site at = site;
        while (at != origin && after[origin][at].via == before[origin][at].via) {
          at = after[origin][at].via;
        }
        changes += at != origin ? 1 : 0;
      }
    }
    before = std::move(after);
  }
  return changes;
}

/// Where the best paths never change, routes may switch once each on average, to settle.
void count_switches(std::string_view name, lab::sim::Trial trial, Findings& findings) {
  constexpr auto modes =
      std::to_array<lab::sim::Mode>({qos::RoutingMode::best, qos::RoutingMode::adaptive});
  add_flows_between_all(trial.topology, 1);
  const std::size_t routes = trial.topology.sites.size() * (trial.topology.sites.size() - 1);
  const std::size_t changes = true_changes(trial, View::one_way);
  const std::size_t visible = true_changes(trial, View::round_trip);
  fmt::print("{}: {} routes for {} s; the best path changes {} times, or {} by round trips\n", name,
             routes, trial.duration / 1s, changes, visible);
  fmt::print("mode       switches   mean ms  least ms\n");
  boost::json::object figures{
      {"routes", routes}, {"true_changes", changes}, {"round_trip_changes", visible}};
  for (const lab::sim::Outcome& outcome : run_trial(trial, modes)) {
    const std::string_view mode = lab::sim::name_of(outcome.mode);
    fmt::print("{:10}{:9}{:10.1f}{:10.1f}\n", mode, outcome.route_switches, outcome.total.mean_ms(),
               outcome.total.least_mean_ms());
    figures[mode] = {{"route_switches", outcome.route_switches},
                     {"mean_ms", outcome.total.mean_ms()},
                     {"least_mean_ms", outcome.total.least_mean_ms()}};
    findings.expect(changes > 0 || outcome.route_switches <= routes,
                    fmt::format("{}, {}: routes flap", name, mode));
  }
  fmt::print("\n");
  std::fflush(stdout);
  findings.figures[name] = std::move(figures);
}

/// Each link across the ring takes as long, on average, as the way round it: all are ties.
lab::sim::Trial jittery_ring(const Options& options, Duration jitter) {
  constexpr int sites = 6;
  lab::sim::Trial trial{.topology = mesh(sites, 0s),
                        .duration = static_cast<int>(options.periods.value_or(30)) * slice_time,
                        .seed = options.seed};
  for (lab::Topology::Link& link : trial.topology.links) {
    const int apart = std::stoi(link.to) - std::stoi(link.from);
    const int steps = std::min(apart, sites - apart);
    link.forward = link.backward = {steps * 20ms + (steps - 1) * jitter / 2, jitter};
  }
  return trial;
}

}  // namespace

Findings flapping(const Options& options) {
  Findings findings;
  for (const Duration jitter : {2ms, 10ms, 30ms}) {
    const std::string name = "jitter_" + protocol::format_duration(jitter);
    lab::sim::Trial trial = jittery_ring(options, jitter);
    count_switches(name, trial, findings);
    trial.topology.policies = {{.pattern = "#", .budget = 90ms + 3 * jitter}};
    count_switches(name + "_budgeted", trial, findings);
  }
  if (const auto trial = replay(options, slice_time, 20)) count_switches("table", *trial, findings);
  return findings;
}

}  // namespace plait::experiments
