// How much of a turn was the thread's own work, and not a wait for a processor. Reading the
// thread's clock is a system call, so short turns share one reading.
#pragma once

#include <algorithm>
#include <ctime>
#include <utility>

#include "protocol/base/time.hpp"

namespace plait::broker::server {

class TurnClock {
 public:
  /// For the turn that has just ended. It errs upwards, by less than `resolution`.
  Duration work_in(Duration turn, Instant now) {
    if (now < read_at_ + resolution) return turn;
    read_at_ = now;
    const Duration before = std::exchange(used_, thread_time());
    return std::min(turn, used_ - before);
  }

 private:
  static constexpr Duration resolution = 500us;

  static Duration thread_time() {
    timespec time{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
  }

  Instant read_at_;
  Duration used_ = thread_time();
};

}  // namespace plait::broker::server
