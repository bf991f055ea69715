// Turns the kernel's receive times for one socket, which are on the wall clock, into the steady
// clock. The two differ by a constant until the wall clock steps, and then it is unknown on which
// side of the step a waiting datagram was stamped. Of the two readings the later that is not in the
// future counts, so a step can hide a wait in the socket, but cannot invent one.
#pragma once

#include "protocol/base/time.hpp"

namespace plait::broker::server {

class ArrivalClock {
 public:
  /// All datagrams that are yet to be read came after `emptied`.
  explicit ArrivalClock(Now emptied) : emptied_(emptied) {}

  /// Never after `now`.
  [[nodiscard]] Instant arrival(WallTime stamp, Now now) const {
    const Instant before_step = emptied_.steady + (stamp - emptied_.wall);
    const Instant after_step = now.steady + (stamp - now.wall);
    const auto [earlier, later] = std::minmax(before_step, after_step);
    return std::clamp(later <= now.steady ? later : earlier, emptied_.steady, now.steady);
  }

 private:
  Now emptied_;
};

}  // namespace plait::broker::server
