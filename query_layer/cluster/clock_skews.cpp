#include "query_layer/cluster/clock_skews.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration period = 5s;
/// Ages are no more exact. Following less would upset the order of one origin's messages.
constexpr Duration least_change = 20ms;

}  // namespace

Duration ClockSkews::measure(const Messages& messages, bool live) {
  const BrokerId broker = messages.batch->provenance().origin();
  const Duration ahead = messages.batch->taken() - now_.wall;
  if (live && !messages.retained && messages.born != never) {
    Origin& origin = origins_[broker];
    if (now_.steady >= origin.period_ends) {
      origin.previous =
          now_.steady < origin.period_ends + period ? origin.current : Duration::min();
      origin.current = Duration::min();
      origin.period_ends = now_.steady + period;
    }
    origin.current = std::max(origin.current, ahead + (now_.steady - messages.born));
    const Duration best = std::max(origin.current, origin.previous);
    if (std::chrono::abs(best - origin.skew) > least_change)
      origin.skew = std::chrono::abs(best) > least_change ? best : 0s;
  }
  // Nothing has been published in the future.
  return ahead - of(broker) > least_change ? ahead : of(broker);
}

Duration ClockSkews::of(BrokerId origin) const {
  const auto found = origins_.find(origin);
  return found == origins_.end() ? 0s : found->second.skew;
}

}  // namespace plait::query_layer
