// Hands messages and gaps to the outboxes of the subscriptions that they concern, and holds a lane
// back while a client that it feeds has a full window and keeps pace.
#pragma once

#include <set>

#include "broker/clients/subscriptions.hpp"
#include "qos/counters.hpp"
#include "qos/retry_filter.hpp"
#include "routing/batch_matcher.hpp"

namespace plait::broker {

class Dispatcher final : public qos::Subscribers {
 public:
  Dispatcher(Subscriptions& subscriptions, overlay::Connections& connections,
             qos::Counters& counters, Duration publisher_memory)
      : subscriptions_(subscriptions),
        connections_(connections),
        counters_(counters),
        matches_(subscriptions.index()),
        retries_(publisher_memory) {}

  void deliver(qos::LaneKey lane, const qos::Arrival& arrival, Instant now) override;
  /// The same for a batch published here, which is matched against `remote` in the same pass.
  /// Returns whether a subscriber here wanted any of it.
  bool deliver(qos::LaneKey lane, const qos::Arrival& arrival, routing::Matches& remote,
               Instant now);
  void report(const qos::Loss& loss, Instant now) override;
  [[nodiscard]] bool hold(qos::LaneKey lane) const override { return holders_.contains(lane); }

  /// Call before a session is destroyed.
  void forget(const Session& session);
  /// Lets go of the lanes whose clients have made room or run out of patience.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Hold {
    Session* session;
    std::set<qos::LaneKey> lanes;
  };

  void hand_out(qos::LaneKey lane, const qos::Arrival& arrival, Instant now);
  /// Puts the hits among `messages` into their sessions' drafts, which the caller has to empty.
  std::span<Session* const> draft_targets(const qos::Arrival& arrival,
                                          const protocol::Selection& messages);
  void draft(Subscription& subscription, wire::Run run);
  void give_up(const qos::Arrival& arrival, const protocol::Selection& messages,
               wire::GapCause cause, Instant now);
  void warn_of_move(qos::RetryFilter::Warned& warned, const qos::Arrival& arrival, Instant now);
  void consign(Session& session, const qos::Arrival& arrival, Instant now);
  void tell_of_budget(qos::LaneKey lane, const qos::Arrival& arrival, Instant now);
  void release(const Hold& hold);

  Subscriptions& subscriptions_;
  overlay::Connections& connections_;
  qos::Counters& counters_;
  routing::BatchMatcher matcher_;
  routing::Matches matches_;
  qos::RetryFilter retries_;
  std::vector<Session*> drafted_;

  std::map<PublisherId, Hold> holds_;
  std::map<qos::LaneKey, std::size_t> holders_;
};

}  // namespace plait::broker
