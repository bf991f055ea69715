#include "routing/summary_entries.hpp"

namespace plait::routing {

wire::InterestT to_wire(const Share& share, bool standby) {
  return {.pattern = share.interest.pattern,
          .filter = share.interest.filter,
          .group = share.group,
          .standby = standby};
}

wire::InterestT to_wire(const Interest& interest) {
  return {.pattern = interest.pattern, .filter = interest.filter};
}

wire::InterestT to_wire(const Wish& wish) {
  return {.pattern = wish.pattern, .budget_us = protocol::to_micros(wish.budget)};
}

wire::InterestT to_wire(const Watch& watch) {
  return {.pattern = watch.pattern, .clock = watch.clock};
}

}  // namespace plait::routing
