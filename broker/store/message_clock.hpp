// The clock that gives messages their $time. It is a hybrid logical clock (Kulkarni and others,
// 2014): the wall clock, except that it never goes back and gives each message a nanosecond of its
// own. While it is ahead of the wall clock it goes on by the steady clock, a tenth slower, so
// windows of $time still close and the wall clock catches up.
//
// Only a message ties it to a reading of the wall clock. A step that is undone before the next
// message leaves no trace.
#pragma once

#include "protocol/base/time.hpp"

namespace plait::broker::store {

class MessageClock {
 public:
  /// What a later incarnation needs, to start beyond every time that this one has given.
  struct Saved {
    /// No message's time exceeds this by more than the steady time that has passed since.
    WallTime reading;
    /// No message's time exceeds this at all. It is for a start after a reboot.
    WallTime lease;
  };

  /// It gives no time below `floor`, which is zero if nothing is known.
  MessageClock(WallTime floor, Instant now) : next_(floor), taken_at_(now), saved_at_(now) {}

  /// The time that a message would get now. Later ones get less only if the wall clock steps back.
  [[nodiscard]] WallTime read(Now now) const { return std::max(now.wall, paced(now.steady)); }
  /// The time of the first of `count` messages, which is `at_least` that.
  WallTime take(std::size_t count, Now now, WallTime at_least = {});
  /// A time above those of the messages taken before `moment`, which is by the wall clock as it is
  /// set now. That is `moment` itself, unless this clock has since been ahead.
  WallTime bound_for(WallTime moment, Now now);

  /// Whether the times that it gives are about to outrun what was last saved.
  [[nodiscard]] bool needs_saving() const { return needs_saving_; }
  Saved save(Now now);

 private:
  /// The latest spell in which it was ahead of the wall clock, and its last reading in that.
  struct Lead {
    Instant from = never;
    Instant at;
    WallTime time;
    bool over = true;
  };

  [[nodiscard]] WallTime paced(Instant now) const;
  void observe(WallTime reading, Now now);

  /// One past the last message's time, and when that was taken.
  WallTime next_;
  Instant taken_at_;
  Lead lead_;
  Saved saved_;
  Instant saved_at_;
  bool needs_saving_ = false;
};

}  // namespace plait::broker::store
