#include "qos/plan.hpp"

namespace plait::qos {

Plan make_plan(routing::Router& router, const Policy& policy, BrokerId destination) {
  Plan plan;
  if (policy.routing == RoutingMode::direct) {
    plan.path = router.fewest_hops(destination);
    plan.reason = "It has the fewest hops; direct routing ignores latency.";
  } else {
    plan.path = router.best(destination);
    plan.reason = "No other path is faster by enough to be worth a switch.";
  }
  if (plan.path.empty()) plan.reason = "No path leads there now; its messages are kept for it.";
  plan.latency = router.measure(plan.path).latency;
  return plan;
}

}  // namespace plait::qos
