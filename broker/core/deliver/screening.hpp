// Runs sessions' own filters (sessions/own_filters.hpp) on the unmatched messages in their
// outboxes. Sessions take turns within one slice, which can end between two filters of one message.
// So costly filters make only their own client fall behind. To a durable cursor, this is a lane
// that runs late.
#pragma once

#include "broker/core/deliver/durable_delivery.hpp"
#include "broker/core/deliver/holds.hpp"

namespace plait::broker {

class Screening {
 public:
  Screening(Subscriptions& subscriptions, FanOut& fan_out, Holds& holds,
            durable::DurableDelivery& durable, qos::Counters& counters)
      : subscriptions_(subscriptions),
        fan_out_(fan_out),
        holds_(holds),
        durable_(durable),
        counters_(counters) {}

  /// The session may have unmatched messages.
  void watch(const Session& session) {
    if (jobs_.try_emplace(session.publisher).second) turns_.push_back(session.publisher);
  }

  /// Whether those messages are to enter its outbox unmatched. Nobody waits with durable ones, so
  /// beyond its buffer they are left to their logs.
  bool takes(Session& session, const qos::Arrival& arrival);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return turns_.empty() ? never : Instant(); }

 private:
  /// How far the work on one item has come.
  struct Job {
    std::uint64_t number = 0;
    /// The item's messages as the work began, and those whose filters have all been run.
    protocol::Selection all;
    protocol::Selection done{};
    /// The subscriptions that have yet to see the next message.
    std::vector<routing::MatchIndex::Id> candidates{};
    bool found = false;
    std::vector<wire::Target> targets{};
    /// After an overrun: the subscriptions that have yet to be sent back to their logs.
    std::vector<routing::MatchIndex::Id> skipped{};
  };

  /// Returns false if the session has nothing unmatched.
  bool work(Session& session, Job& job, qos::Slice& slice, Instant now);
  /// Returns whether it has finished with the item, or with as much as it passes on at a time.
  bool screen_some(Session& session, const qos::Arrival& arrival, Job& job, qos::Slice& slice);
  /// Null unless that slot still has one of the session's own filters.
  Subscription* own_filter(const Session& session, routing::MatchIndex::Id slot);
  void find_candidates(Session& session, std::string_view topic, Job& job, qos::Slice& slice);
  void screen(Subscription& subscription, const qos::Arrival& arrival, std::size_t index);

  Subscriptions& subscriptions_;
  FanOut& fan_out_;
  Holds& holds_;
  durable::DurableDelivery& durable_;
  qos::Counters& counters_;
  std::map<PublisherId, Job> jobs_;
  std::deque<PublisherId> turns_;
  protocol::FieldReader fields_;
};

}  // namespace plait::broker
