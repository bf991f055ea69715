// The last step of live and of durable delivery. Each session's share of one batch is gathered in a
// draft, and then becomes one item of its outbox.
#pragma once

#include "broker/core/deliver/spill.hpp"
#include "broker/core/retained/store.hpp"
#include "broker/core/sessions/subscriptions.hpp"
#include "qos/counters.hpp"

namespace plait::broker {

class FanOut {
 public:
  FanOut(Subscriptions& subscriptions, const retained::Store& retained,
         overlay::Connections& connections, Spill& spill, qos::FlowMeter& meter,
         qos::Counters& counters)
      : subscriptions_(subscriptions),
        retained_(retained),
        connections_(connections),
        spill_(spill),
        meter_(meter),
        counters_(counters) {}

  void draft(Subscription& subscription, wire::Run run);
  /// For messages that have yet to be matched against the session's own filters.
  void draft_unmatched(Session& session, const protocol::Selection& messages);
  /// Drafts those of the run that the subscription's rights and options let it get. With
  /// `maybe_seen`, an earlier incarnation of this broker may have delivered them.
  void sift(Subscription& subscription, const protocol::Batch& batch, wire::Run run,
            bool maybe_seen);
  /// The same for live messages, unless they are from before its time or for others alone.
  void offer(Subscription& subscription, const qos::Arrival& arrival, wire::Run run,
             bool maybe_seen);
  /// The same for durable messages, without the retries that another log has brought.
  void sift_durable(Subscription& subscription, const qos::Arrival& arrival, wire::Run run);

  /// Calls `take` with each session that has a draft, and then empties the drafts.
  template <class Take>
  void flush(Take take) {
    for (Session* session : drafted_) {
      take(*session);
      session->draft.clear();
    }
    work_.steps += drafted_.size() * steps_per_session;
    drafted_.clear();
  }
  /// The work of the flushes since the last call, with that of writing what they have queued.
  qos::Work take_work() { return std::exchange(work_, {}); }
  /// Puts the draft into the outbox. A parked session's goes to its cache, which is returned if it
  /// had wanted nothing of the batch so far.
  RecentMessages* enqueue(Session& session, LaneId lane, const qos::Arrival& arrival, Instant now);
  /// The items that those targets make. Subscriptions that are `latest`, or whose budgets shorten
  /// the life of timely messages, have items of their own.
  std::vector<QueuedDelivery> pack(const Session& session, LaneId lane, const qos::Arrival& arrival,
                                   std::span<const wire::Target> targets);
  void wake(Session& session) { session.wake(connections_); }

 private:
  static constexpr routing::Steps steps_per_session = 5;

  [[nodiscard]] bool was_given(Subscription& subscription, const protocol::Batch& batch,
                               std::size_t index) const;
  QueuedDelivery make_item(const Session& session, LaneId lane, const qos::Arrival& arrival,
                           std::span<const wire::Target> targets);
  void add(Session& session, QueuedDelivery queued, Instant now);
  [[nodiscard]] bool is_fleeting(const Session& session, const QueuedDelivery& queued);
  void charge(Session& session, LaneId lane, const qos::Arrival& arrival,
              const protocol::Selection& messages);

  Subscriptions& subscriptions_;
  const retained::Store& retained_;
  overlay::Connections& connections_;
  Spill& spill_;
  qos::FlowMeter& meter_;
  qos::Counters& counters_;
  std::vector<Session*> drafted_;
  qos::Work work_;
};

}  // namespace plait::broker
