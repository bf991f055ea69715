// What one client has yet to consume, in order and numbered by serial. Items stay until the client
// is done with them, so that a new connection can go on from any serial.
//
// A client that keeps pace is bounded by its window, for which publishers wait. One that lags is
// bounded by its buffer, beyond which new messages become counts in gaps. Timely messages make
// nobody wait, so they become gaps at the window already, and also if they expire here.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <tuple>
#include <variant>

#include "config/node_options.hpp"
#include "qos/arrival.hpp"
#include "qos/backlog.hpp"

namespace plait::broker {

/// Messages of one batch for some of a client's subscriptions.
struct Consignment {
  /// `wanted` is everything that a target names.
  qos::Arrival arrival;
  std::vector<wire::Target> targets;
  /// It is from the store of retained messages.
  bool retained = false;
  LaneId lane{};
};

class Outbox {
 public:
  using Item =
      std::variant<Consignment, wire::GapT, wire::BudgetNoticeT, wire::EndedT, wire::TransferT>;

  Outbox(const config::ClientLimits& limits, std::size_t minimum_pace);

  /// Returns false if the buffer is full, and the messages have become gaps. Nobody waits with
  /// retained messages, so they have the buffer and the size of their `store`, and no more.
  bool add(Consignment consignment, Instant now, std::size_t store = 0);
  /// For a caller that has found room already.
  void put(Consignment consignment, Instant now);
  void add(const wire::GapT& gap, Instant now);
  void add_gaps(std::span<const wire::Target> targets, wire::GapCause cause,
                const std::string& origin, Instant now);
  void add(wire::BudgetNoticeT notice, Instant now);
  void add(wire::EndedT ended, Instant now) { push(ended, now); }
  void add(wire::TransferT transfer, Instant now) {
    push_deferred(now);
    push(std::move(transfer), now);
  }
  /// Its serial, or the last that was consumed.
  [[nodiscard]] std::uint64_t last_transfer() const;
  std::vector<wire::GapT> gaps_after(std::uint64_t serial, Instant now);
  /// While it withholds, new items wait aside and get no serials. Returns whether it did.
  bool withhold(bool on);
  /// They follow all that has been added otherwise.
  void release(Instant now);
  /// Into an empty outbox: the items after the serial `consumed`.
  void restore(std::uint64_t consumed, std::uint64_t written, std::vector<Item> items, Instant now);

  /// The next item to write, which has the serial written() from then on; null if there is none.
  const Item* take(Instant now);
  [[nodiscard]] std::uint64_t written() const { return written_; }
  [[nodiscard]] std::uint64_t consumed() const { return consumed_; }
  /// Grows whenever an item changes, or gets another serial.
  [[nodiscard]] std::uint64_t revisions() const { return revisions_; }
  /// The serial of the newest item.
  [[nodiscard]] std::uint64_t added() const { return consumed_ + items_.size(); }
  [[nodiscard]] bool has_unwritten() const { return written_ < added(); }
  /// One that has not been consumed.
  [[nodiscard]] const Item& at(std::uint64_t serial) const {
    return items_[serial - consumed_ - 1];
  }

  /// Throws WireError for a serial that was never written.
  void consume(std::uint64_t serial, Instant now);
  /// Goes on after `serial`, and returns false if it cannot.
  bool rewind(std::uint64_t serial);

  /// The messages for a subscription in the unconsumed items from `serial` on.
  [[nodiscard]] std::vector<qos::Arrival> held_for(SubscriptionId id, std::uint64_t serial,
                                                   std::size_t skip_in_first) const;
  /// Takes out of the unwritten items the messages whose topics are not `allowed`.
  void censor(const std::function<bool(std::string_view)>& allowed, Instant now);

  /// The connection has taken all that was written.
  void handle_drained(Instant now) { backlog_.handle_arrival(now); }
  void advance(Instant now) { backlog_.advance(now); }
  [[nodiscard]] const qos::Backlog& backlog() const { return backlog_; }
  [[nodiscard]] bool full() const { return backlog_.lagging() && backlog_.bytes() >= buffer_; }
  /// Since when it has been dropping messages with nothing consumed.
  [[nodiscard]] Instant stuck_since() const { return stuck_since_; }

 private:
  /// Gaps that wait for room, merged so that their number is bounded.
  using Deferred = std::map<std::tuple<SubscriptionId, wire::GapCause, std::string>, std::uint64_t>;

  void push(Item item, Instant now);
  void defer(const wire::GapT& gap);
  void defer(std::span<const wire::Target> targets, wire::GapCause cause,
             const std::string& origin);
  void push_deferred(Instant now);
  void expire_next(Instant now);

  std::size_t buffer_;
  qos::Backlog backlog_;
  std::deque<Item> items_;
  std::vector<Item> withheld_;
  bool withholding_ = false;
  /// The client may have had the items up to this one from its last broker, so only it can tell
  /// which have expired.
  std::uint64_t released_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t revisions_ = 0;
  Deferred deferred_;
  /// Those of the withheld items while others are added, and the other way round.
  Deferred deferred_aside_;
  Instant stuck_since_ = never;
};

}  // namespace plait::broker
