// How the core reaches the session that a hub keeps for an edge. Such a session stands for many
// clients, so it does not wait in one queue: its messages go on at once, except for the flows that
// are behind, which wait in its outbox. It has no cursors, and takes durable messages as they come.
#pragma once

#include "broker/core/sessions/outbox.hpp"

namespace plait::broker {

class Relay {
 public:
  Relay() = default;
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  virtual ~Relay() = default;

  /// The mark of the batches that the edge has published, and has itself.
  [[nodiscard]] virtual ByteView own_via() const = 0;
  /// In place of Outbox::add().
  virtual bool take(QueuedDelivery queued, Instant now) = 0;
  /// Whether the batch would wait in the outbox, behind earlier ones of its producer in that lane.
  [[nodiscard]] virtual bool is_behind(LaneId lane, const protocol::Batch& batch) const = 0;
  /// Returns false if the outbox needs a gap too.
  virtual bool tell(const qos::Loss& loss, Instant now) = 0;
};

}  // namespace plait::broker
