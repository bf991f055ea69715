// Failover: decides when a broker that does not own a key should claim its assignment.
//
// A broker that has the owner's state claims it as soon as the owner is lost, or has been
// overtaken. If there is none to do so, the resource has to start again without that state. That is
// the last resort, so brokers wait for the two to come back unless both are known to have ended,
// and then take turns: first the owner's broker, which may have a checkpoint in its store.
#pragma once

#include "qos/control/ownership.hpp"
#include "routing/interest/readiness.hpp"

namespace plait::qos {

class Succession {
 public:
  /// What this broker could offer as the key's next owner.
  struct Standing {
    /// The term whose state it has.
    std::optional<std::uint64_t> inherits{};
    /// It runs that faster than the owner does.
    bool faster = false;
    bool closing = false;
    /// Whether it could run the resource without the state.
    std::function<bool()> may_adopt;
  };

  /// `down_after` is how long a link may be silent.
  Succession(const Membership& membership, Ownership& ownership,
             const routing::Readiness& readiness, Duration down_after)
      : membership_(membership),
        ownership_(ownership),
        readiness_(readiness),
        down_after_(down_after) {}

  /// Proposes an assignment, or withdraws that. The caller keeps `orphaned_since` for the key:
  /// since when it has had no owner or backup, while enough voters could be reached. Returns when
  /// to call again, if neither the assignment nor the brokers change.
  Instant advance(const Assignment& assignment, const Standing& standing, Instant& orphaned_since,
                  Instant now);
  [[nodiscard]] bool ready() const { return readiness_.ready(); }

 private:
  [[nodiscard]] Duration timeout_of(const Assignment& assignment) const;

  const Membership& membership_;
  Ownership& ownership_;
  const routing::Readiness& readiness_;
  Duration down_after_;
};

}  // namespace plait::qos
