// Gives retained messages to the subscriptions that start with them.
#pragma once

#include "broker/core/retained/store.hpp"
#include "broker/core/sessions/subscriptions.hpp"
#include "qos/counters.hpp"

namespace plait::broker::retained {

class Delivery {
 public:
  Delivery(const Store& retained, Subscriptions& subscriptions, overlay::Connections& connections,
           qos::Counters& counters)
      : retained_(retained),
        subscriptions_(subscriptions),
        connections_(connections),
        counters_(counters) {}

  /// Gives a new subscription those that it wants. Returns how many it looked at.
  std::size_t deliver_retained(Subscription& subscription, Instant now);
  /// The same for one that was `recalling`, without those that it has been given live meanwhile.
  void finish_recall(Subscription& subscription, Instant now);
  /// At an edge: called with each new subscription. Returns whether it has to be `recalling` first.
  std::function<bool(const Subscription&)> recall;
  /// Delivers a flooded message that its origin sent in no lane, not yet knowing the subscriptions.
  void deliver_missed(const Entry& entry, bool replaces, Instant now);

 private:
  std::size_t deliver_held(Subscription& subscription, Instant now);
  void enqueue_retained(Subscription& subscription, const Entry& entry, Instant now);

  const Store& retained_;
  Subscriptions& subscriptions_;
  overlay::Connections& connections_;
  qos::Counters& counters_;
  protocol::FieldReader fields_;
};

}  // namespace plait::broker::retained
