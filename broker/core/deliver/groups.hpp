// Gives each live message of a shared group to one member, in two steps. The origin picks a broker:
// the nearest one that is fit to take it, itself first. That broker picks one of its members,
// round-robin. Durable messages reach a group through its work queue.
#pragma once

#include "broker/core/sessions/subscriptions.hpp"
#include "qos/lanes/outbound.hpp"
#include "qos/lanes/remote_holds.hpp"

namespace plait::broker {

class Groups {
 public:
  Groups(BrokerId self, Subscriptions& subscriptions, const routing::RemoteSummaries& summaries,
         routing::Router& router, const qos::Outbound& outbound, const qos::RemoteHolds& holds)
      : self_(self),
        subscriptions_(subscriptions),
        summaries_(summaries),
        router_(router),
        outbound_(outbound),
        holds_(holds) {}

  struct Assigned {
    qos::ClaimsByBroker claims;
    /// The messages for which some group has only members that hold their publishers back.
    protocol::Selection blocked;
  };

  /// For a batch published here, from its matches among subscriptions and summaries. If it comes
  /// with claims that name groups, it is for those alone.
  Assigned assign(LaneId lane, const qos::Arrival& arrival, std::span<const routing::Hit> local,
                  std::span<const routing::Hit> remote);

  /// `members` are one group's hits. Returns one of them for each of `messages` that has any.
  std::vector<routing::Hit> pick(std::span<const routing::Hit> members,
                                 const protocol::Selection& messages);

 private:
  /// Best first. A message for the last four waits, as it would for any subscriber.
  enum class State : std::uint8_t { ready, busy, blocked, away, unreachable };
  /// With how far a busy one is behind.
  using Fitness = std::pair<State, std::size_t>;

  static Fitness fitness_of(const Subscription& member);

  BrokerId self_;
  Subscriptions& subscriptions_;
  const routing::RemoteSummaries& summaries_;
  routing::Router& router_;
  const qos::Outbound& outbound_;
  const qos::RemoteHolds& holds_;
  std::uint64_t turns_ = 0;
};

}  // namespace plait::broker
