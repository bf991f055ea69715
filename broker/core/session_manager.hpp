// What a gateway does with a session besides publishing, whatever its protocol.
#pragma once

#include "broker/core/absent_members.hpp"
#include "broker/core/queues/members.hpp"
#include "broker/core/retained/delivery.hpp"

namespace plait::broker {

class SessionManager {
 public:
  SessionManager(Subscriptions& subscriptions, retained::Delivery& retained,
                 const durable::DurableDelivery& durable, Spill& spill, Screening& screening,
                 Intake& intake, queues::Members& members, AbsentMembers& absent_members,
                 std::function<Outbox()> make_outbox)
      : subscriptions_(subscriptions),
        retained_(retained),
        durable_(durable),
        spill_(spill),
        screening_(screening),
        intake_(intake),
        members_(members),
        absent_members_(absent_members),
        make_outbox_(std::move(make_outbox)) {}

  DeferredFree& deferred_free() { return subscriptions_.deferred_free(); }
  /// For what clients say about their jobs.
  queues::Members& members() { return members_; }
  /// For a new session.
  [[nodiscard]] Outbox make_outbox() const { return make_outbox_(); }

  /// The session's listener hears when it is confirmed. An id in use is only confirmed again.
  /// Throws InputError, which may be a Refusal.
  void subscribe(Session& session, SubscriptionId id, Wanted wanted, Instant now);
  /// Gives the subscription the retained messages once more.
  void repeat_retained(Subscription& subscription, Instant now) {
    retained_.deliver_retained(subscription, now);
  }
  /// The same, but a subscription with that id gives way to it, unless it is refused. No message is
  /// missed that both want.
  const Subscription& replace(Session& session, SubscriptionId id, Wanted wanted, Instant now);
  /// Its messages stay in the outbox, for the gateway to skip or to write.
  void unsubscribe(Session& session, SubscriptionId id, Untaken untaken);

  /// Null if the session does not hold it.
  Subscription* find(const Session& session, SubscriptionId id) {
    return subscriptions_.find(session, id);
  }
  /// Where a confirmed subscription began in the durable topics.
  [[nodiscard]] protocol::Position start_of(const Subscription& subscription) const {
    return durable_.start_of(subscription);
  }
  [[nodiscard]] wire::FieldNoticeT field_notice(const Subscription& subscription,
                                                Instant now) const {
    return subscriptions_.field_checks().notice(subscription.ledger, now);
  }
  void set_presence(Session& session, Presence presence) {
    subscriptions_.set_presence(session, presence);
    spill_.watch(session);
    members_.handle_presence(session);
    absent_members_.handle_presence(session);
    // It may have been restored with unmatched messages.
    if (session.stored && session.outbox.has_unwritten()) screening_.watch(session);
  }
  /// Ends the subscriptions that `rights` forbid, and withdraws unwritten messages that they do.
  void set_rights(Session& session, RightsPtr rights, Instant now);

  /// Call before a session is destroyed. If its client `may_return`, that will repeat the batches
  /// which were not acknowledged.
  void end(Session& session, Untaken untaken, bool may_return);

 private:
  Subscriptions& subscriptions_;
  retained::Delivery& retained_;
  const durable::DurableDelivery& durable_;
  Spill& spill_;
  Screening& screening_;
  Intake& intake_;
  queues::Members& members_;
  AbsentMembers& absent_members_;
  std::function<Outbox()> make_outbox_;
};

}  // namespace plait::broker
