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
  /// While every broker rejects the client, nobody waits on a subscription.
  void set_rejected(bool rejected);
  /// Whether pulling has something to give, to tell or to throw.
  [[nodiscard]] bool ready(const Mailbox& mailbox) const {
    return !mailbox.active || !mailbox.inbox.empty() || mailbox.finished || rejected_;
  }
  /// Brings its descriptor up to date, if it has one.
  void signal(Mailbox& mailbox) const {
    if (mailbox.readiness) mailbox.readiness->set(ready(mailbox) || mailbox.owes_call);
  }

  void handle(Confirmed confirmed);
  void handle(Delivered delivered, Instant now);
  void handle(Missed missed);
  void handle(Finished finished);
  void handle(BudgetChanged changed);
  void handle(const FieldsNoticed& noticed);
  /// What is queued no longer counts against any broker's credit, so it becomes backlog.
  void handle_session_lost();
  void drop_lost_jobs();

  /// With `awaits_reply`, no subscription may hold the broker back for long.
  void advance(Instant now, bool awaits_reply = false);
  [[nodiscard]] Instant next_deadline() const { return check_at_; }

 private:
  void announce(const MailboxPtr& mailbox);
  void wake(Mailbox& mailbox) const;
  /// After items have been taken out of the middle of its inbox.
  void announce_anew(const MailboxPtr& mailbox);
  void return_waiting_jobs(const MailboxPtr& mailbox, Instant now);
  /// Often enough for the broker to hear of progress in time.
  [[nodiscard]] Duration check_interval() const {
    return std::min(pull_timeout, session_.stuck_after() / 16);
  }

  Session& session_;
  Callbacks& callbacks_;
  std::map<SubscriptionId, MailboxPtr> active_;
  std::size_t total_backlog_ = 0;
  Instant check_at_ = never;
  Instant checked_at_{};
  bool rejected_ = false;
};

}  // namespace plait::client
