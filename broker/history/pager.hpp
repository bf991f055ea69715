// Brings the cursors that are behind up to date, a page at a time and as fast as their outboxes
// empty.
#pragma once

#include "broker/clients/dispatcher.hpp"
#include "broker/history/courier.hpp"
#include "broker/history/log_directory.hpp"

namespace plait::broker::history {

class Pager {
 public:
  Pager(overlay::Overlay& overlay, LogDirectory& directory, Courier& courier,
        Subscriptions& subscriptions, Dispatcher& dispatcher)
      : overlay_(overlay),
        directory_(directory),
        courier_(courier),
        subscriptions_(subscriptions),
        dispatcher_(dispatcher) {}

  /// Fetches what it can for the follower. Returns when to call again, if no event comes first.
  Instant attend(const FollowerPtr& follower, Now now);
  /// The cursor may have missed something, and any answer that it awaits may be out of date.
  void reset(Cursor& cursor);
  /// No more can be fetched until a page arrives.
  [[nodiscard]] bool saturated() const;
  /// Withdraws the fetches of followers that are gone.
  void sweep();

 private:
  struct Rest {
    std::weak_ptr<Follower> follower;
    BrokerId holder;
    Courier::Page page;
  };

  [[nodiscard]] std::optional<BrokerId> choose_holder(const Follower& follower,
                                                      const LogRecord& record,
                                                      const Cursor& cursor);
  [[nodiscard]] bool must_not_repeat(const Follower& follower, const Cursor& cursor);
  /// Goes on with the kept pages of the cursors whose turn has come.
  void pass_stops(const FollowerPtr& follower, Now now);
  void fetch(const FollowerPtr& follower, LogId log, BrokerId holder, Now now);
  void handle_page(const FollowerPtr& reader, LogId log, BrokerId holder, Courier::Page& page,
                   Now now);
  /// Returns whether the page starts where the cursor now is.
  bool rejoin(const Follower& follower, Cursor& cursor, const wire::PageT& head, Instant now);
  /// Returns false if the cursor has stopped within the page, whose rest is then kept.
  bool deliver(const FollowerPtr& follower, LogId log, BrokerId holder, Courier::Page& page,
               Now now);
  void keep_rest(const FollowerPtr& follower, Cursor& cursor, BrokerId holder, Courier::Page& page);
  [[nodiscard]] bool lacks_what_absentee_has(const Cursor& cursor, const LogRecord& record) const;
  void handle_no_holder(Follower& follower, Cursor& cursor, const LogRecord& record, Instant now);
  void tell(const Follower& follower, const Cursor& cursor, wire::GapCause cause, Instant now);

  overlay::Overlay& overlay_;
  LogDirectory& directory_;
  Courier& courier_;
  Subscriptions& subscriptions_;
  Dispatcher& dispatcher_;
  std::map<Ticket, std::weak_ptr<Follower>> fetching_;
  /// Of the pages in which cursors have stopped. Each of those keeps its ticket meanwhile.
  std::map<Ticket, Rest> rests_;
};

}  // namespace plait::broker::history
