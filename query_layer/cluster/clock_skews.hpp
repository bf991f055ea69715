// Puts the times of messages on this broker's clock, so that those of several origins can be
// ordered. It follows the skews that the overlay measures, but only in steps, because a skew that
// wavered would upset the order of one origin's messages.
#pragma once

#include <functional>
#include <map>

#include "protocol/batch.hpp"

namespace plait::query_layer {

class ClockSkews {
 public:
  /// How far that broker's wall clock is ahead, if the overlay knows.
  std::function<std::optional<Duration>(BrokerId)> measured;

  void set_clock(Now now) { now_ = now; }

  /// What to take from the batch's time.
  Duration for_batch(const protocol::Batch& batch);
  /// As it was when a batch of that origin last came.
  [[nodiscard]] Duration of(BrokerId origin) const;

 private:
  struct Origin {
    Duration skew{};
    Instant review_at;
  };

  Now now_{};
  std::map<BrokerId, Origin> origins_;
};

}  // namespace plait::query_layer
