// Moves the backlogs of clients to the store and back, a page at a time.
#pragma once

#include <stored_sessions_generated.h>

#include "broker/core/sessions/subscriptions.hpp"
#include "broker/store/page_store.hpp"

namespace plait::broker {

class Spill {
 public:
  Spill(Subscriptions& subscriptions, overlay::Connections& connections, store::PageStore& pages,
        qos::Counters& counters)
      : subscriptions_(subscriptions),
        connections_(connections),
        pages_(pages),
        counters_(counters) {}

  /// The session's backlog has grown, or its client is back.
  void watch(Session& session);
  [[nodiscard]] bool can_write() const { return pages_.has_room() && !pages_.busy(); }
  [[nodiscard]] bool has_room() const { return pages_.has_room(); }
  /// The store has room, and is making some in memory.
  [[nodiscard]] bool at_work() const { return pages_.has_room() && pages_.busy(); }
  /// Spills one page of it. Returns false if it cannot.
  bool page_out(Session& session);

  /// For the rows of stored sessions. adopt() throws WireError.
  static std::unique_ptr<stored::SpilledT> to_record(const Spilled& spilled);
  Spilled adopt(const stored::SpilledT& record);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  Spilled write(const std::vector<Outbox::Slot>& slots);
  /// Empty if the content is missing or malformed.
  [[nodiscard]] std::vector<Outbox::Slot> decode(const Bytes& content) const;
  void give_back(PublisherId owner, const qos::Page& page, const Bytes& content, Instant now);

  Subscriptions& subscriptions_;
  overlay::Connections& connections_;
  store::PageStore& pages_;
  qos::Counters& counters_;
  std::set<PublisherId> watched_;
};

}  // namespace plait::broker
