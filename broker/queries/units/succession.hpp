// When a broker that does not hold a unit's seat should claim it.
//
// The backup claims it as soon as the owner is lost, or has been overtaken. If there is no backup
// to do so, the unit has to start again with a gap. That is the last resort, so brokers wait for
// the two to come back unless both are known to have ended, and then take turns: first the
// owner's broker, which may have a checkpoint in its store.
#pragma once

#include "broker/queries/units/standby.hpp"

namespace plait::broker::queries {

class Succession {
 public:
  /// Proposes a seat, or withdraws that. `standby` may be null. Returns when to call again, if
  /// neither the seat nor the brokers change.
  Instant advance(Context& context, const Definition& definition, const Seat& seat,
                  const Standby* standby, Instant now);

 private:
  /// Since when it has had no owner or backup, while enough voters could be reached.
  Instant orphaned_since_ = never;
};

}  // namespace plait::broker::queries
