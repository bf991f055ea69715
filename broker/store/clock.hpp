// The clock by which stored things age. A wall clock may be wrong or step, so this one counts only
// time that has provably passed: that of the steady clock, while the broker runs and between two of
// its incarnations in one boot of the machine. It is never fast, so nothing expires early by it.
#pragma once

#include "broker/store/message_clock.hpp"
#include "protocol/base/bytes.hpp"
#include "protocol/base/time.hpp"

namespace plait::broker::store {

class Clock;
/// Since the store was made.
using StoreTime = std::chrono::time_point<Clock, Duration>;

class Clock {
 public:
  /// `saved` is empty for a new store. A `boot` of 0 is unknown. Throws WireError.
  Clock(const Bytes& saved, std::uint64_t boot, Now now);
  [[nodiscard]] Bytes save(Now now, MessageClock::Saved messages) const;
  /// No message of an earlier incarnation has a later time. It is zero if none is known.
  [[nodiscard]] WallTime message_floor() const { return message_floor_; }

  [[nodiscard]] StoreTime at(Instant instant) const { return start_ + (instant - started_); }
  [[nodiscard]] Instant when(StoreTime time) const { return started_ + (time - start_); }
  /// The reading that the store held at the start.
  [[nodiscard]] StoreTime loaded() const { return loaded_; }

  /// As at() and when(), but trusting the wall clock for the time that the machine was off. They
  /// are for ages that must not be too low, such as that of a message with an expiry.
  [[nodiscard]] Duration presumed_at(Instant instant) const {
    return at(instant).time_since_epoch() + unproved_;
  }
  [[nodiscard]] Instant presumed_when(Duration time) const {
    return when(StoreTime(time - unproved_));
  }

 private:
  std::uint64_t boot_;
  Instant started_;
  StoreTime loaded_;
  StoreTime start_;
  Duration unproved_{};
  WallTime message_floor_;
};

}  // namespace plait::broker::store
