// A client's active subscriptions. It sorts the session's events into their inboxes, and sees to it
// that one which nobody pulls does not hold up the rest. Every method needs the client's lock held.
#pragma once

#include <map>

#include "client/callbacks.hpp"
#include "client/mailbox.hpp"

namespace plait::client {

/// How long a pulled subscription holds back the others before it begins a backlog of its own.
inline constexpr Duration pull_timeout = 1s;

class Mailboxes {
 public:
  Mailboxes(Session& session, Callbacks& callbacks) : session_(session), callbacks_(callbacks) {}

  /// An inbox for a new Mailbox. This alone needs no lock.
  Inbox make_inbox(bool in_group, bool latest = false) {
    return {session_, total_backlog_, in_group, latest};
  }
  void open(const MailboxPtr& mailbox, SubscriptionSpec spec);
  void end(const MailboxPtr& mailbox);
  void end_all();
  /// Wakes every thread that waits on a subscription.
  void wake_all();

  void handle(Confirmed confirmed);
  void handle(Delivered delivered, Instant now);
  void handle(Missed missed);
  void handle(Finished finished);
  void handle(BudgetChanged changed);
  void handle(const FieldsNoticed& noticed);
  /// What is queued no longer counts against any broker's credit, so it becomes backlog.
  void handle_session_lost();

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return check_at_; }

 private:
  void announce(const MailboxPtr& mailbox);
  /// Often enough for the broker to hear of progress in time.
  [[nodiscard]] Duration check_interval() const {
    return std::min(pull_timeout, session_.stuck_after() / 16);
  }

  Session& session_;
  Callbacks& callbacks_;
  std::map<SubscriptionId, MailboxPtr> active_;
  std::size_t total_backlog_ = 0;
  Instant check_at_ = never;
};

}  // namespace plait::client
