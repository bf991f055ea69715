// What a broker keeps for one client. It outlives the client's connections for a while.
#pragma once

#include <map>

#include "broker/clients/outbox.hpp"
#include "routing/match_index.hpp"

namespace plait::broker {

struct Session {
  PublisherId publisher;
  std::uint64_t secret;
  /// For logs; printable.
  std::string name;
  Outbox outbox;

  /// None while the client is away.
  ConnectionId connection{};
  Instant left_at = never;
  /// The connection's count of bytes sent, when it was last checked for a heartbeat.
  std::uint64_t bytes_checked = 0;

  std::map<SubscriptionId, routing::MatchIndex::Id> subscriptions;
  /// Its share of the batch that is being handed out.
  std::vector<wire::Target> draft;
};

}  // namespace plait::broker
