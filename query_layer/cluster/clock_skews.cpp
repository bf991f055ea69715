#include "query_layer/cluster/clock_skews.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration skew_lifetime = 1s;
constexpr Duration least_change = 20ms;

}  // namespace

Duration ClockSkews::for_batch(const protocol::Batch& batch) {
  const BrokerId broker = batch.provenance().origin();
  Origin& origin = origins_[broker];
  if (measured && now_.steady >= origin.review_at) {
    origin.review_at = now_.steady + skew_lifetime;
    const Duration skew = measured(broker).value_or(origin.skew);
    if (std::chrono::abs(skew - origin.skew) > least_change) origin.skew = skew;
  }
  // Nothing has been published in the future.
  const Duration ahead = batch.taken() - now_.wall;
  return ahead - origin.skew > least_change ? ahead : origin.skew;
}

Duration ClockSkews::of(BrokerId origin) const {
  const auto found = origins_.find(origin);
  return found == origins_.end() ? 0s : found->second.skew;
}

}  // namespace plait::query_layer
