#include "broker/offload/rebalancer.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration complaint_spacing = 1min;

}  // namespace

bool Rebalancer::relieve_loop(Targets targets, double excess, Now now) {
  ClientMover::Census census = clients_.take_census();
  const qos::FlowCache& cache = load_.meter.cache();
  const double before = excess;
  const std::vector<const qos::FlowCache::Flow*> flows = cache.ranked();
  std::map<qos::LaneKey, double> relayed;
  for (const auto* flow : flows)
    relayed[flow->lane] += load_.load_of(flow->weight * flow->share(qos::Use::relay));

  for (const auto* flow : flows) {
    if (excess <= 0) break;
    const std::string reason =
        fmt::format("{} is overloaded, and this flow is {:.0f}% of its work", overlay_.self().name,
                    std::min(100 * flow->cost() / cache.total(), 100.0));
    if (flow->share(qos::Use::query) > 0) {
      // The workers share the machine with the loop.
      double workers = excess / load_.gauge.speed();
      units_.relieve(flow->topic().substr(1), targets, reason, workers, now.steady);
      excess = workers * load_.gauge.speed();
      continue;
    }
    if (relayed[flow->lane] > excess / 100 && rerouter_.ask(*flow, BrokerId::none, now.steady))
      excess -= relayed[flow->lane];
    if (auto clients = census.extract(flow->key))
      clients_.relieve(std::move(clients.mapped()), flow, targets, reason, excess, now);
  }
  // With many flows that are alike, none is hot.
  std::vector<const Session*> rest;
  for (const auto& [flow, clients] : census)
    rest.insert(rest.end(), clients.begin(), clients.end());
  clients_.relieve(std::move(rest), nullptr, targets,
                   fmt::format("{} is overloaded", overlay_.self().name), excess, now);
  load_.unshed = std::max(load_.unshed - (before - excess), 0.0);
  const bool moved = excess < before - 1e-9;
  if (moved) hindrance_.clear();
  return moved;
}

void Rebalancer::relieve_workers(Targets targets, Instant now) {
  units_.strain().forgive();
  double excess = units_.workers() * (1 - LoadGauge::relieved);
  const std::string reason = fmt::format("the workers of {} are overloaded", overlay_.self().name);
  if (!units_.relieve({}, targets, reason, excess, now)) complain(now);
}

void Rebalancer::complain(Instant now) {
  const std::string obstacle = clients_.obstacle();
  hindrance_ = obstacle.empty() ? "no other broker has room for what could move, within its budgets"
                                : "its clients stay while " + obstacle;
  if (now < complain_at_) return;
  complain_at_ = now + complaint_spacing;
  overlay_.effects().log(overlay::Severity::warning, "the broker is overloaded, and {}",
                         hindrance_);
}

}  // namespace plait::broker::offload
