// The origins of a feed that the overlay has given up. Windows no longer wait for them, but they
// may come back with rows, so results are provisional meanwhile.
#pragma once

#include <map>

#include "overlay/link_state_database.hpp"
#include "query_layer/operators/operator.hpp"

namespace plait::query_layer {

class MissingSources {
 public:
  MissingSources(overlay::LinkStateDatabase& link_state, const TimeOptions& time)
      : link_state_(link_state), time_(time) {}

  /// `sources` has when each was last heard, and those that are missing count as heard now. The
  /// feed is `current` if it has read all that it can get. Returns whether some will not be back in
  /// time.
  bool review(std::map<Source, Instant>& sources, bool current, Instant now);
  [[nodiscard]] bool any() const { return !missing_.empty(); }

 private:
  struct Absence {
    Instant since;
    Instant back = never;
  };

  overlay::LinkStateDatabase& link_state_;
  TimeOptions time_;
  std::map<BrokerId, Absence> missing_;
};

}  // namespace plait::query_layer
