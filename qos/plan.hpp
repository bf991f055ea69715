// Chooses the paths of one lane to one destination: the routing modes.
#pragma once

#include "qos/policy.hpp"
#include "routing/router.hpp"

namespace plait::qos {

struct Plan {
  /// Empty if the destination is unreachable.
  routing::Path path;
  Duration latency{};
  /// One sentence for `plait route`.
  std::string_view reason;
};

Plan make_plan(routing::Router& router, const Policy& policy, BrokerId destination);

}  // namespace plait::qos
