#include "broker/node/layers.hpp"

namespace plait::broker {
namespace {

qos::RequestedBudgets gather_budgets(Layers& layers) {
  qos::RequestedBudgets budgets;
  // A set has the tightest requested budget for a pattern first.
  const auto add = [&](BrokerId broker, const std::set<routing::RequestedBudget>& asked) {
    for (const routing::RequestedBudget& requested : asked)
      budgets[requested.pattern].try_emplace(broker, requested.budget);
  };
  add(layers.overlay.self().id, layers.summaries.own().budgets());
  for (const auto& [broker, held] : layers.summaries.remote().all()) add(broker, held.budgets);
  return budgets;
}

}  // namespace

void update_lanes(Layers& layers) {
  const overlay::Registry& registry = layers.overlay.registry();
  const std::uint64_t basis =
      registry.version(qos::policy_prefix) + layers.queue_catalog.version() +
      layers.summaries.own().budgets_version() + layers.summaries.remote().budgets_version();
  if (layers.lanes_basis == basis || !layers.intake.settle()) return;
  layers.lanes_basis = basis;

  std::vector<qos::Policy> policies;
  for (auto& [pattern, entry] : qos::effective_policies(layers.options.qos.policies, registry)) {
    policies.push_back(std::move(entry.policy));
  }
  layers.queue_catalog.add_dead_letter_policy(policies);
  const std::vector<std::string> moved =
      layers.lanes.set(std::move(policies), gather_budgets(layers));
  layers.outbound.handle_table_change(moved);
  layers.edges.handle_table_change(moved);
  layers.intake.handle_table_change(moved);
  layers.log_writer.handle_policies();
  layers.durable.handle_policies();
  layers.members.handle_policies();
  layers.sessions.set_lanes(layers.lanes.patterns());
}

}  // namespace plait::broker
