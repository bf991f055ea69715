#include "broker/offload/shedder.hpp"

#include "protocol/base/text.hpp"

namespace plait::broker::offload {
namespace {

constexpr double tightening = 0.7;
/// Of the broker's capacity, so that no lane stands still.
constexpr double least_share = 0.02;
constexpr Duration unneeded_after = 2s;

}  // namespace

void Shedder::tighten(const std::map<qos::LaneKey, std::size_t>& late, Instant now) {
  const qos::FlowMeter& meter = load_.meter;
  const std::vector<const qos::FlowCache::Flow*> flows = meter.cache().ranked();
  std::map<qos::LaneKey, double> costs;
  for (const auto* flow : flows)
    costs[flow->lane] +=
        flow->weight * (1 - flow->share(qos::Use::relay) - flow->share(qos::Use::query));
  if (costs.empty()) return;
  const auto [lane, cost] =
      *std::ranges::max_element(costs, {}, [](const auto& each) { return each.second; });
  if (late.size() <= late.count(lane) || cost < meter.cache().total() / 10) return;

  if (!active()) load_.unshed = load_.gauge.demand();
  const double rate = cost / meter.cache().total() * load_.gauge.capacity() * 1e9;
  const auto [at, fresh] =
      throttle_.buckets().try_emplace(lane, qos::Throttle::Bucket{rate, 0, now});
  at->second.rate =
      std::max(at->second.rate * tightening, least_share * load_.gauge.capacity() * 1e9);
  if (!fresh) return;
  const auto* hottest = *std::ranges::find(flows, lane, &qos::FlowCache::Flow::lane);
  overlay_.effects().log(
      overlay::Severity::warning,
      "limiting the lane of {} from {}: timely messages are shed, and other publishers are slowed",
      protocol::quote(hottest->topic()), overlay_.link_state().name_of(hottest->origin));
}

void Shedder::loosen(Duration elapsed, Instant now) {
  const double spare = 1 - load_.gauge.utilisation();
  for (auto& [lane, bucket] : throttle_.buckets())
    bucket.rate *= 1 + (spare * protocol::to_seconds(elapsed));
  if (!active() || ran_dry_since(now - unneeded_after)) return;
  overlay_.effects().log(overlay::Severity::info, "no lane is limited any more");
  throttle_.buckets().clear();
  load_.unshed = 0;
}

bool Shedder::ran_dry_since(Instant time) const {
  return std::ranges::any_of(throttle_.buckets(),
                             [&](const auto& entry) { return entry.second.ran_dry > time; });
}

}  // namespace plait::broker::offload
