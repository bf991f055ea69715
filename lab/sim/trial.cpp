#include "lab/sim/trial.hpp"

#include <atomic>
#include <future>
#include <thread>

#include "lab/sim/playthrough.hpp"
#include "protocol/topic.hpp"

namespace plait::lab::sim {
namespace {

const qos::Policy* policy_for(const Topology& topology, std::string_view topic) {
  const qos::Policy* found = nullptr;
  for (const qos::Policy& policy : topology.policies) {
    if (!protocol::matches(policy.pattern, topic)) continue;
    if (found == nullptr || protocol::more_specific(policy.pattern, found->pattern))
      found = &policy;
  }
  return found;
}

}  // namespace

std::string_view name_of(Mode mode) {
  return mode ? qos::to_string(*mode) : "configured";
}

void ensure_policy(Topology& topology, const std::string& topic) {
  if (policy_for(topology, topic) == nullptr) topology.policies.push_back({.pattern = topic});
}

std::optional<Duration> budget_for(const Topology& topology, std::string_view topic) {
  const qos::Policy* policy = policy_for(topology, topic);
  return policy != nullptr ? policy->budget : std::nullopt;
}

std::vector<Outcome> run_trial(const Trial& trial, std::span<const Mode> modes) {
  const Timeline timeline(trial.topology, trial.scenario);
  const std::vector<Stream> streams = make_streams(trial, timeline);
  std::vector<Outcome> outcomes(modes.size());
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t index = next++; index < modes.size(); index = next++) {
      outcomes[index] = play_through(trial, timeline, streams, modes[index]);
    }
  };
  std::vector<std::future<void>> workers(std::max(1U, std::thread::hardware_concurrency()));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  return outcomes;
}

}  // namespace plait::lab::sim
