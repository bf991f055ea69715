// The incarnations that were out of reach, and had never published, when clients moved here. Until
// one has this broker's summary, it sends those clients' messages to their last broker.
#pragma once

#include "broker/gateways/native/sessions.hpp"
#include "broker/offload/load.hpp"
#include "qos/control/barriers.hpp"

namespace plait::broker::offload {

class UnconfirmedOrigins {
 public:
  UnconfirmedOrigins(overlay::Overlay& overlay, native::Sessions& sessions, LiveDelivery& live,
                     qos::Barriers& barriers)
      : overlay_(overlay), sessions_(sessions), live_(live), barriers_(barriers) {}

  void add(const Instance& instance, Session& session, Instant now);
  /// Reports a gap for each origin that proves to have published. It also follows each link-state
  /// record, so that the gap comes before that origin's messages.
  void review(Instant now);
  /// The same for an origin whose messages have overtaken its record, as datagrams may.
  void handle_messages(const Instance& instance, Instant now);
  /// Forgets the clients that have gone, and the origins that then concern nobody.
  void sweep();

 private:
  struct Origin {
    std::set<PublisherId> clients;
    /// The barrier that asks whether the origin has the summary. 0 while it is out of reach.
    std::uint64_t barrier = 0;
  };

  /// Returns whether the origin is done with: confirmed, reported or gone.
  bool resolve(const Instance& instance, Origin& origin, Instant now);
  void report(const Origin& origin, const wire::LinkStateT* record, Instant now);
  void report(Session& session, const wire::LinkStateT* origin, Instant now);

  overlay::Overlay& overlay_;
  native::Sessions& sessions_;
  LiveDelivery& live_;
  qos::Barriers& barriers_;
  std::map<Instance, Origin> unconfirmed_;
};

}  // namespace plait::broker::offload
