// Plays a topology's flows through a scenario on real brokers, once for each routing mode. Every
// mode meets the same faults and the same messages at the same times.
#pragma once

#include <array>
#include <span>

#include "lab/scenario.hpp"
#include "lab/sim/score.hpp"
#include "lab/sim/traffic.hpp"

namespace plait::lab::sim {

/// The brokers link up and measure for this long before the scenario begins.
inline constexpr Duration warm_up = 5s;
/// What has not arrived this long after the last publish counts as lost.
inline constexpr Duration drain_time = 15s;

struct Trial {
  Topology topology;
  Scenario scenario;
  /// How long the publishing lasts. Later steps are played while messages are on their way.
  Duration duration{};
  std::uint64_t seed = 1;
  /// A run that takes more events than this throws InputError.
  std::uint64_t max_events = std::numeric_limits<std::uint64_t>::max();
};

/// Replaces the routing of every policy. With none the topology's own holds.
using Mode = std::optional<qos::RoutingMode>;

inline constexpr auto every_mode = std::to_array<Mode>(
    {qos::RoutingMode::direct, qos::RoutingMode::best, qos::RoutingMode::reactive,
     qos::RoutingMode::multipath, qos::RoutingMode::coded, qos::RoutingMode::adaptive});

std::string_view name_of(Mode mode);

struct Outcome {
  Mode mode;
  /// Latencies are sorted in both.
  Score total;
  /// In the order of the topology's flows.
  std::vector<Score> flows;
  /// Deliveries that came twice, or behind a later one.
  std::uint64_t disordered = 0;
  std::uint64_t route_switches = 0;
  /// Over all links, from the start of the scenario to the last delivery, which is `elapsed`.
  Traffic traffic;
  Duration elapsed{};
};

/// Gives the topic a default policy of its own, unless one matches it.
void ensure_policy(Topology& topology, const std::string& topic);
std::optional<Duration> budget_for(const Topology& topology, std::string_view topic);

/// The modes run side by side, a thread to each core.
std::vector<Outcome> run_trial(const Trial& trial, std::span<const Mode> modes);

}  // namespace plait::lab::sim
