// Tells a neighbour this broker's wall clock, and keeps the difference between the two. The clock
// is told when it steps, and each minute to follow its drift.
#pragma once

#include "overlay/transport/packet.hpp"

namespace plait::overlay {

class WallExchange {
 public:
  /// Until this has been called, nothing is told and skew() is unknown.
  void set_clocks(Now now) { lead_ = now.wall.time_since_epoch() - now.steady.time_since_epoch(); }
  /// How far the neighbour's wall clock is ahead of this broker's.
  [[nodiscard]] std::optional<Duration> skew() const {
    return lead_ && peer_lead_ ? std::optional(*peer_lead_ - *lead_) : std::nullopt;
  }

  void handle_reading(const WallReading& reading, const PeerClock& clock, Instant now) {
    const Duration sent = clock.to_local(reading.stamp, now).time_since_epoch();
    if (reading.wall_ns > 0) peer_lead_ = Duration(reading.wall_ns) - std::max(0ns, sent);
  }

  [[nodiscard]] Instant due() const {
    if (!lead_) return never;
    return told_lead_ && std::chrono::abs(*lead_ - *told_lead_) <= 10ms ? told_at_ + 1min
                                                                        : Instant{};
  }
  /// Only when one is due.
  WallReading take_reading(Instant epoch, Instant now) {
    told_lead_ = lead_;
    told_at_ = now;
    return {std::chrono::floor<Stamp>(now - epoch),
            (now.time_since_epoch() + lead_.value_or(0s)).count()};
  }

 private:
  /// The offset from this broker's steady clock to its wall clock, and to the neighbour's.
  std::optional<Duration> lead_;
  std::optional<Duration> peer_lead_;
  std::optional<Duration> told_lead_;
  Instant told_at_;
};

}  // namespace plait::overlay
