// Passes on what an edge's backed-up clients ask of their publishers, to the origins that feed the
// edge. A hold counts only under patterns that the edge may read, and one that grants nothing
// lapses after twice `stuck_after`, whatever the edge makes of its client.
#pragma once

#include "broker/core/deliver/holds.hpp"
#include "broker/edge/hub/downstream.hpp"
#include "broker/edge/hub/interests.hpp"

namespace plait::broker::edge {

class HoldProxy {
 public:
  HoldProxy(EdgeLink& link, const Session& session, const Downstream& downstream,
            Interests& interests, BrokerId hub, Holds& holds, qos::RemoteHolds& own_origin,
            Duration stuck_after)
      : link_(link),
        session_(session),
        downstream_(downstream),
        interests_(interests),
        hub_(hub),
        holds_(holds),
        own_origin_(own_origin),
        stuck_after_(stuck_after) {}

  /// Throws WireError.
  void handle(const wire::HoldsT& note, Instant now);

 private:
  EdgeLink& link_;
  const Session& session_;
  const Downstream& downstream_;
  Interests& interests_;
  BrokerId hub_;
  Holds& holds_;
  qos::RemoteHolds& own_origin_;
  Duration stuck_after_;
  /// When a note last granted anything, or held nothing.
  Instant progressed_at_ = never;
};

}  // namespace plait::broker::edge
