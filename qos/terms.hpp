// The conditions under which messages travel to one destination.
#pragma once

#include "protocol/base/time.hpp"

namespace plait::qos {

struct Terms {
  /// How long a timely message is fresh if its topic has no budget.
  static constexpr Duration default_shelf_life = 1s;

  /// The topic's own. Zero for none.
  Duration budget{};
  /// A tighter one that a subscriber at the destination asks for, or zero.
  Duration requested{};
  /// The latency of the fastest path if even that misses the budget, and otherwise zero.
  Duration fastest{};
  bool timely = false;
  /// What the lane drops can be fetched from a log.
  bool durable = false;

  [[nodiscard]] bool slows_publishers() const { return !timely && !durable; }
  /// What routes and queues aim for.
  [[nodiscard]] Duration aim() const { return requested > 0s ? requested : budget; }
  [[nodiscard]] bool budgeted() const { return aim() > 0s; }
  [[nodiscard]] Duration shelf_life() const { return budget > 0s ? budget : default_shelf_life; }
  [[nodiscard]] Instant expiry(Instant born) const { return timely ? born + shelf_life() : never; }
};

}  // namespace plait::qos
