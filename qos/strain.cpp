#include "qos/strain.hpp"

#include <algorithm>
#include <utility>

namespace plait::qos {
namespace {

/// One long pause is no lasting overload.
constexpr Duration longest_observation = 150ms;
constexpr Duration shortest_hold = 5s;
constexpr Duration longest_hold = 10min;
constexpr Duration relapse_within = 1min;

}  // namespace

void Strain::observe(bool strained, Duration elapsed, Instant now) {
  const Duration change = strained ? std::min(elapsed, longest_observation) : -elapsed;
  felt_ = std::clamp<Duration>(felt_ + change, 0s, patience_);
  if (urgent() && !std::exchange(overloaded_, true) && now >= calm_at_) {
    hold_ = now < calm_at_ + relapse_within ? std::min(4 * hold_, longest_hold) : shortest_hold;
  }
  if (overloaded_) calm_at_ = now + hold_;
  overloaded_ = overloaded_ && felt();
}

bool Strain::relapsed() const {
  return hold_ > shortest_hold;
}

}  // namespace plait::qos
