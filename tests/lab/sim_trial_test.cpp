// Trials and their oracle, against figures worked out by hand.
#include <doctest/doctest.h>

#include "lab/sim/oracle.hpp"
#include "lab/sim/simulation.hpp"
#include "lab/sim/trial.hpp"
#include "protocol/base/errors.hpp"

namespace plait::lab::sim {
namespace {

using qos::RoutingMode;

/// From a to c it is 10 ms direct, and 30 ms through b.
Trial triangle_trial(std::initializer_list<std::pair<Duration, std::string_view>> steps = {}) {
  Trial trial{.topology = {.sites = {"a", "b", "c"},
                           .links = {{"a", "c", 10ms, 10ms},
                                     {"a", "b", 15ms, 15ms},
                                     {"b", "c", 15ms, 15ms}},
                           .policies = {{.pattern = "#", .budget = 50ms}},
                           .flows = {{"a", {"c"}, "t", 100}}},
              .duration = 2s};
  for (const auto& [at, text] : steps) {
    trial.scenario.steps.push_back(parse_step(split_words(text), trial.topology));
    trial.scenario.steps.back().at = at;
  }
  return trial;
}

Oracle::Best best_to_c(const Trial& trial, Duration time) {
  const Timeline timeline(trial.topology, trial.scenario);
  return Oracle(timeline).from(0, time)[2];
}

Outcome run_under(RoutingMode routing, const Trial& trial) {
  return run_trial(trial, std::array{Mode(routing)}).front();
}

}  // namespace

TEST_CASE("the oracle and the brokers get the roles of a topology") {
  Trial trial = triangle_trial({{0s, "set a c --delay 100ms"}});
  trial.topology.roles["b"] = {.transit = false};
  CHECK(best_to_c(trial, 1s).latency == 100ms);
  trial.topology.roles["a"] = {.edge = true};
  CHECK(best_to_c(trial, 1s).latency == 30ms);

  Simulation sim(1);
  sim.add(trial.topology);
  CHECK(sim.broker("a").options.overlay.edge);
  CHECK_FALSE(sim.broker("a").options.offload.enabled);
  CHECK_FALSE(sim.broker("b").options.overlay.transit);
  CHECK_FALSE(sim.broker("c").options.overlay.edge);
}

TEST_CASE("the oracle takes each link as it is when the message gets there") {
  const Trial trial = triangle_trial(
      {{1s, "set a c --delay 100ms"}, {2s, "set b c --delay 60ms"}, {3s, "set a c --delay 10ms"}});
  CHECK(best_to_c(trial, 999ms).latency == 10ms);
  CHECK(best_to_c(trial, 1s).latency == 30ms);
  CHECK(best_to_c(trial, 1s).via == 1);
  CHECK(best_to_c(trial, 1990ms).latency == 75ms);
  CHECK(best_to_c(trial, 2980ms).latency == 30ms);
  CHECK(best_to_c(trial, 2980ms).via == 0);
}

TEST_CASE("the oracle goes round failed links and dead brokers, or waits for them") {
  const Trial trial =
      triangle_trial({{1s, "fail a c"}, {2s, "kill b"}, {3s, "heal"}, {4s, "set a c --loss 100%"}});
  CHECK(best_to_c(trial, 995ms).latency == 30ms);
  CHECK(best_to_c(trial, 2500ms).latency == 510ms);
  CHECK_FALSE(best_to_c(trial, 4s).latency.has_value());
  CHECK(best_to_c(triangle_trial({{0s, "fail c a --one-way"}}), 1s).latency == 10ms);
}

TEST_CASE("a trial's links take the whole shape from its steps") {
  const Trial trial =
      triangle_trial({{1s, "set c a --loss 2% --burst 10ms --queue 80ms --reorder 1% --one-way"}});
  const Timeline timeline(trial.topology, trial.scenario);
  CHECK(timeline.tracks[0].phases.back().shape == Shape{10ms});
  CHECK(timeline.tracks[1].phases.back().shape ==
        Shape{.delay = 10ms, .loss = 0.02, .burst = 10ms, .queue = 80ms, .reorder = 0.01});
}

TEST_CASE("a calm trial delivers each message in the time of its path") {
  const Outcome outcome = run_under(RoutingMode::direct, triangle_trial());
  CHECK(outcome.total.on_time == 200);
  CHECK(outcome.total.mean_ms() == doctest::Approx(10.2));
  CHECK(outcome.total.least_mean_ms() == doctest::Approx(10.2));
  CHECK(outcome.traffic.crossings == 200);
}

TEST_CASE("every mode of a trial meets the same fault") {
  const Trial trial = triangle_trial({{1s, "set a c --delay 100ms"}});
  const auto outcomes =
      run_trial(trial, std::to_array<Mode>({RoutingMode::direct, RoutingMode::multipath}));
  CHECK(outcomes[0].total.possible == 200);
  CHECK(outcomes[0].total.on_time == 100);
  CHECK(outcomes[1].total.on_time == 200);
}

TEST_CASE("what a dead site never gets is lost, and was not possible") {
  const Outcome outcome = run_under(RoutingMode::best, triangle_trial({{1010ms, "kill c"}}));
  CHECK(outcome.total.lost() == 100);
  CHECK(outcome.total.share_of_budgeted() == 0.5);
  CHECK(outcome.total.share_of_possible() == 1);
}

TEST_CASE("without a budget, a lost packet and all behind it wait for the retransmission") {
  Trial trial = triangle_trial({{0s, "set a c --loss 5%"}});
  for (qos::Policy& policy : trial.topology.policies) policy.budget.reset();
  trial.duration = 10s;
  const Outcome outcome = run_under(RoutingMode::direct, trial);
  CHECK(outcome.total.lost() + outcome.disordered == 0);
  CHECK(outcome.total.quantile_ms(0.5) == doctest::Approx(10.2));
  const auto& latencies = outcome.total.latencies;
  const auto repaired = std::ranges::count(latencies, 10200us + 10ms + 25ms);
  CHECK(repaired > 25);
  CHECK(repaired < 80);
  CHECK(std::ranges::count_if(latencies, [](Duration each) { return each > 11ms; }) > 2 * repaired);
}

TEST_CASE("a trial stops at its limit of events") {
  Trial trial = triangle_trial();
  trial.max_events = 100;
  CHECK_THROWS_AS(run_under(RoutingMode::best, trial), protocol::InputError);
}

}  // namespace plait::lab::sim
