// The protocol through which a session's client is reached. An edge opens and ends sessions at the
// Switchboard, writes their outboxes, and is told here of what is not in an outbox.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "protocol/ids.hpp"

namespace plait::broker {

struct Session;

/// No call may end a session or a subscription, or publish. The client may be away.
class Edge {
 public:
  Edge() = default;
  Edge(const Edge&) = delete;
  Edge& operator=(const Edge&) = delete;
  virtual ~Edge() = default;

  /// Every reachable broker knows of the subscription.
  virtual void handle_confirmed(Session& session, SubscriptionId id,
                                const std::vector<std::string>& unreachable) = 0;
  /// These batches are on their way. Those of different lanes may overtake each other.
  virtual void handle_acknowledged(Session& session,
                                   std::span<const std::uint64_t> first_sequences) = 0;
  /// The subscription has ended, because its user has lost the right to it.
  virtual void handle_revoked(Session& session, SubscriptionId id, const std::string& reason) = 0;
  /// The outbox of a session that has no connection is gaining an item.
  virtual void handle_unattended(Session& /*session*/) {}
};

}  // namespace plait::broker
