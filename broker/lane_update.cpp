#include "broker/lane_update.hpp"

#include "qos/overrides.hpp"

namespace plait::broker {
namespace {

qos::Wishes gather_wishes(Layers& layers) {
  qos::Wishes wishes;
  // A set has the tightest wish for a pattern first.
  const auto add = [&](BrokerId broker, const std::set<routing::Wish>& asked) {
    for (const routing::Wish& wish : asked) wishes[wish.pattern].try_emplace(broker, wish.budget);
  };
  add(layers.overlay.self().id, layers.summaries.own().wishes());
  for (const auto& [broker, held] : layers.summaries.remote().all()) add(broker, held.wishes);
  return wishes;
}

}  // namespace

void update_lanes(Layers& layers) {
  const overlay::Registry& registry = layers.overlay.registry();
  const std::uint64_t basis = registry.version(qos::policy_prefix) +
                              layers.summaries.own().wishes_version() +
                              layers.summaries.remote().wishes_version();
  if (layers.lanes_basis == basis || !layers.intake.settle()) return;
  layers.lanes_basis = basis;

  std::vector<qos::Policy> policies;
  for (auto& [pattern, entry] : qos::effective_policies(layers.options.qos.policies, registry)) {
    policies.push_back(std::move(entry.policy));
  }
  const std::vector<std::string> moved =
      layers.lanes.set(std::move(policies), gather_wishes(layers));
  layers.outbound.handle_table_change(moved);
  layers.intake.handle_table_change(moved);
  layers.journal.handle_policies();
  layers.followers.handle_policies();
  layers.sessions.set_lanes(layers.lanes.patterns());
}

}  // namespace plait::broker
