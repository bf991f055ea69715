// The subscriptions of this broker's clients: indexed for exact matching, counted into the broker's
// summary, and confirmed once every reachable broker holds a summary that covers them.
#pragma once

#include <deque>

#include "broker/clients/budget_news.hpp"
#include "broker/clients/session.hpp"
#include "routing/confirmations.hpp"

namespace plait::broker {

struct Subscription {
  /// Null in a free slot.
  Session* session = nullptr;
  SubscriptionId id{};
  routing::Interest interest;
  std::optional<Duration> budget;

  /// It has been confirmed or been sent a message, so it is owed word of any loss.
  bool started = false;
  /// Where its delivery promise starts.
  Instant confirmed_at = never;
  BudgetNews budget_news;
  /// Names its place in the queue for confirmation, or is 0.
  std::uint64_t ticket = 0;
  /// Where in its session's draft it last got a target.
  std::size_t last_target = 0;
};

class Subscriptions {
 public:
  Subscriptions(std::size_t limit, routing::OwnSummary& summary,
                routing::Confirmations& confirmations, overlay::Connections& connections)
      : limit_(limit),
        summary_(summary),
        confirmations_(confirmations),
        connections_(connections) {}

  /// Answers at once if it refuses, and otherwise in confirm().
  void subscribe(Session& session, wire::SubscribeT request);
  void unsubscribe(Session& session, SubscriptionId id);
  void unsubscribe_all(Session& session);

  /// Call in every turn once the broker is ready, after the summary's changes are announced.
  void confirm(Instant now);

  routing::MatchIndex& index() { return index_; }
  Subscription& operator[](routing::MatchIndex::Id id) { return slots_[id]; }
  /// Free slots included.
  std::vector<Subscription>& slots() { return slots_; }
  [[nodiscard]] std::size_t size() const { return index_.size(); }

 private:
  struct Unconfirmed {
    routing::MatchIndex::Id slot;
    std::uint64_t ticket;
    /// The first summary that covers it.
    std::uint64_t version;
  };

  /// Throws InputError.
  routing::MatchIndex::Id add(Session& session, wire::SubscribeT request);
  void remove(routing::MatchIndex::Id slot);
  [[nodiscard]] bool obsolete(const Unconfirmed& entry) const;

  std::size_t limit_;
  routing::OwnSummary& summary_;
  routing::Confirmations& confirmations_;
  overlay::Connections& connections_;

  routing::MatchIndex index_;
  std::vector<Subscription> slots_;
  std::deque<Unconfirmed> unconfirmed_;
  std::uint64_t tickets_ = 0;
  /// Tickets after this one have no version yet.
  std::uint64_t versioned_ = 0;
};

}  // namespace plait::broker
