// Delivers what a lane brings: it drops repeats, gives shared groups their messages, and turns
// losses into gaps. The ordinary subscriptions of a durable topic are left to DurableDelivery.
#pragma once

#include "broker/core/deliver/durable_delivery.hpp"
#include "broker/core/deliver/groups.hpp"
#include "broker/core/deliver/holds.hpp"
#include "broker/core/deliver/screening.hpp"
#include "broker/core/fields/field_surveys.hpp"
#include "qos/lanes/retry_filter.hpp"
#include "qos/lanes/save_points.hpp"

namespace plait::broker {

class LiveDelivery final : public qos::Subscribers {
 public:
  using Hits = std::span<const routing::Hit>;

  /// `publisher_memory` is how long the overlay keeps messages for a broker that is out of reach.
  LiveDelivery(Subscriptions& subscriptions, Groups& groups, FanOut& fan_out, Holds& holds,
               Screening& screening, durable::DurableDelivery& durable, retained::Store& retained,
               FieldSurveys& surveys, qos::FlowMeter& meter, qos::SavePoints& saves,
               qos::Counters& counters, Duration publisher_memory)
      : subscriptions_(subscriptions),
        groups_(groups),
        fan_out_(fan_out),
        holds_(holds),
        screening_(screening),
        durable_(durable),
        retained_(retained),
        surveys_(surveys),
        meter_(meter),
        saves_(saves),
        counters_(counters),
        retries_(publisher_memory) {}

  protocol::Selection deliver(qos::LaneKey lane, const qos::Arrival& arrival, qos::Slice& slice,
                              Instant now) override;
  /// The same for a batch that was published here, and has been matched.
  void hand_out(qos::LaneKey lane, const qos::Arrival& arrival, const Matched& matched,
                Instant now);
  /// Gives a gap to the subscriptions that those messages were for, and to one member of a group.
  void report_overflow(const qos::Arrival& arrival, const Matched& matched, Instant now);
  /// The work of handing out, since the last call.
  qos::Work take_work() { return fan_out_.take_work(); }
  /// Messages that were handed out before, here or at another broker, for the ordinary
  /// subscriptions that `wants`. They pass what an outbox withholds.
  void replay(qos::LaneKey lane, const qos::Arrival& arrival,
              const std::function<bool(const Subscription&)>& wants, Instant now);
  /// Messages that were claimed for groups whose members here have left.
  std::vector<qos::Arrival> take_unclaimed() { return std::exchange(unclaimed_, {}); }

  void report(const qos::Loss& loss, Instant now) override;
  /// Reports the loss only to the subscriptions that `concerns` accepts.
  void report(const qos::Loss& loss, const std::function<bool(const Subscription&)>& concerns,
              Instant now);
  /// Adds the gap to each of the session's subscriptions.
  void report(Session& session, wire::GapT gap, Instant now);

  /// The retry filter's state for the publishers that have fed stored sessions since the last call.
  std::vector<qos::RetryFilter::Memory> take_unsaved();
  void restore(const qos::RetryFilter::Memory& memory) { retries_.restore(memory); }

  [[nodiscard]] bool hold(qos::LaneKey lane) const override {
    return holds_.has(lane) || meter_.throttle().holds(lane);
  }

 private:
  /// Which messages of an arrival are new here.
  struct Sorted : qos::RetryFilter::Result {
    /// The messages that are new to each group that has claimed any.
    std::map<GroupId, protocol::Selection> claimed;
  };

  Sorted sort(qos::LaneKey lane, const qos::Arrival& arrival, Instant now);
  /// Puts the hits into their sessions' drafts, and has `take` empty each: first for ordinary
  /// subscriptions, then for each claim.
  template <class Take>
  void distribute(const qos::Arrival& arrival, const Matched& matched, const Sorted& sorted,
                  Take take);
  void draft_ordinary(const qos::Arrival& arrival, Hits hits, const protocol::Selection& messages,
                      bool maybe_seen);
  void draft_claim(const qos::Arrival& arrival, Hits members, GroupId group,
                   const protocol::Selection& messages, bool maybe_seen);
  void offer(Subscription& subscription, const qos::Arrival& arrival, wire::Run run,
             bool maybe_seen);
  void give_up(const qos::Arrival& arrival, const Matched& matched,
               const protocol::Selection& messages, wire::GapCause cause, Instant now);
  void add_gap(const Subscription& subscription, const qos::Loss& loss, Instant now);
  void note_unsaved(qos::LaneKey lane, const qos::Arrival& arrival);
  void warn_of_move(qos::RetryFilter::Warned& warned, const qos::Arrival& arrival,
                    const Matched& matched, Instant now);
  void tell_of_budget(qos::LaneKey lane, const qos::Arrival& arrival, Hits hits, Instant now);

  Subscriptions& subscriptions_;
  Groups& groups_;
  FanOut& fan_out_;
  Holds& holds_;
  Screening& screening_;
  durable::DurableDelivery& durable_;
  retained::Store& retained_;
  FieldSurveys& surveys_;
  qos::FlowMeter& meter_;
  qos::SavePoints& saves_;
  qos::Counters& counters_;
  qos::RetryFilter retries_;
  std::map<protocol::StreamMarks::Stream, qos::RetryFilter::Memory> unsaved_;
  std::vector<qos::Arrival> unclaimed_;
};

}  // namespace plait::broker
