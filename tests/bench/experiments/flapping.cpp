// Counts route switches where none is called for, and where the best path really changes.
#include <fmt/core.h>

#include "lab/sim/oracle.hpp"
#include "networks.hpp"

namespace plait::experiments {
namespace {

using lab::sim::Site;

constexpr Duration slice_time = 10s;

/// Looks in the middle of each slice, at every pair of sites.
std::size_t true_changes(const lab::sim::Trial& trial) {
  const lab::sim::Timeline timeline(trial.topology, trial.scenario);
  const lab::sim::Oracle oracle(timeline);
  std::size_t changes = 0;
  for (Site origin = 0; origin < timeline.sites; ++origin) {
    auto before = oracle.from(origin, slice_time / 2);
    for (Duration time = slice_time * 3 / 2; time < trial.duration; time += slice_time) {
      auto after = oracle.from(origin, time);
      for (Site site = 0; site < timeline.sites; ++site) {
        Site at = site;
        while (at != origin && after[at].latency && after[at].via == before[at].via) {
          at = after[at].via;
        }
        changes += at != origin && after[at].latency ? 1 : 0;
      }
      before = std::move(after);
    }
  }
  return changes;
}

/// Routes may switch as often as the best path changes, and each once more to settle.
void count_switches(std::string_view name, lab::sim::Trial trial, Findings& findings) {
  constexpr auto modes =
      std::to_array<lab::sim::Mode>({qos::RoutingMode::best, qos::RoutingMode::adaptive});
  add_flows_between_all(trial.topology, 1);
  const std::size_t routes = trial.topology.sites.size() * (trial.topology.sites.size() - 1);
  const std::size_t changes = true_changes(trial);
  fmt::print("{}: {} routes for {} s; the best path changes {} times\n", name, routes,
             trial.duration / 1s, changes);
  fmt::print("mode       switches   mean ms  least ms\n");
  boost::json::object figures{{"routes", routes}, {"true_changes", changes}};
  for (const lab::sim::Outcome& outcome : run_trial(trial, modes)) {
    const std::string_view mode = lab::sim::name_of(outcome.mode);
    fmt::print("{:10}{:9}{:10.1f}{:10.1f}\n", mode, outcome.route_switches, outcome.total.mean_ms(),
               outcome.total.least_mean_ms());
    figures[mode] = {{"route_switches", outcome.route_switches},
                     {"mean_ms", outcome.total.mean_ms()},
                     {"least_mean_ms", outcome.total.least_mean_ms()}};
    findings.expect(outcome.route_switches <= changes + routes,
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
    link.forward = link.backward = steps * 20ms + (steps - 1) * jitter / 2;
    link.forward_flaws.jitter = link.backward_flaws.jitter = jitter;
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
