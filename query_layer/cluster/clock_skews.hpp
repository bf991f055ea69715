// How far each origin's clock is from this broker's. A message tells when it was published on both:
// by its time, and by its age. A delay that its age does not count only makes the origin seem
// slower, so the greatest recent difference is the best.
#pragma once

#include <map>

#include "query_layer/operators/chunk.hpp"

namespace plait::query_layer {

class ClockSkews {
 public:
  void set_clock(Now now) { now_ = now; }

  /// The skew for those messages. Those that are `live` add to what is known.
  Duration measure(const Messages& messages, bool live);
  /// Positive if the origin is ahead.
  [[nodiscard]] Duration of(BrokerId origin) const;

 private:
  struct Origin {
    /// The greatest difference in this period and in the one before it.
    Duration current = Duration::min();
    Duration previous = Duration::min();
    Instant period_ends;
    Duration skew{};
  };

  Now now_{};
  std::map<BrokerId, Origin> origins_;
};

}  // namespace plait::query_layer
