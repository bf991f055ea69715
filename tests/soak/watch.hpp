// Waiting for the overlay, and for its subscribers, to get over a fault.
#pragma once

#include <functional>
#include <string>

#include <plait/subscription.hpp>

namespace plait::soak {

/// A subscriber that can be waited for.
class Watch {
 public:
  virtual ~Watch() = default;
  /// In words, something awaited that it lacks. Empty if it has caught up.
  [[nodiscard]] virtual std::string lag() const = 0;
};

/// As lab::eventually, for questions that cost the brokers something. It allows for a link that has
/// flapped, which is held down for up to 30 s.
[[nodiscard]] bool in_the_end(const std::function<bool()>& condition);
/// Each throws std::runtime_error if that takes too long.
void await_confirmation(const Subscription& subscription);
void await_caught_up(const Watch& watch);

}  // namespace plait::soak
