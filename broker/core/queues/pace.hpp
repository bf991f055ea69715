// How many jobs to keep out with a member: twice what it settles in a round trip, as BBR sizes a
// congestion window. A quick member never waits for its next job, and a slow one hoards none.
#pragma once

#include "protocol/base/time.hpp"

namespace plait::broker::queues {

/// The most jobs that a member has out.
inline constexpr std::size_t max_out = 4096;

class Pace {
 public:
  [[nodiscard]] std::size_t window() const { return window_; }

  /// The member had nothing to do until now.
  void handle_resumed(Instant now) {
    settled_ = 0;
    since_ = now;
  }
  /// `took` is the time since the jobs were given, and `detour` the round trip to their owner.
  void handle_settled(std::size_t jobs, Duration took, Duration detour, Instant now) {
    settled_ += jobs;
    quickest_ = std::min(quickest_, took);
    const Duration round_trip = quickest_ + detour + slack;
    const Duration elapsed = std::max<Duration>(now - since_, 1us);
    if (elapsed < round_trip && settled_ < window_) return;
    const auto wanted = static_cast<std::size_t>(2 * round_trip * settled_ / elapsed);
    window_ = std::clamp<std::size_t>(wanted, 1, std::min(max_out, growth * settled_));
    handle_resumed(now);
  }

 private:
  /// For the scheduling of both ends.
  static constexpr Duration slack = 20ms;
  static constexpr std::size_t growth = 4;

  std::size_t window_ = 1;
  /// A settlement that takes longer shows a slow job, and not a distant client.
  Duration quickest_ = 400ms;
  std::size_t settled_ = 0;
  Instant since_;
};

}  // namespace plait::broker::queues
