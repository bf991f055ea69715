// A budget holds from publisher to subscriber, but a lane ends at the hub. So the lane on the near
// side is asked to keep a budget that is shorter by the way on the far side.
#pragma once

#include "protocol/base/time.hpp"

namespace plait::broker::edge {

/// Latencies count in such steps, so that thousands of edges make few different budgets.
inline constexpr Duration budget_step = 10ms;

inline Duration in_budget_steps(Duration latency) {
  return (latency + (budget_step / 2)) / budget_step * budget_step;
}

/// A budget that the far side alone would use up is left as it is.
inline Duration less_onward(Duration budget, Duration onward) {
  return budget > onward + 1ms ? budget - onward : budget;
}

}  // namespace plait::broker::edge
