#include "client/mailboxes.hpp"

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/field_notice.hpp"

namespace plait::client {

void Mailboxes::open(const MailboxPtr& mailbox, SubscriptionSpec spec) {
  mailbox->id = session_.subscribe(std::move(spec));
  active_.emplace(mailbox->id, mailbox);
}

void Mailboxes::end(const MailboxPtr& mailbox) {
  if (!mailbox->active.exchange(false)) return;
  session_.unsubscribe(mailbox->id, mailbox->inbox.first_unread());
  if (!mailbox->inbox.empty()) callbacks_.withdraw(mailbox);
  mailbox->inbox.clear();
  mailbox->changed.notify_all();
  active_.erase(mailbox->id);
}

void Mailboxes::end_all() {
  while (!active_.empty()) end(MailboxPtr(active_.begin()->second));
}

void Mailboxes::wake_all() {
  for (const auto& [id, mailbox] : active_) mailbox->changed.notify_all();
}

void Mailboxes::handle(Confirmed confirmed) {
  const MailboxPtr mailbox = active_.at(confirmed.subscription);
  mailbox->unreachable = std::move(confirmed.unreachable);
  mailbox->has_history = confirmed.has_history;
  if (const std::scoped_lock lock(mailbox->position_mutex); !mailbox->position.since)
    mailbox->position.complete(confirmed.start);
  mailbox->changed.notify_all();
  if (confirmed.error.empty()) return;
  mailbox->refusal = fmt::format("the broker refused the subscription {}: {}",
                                 protocol::quote(mailbox->pattern), confirmed.error);
  if (mailbox->on_message) callbacks_.post(Refused(mailbox->refusal));
  end(mailbox);
}

void Mailboxes::handle(Delivered delivered, Instant now) {
  const MailboxPtr& mailbox = active_.at(delivered.subscription);
  if (mailbox->inbox.push(std::move(delivered), now)) announce(mailbox);
  check_at_ = std::min(check_at_, now + check_interval());
}

void Mailboxes::handle(Missed missed) {
  const MailboxPtr& mailbox = active_.at(missed.subscription);
  if (mailbox->inbox.push(std::move(missed.gap))) announce(mailbox);
}

void Mailboxes::handle(Finished finished) {
  const MailboxPtr& mailbox = active_.at(finished.subscription);
  mailbox->finished = true;
  mailbox->changed.notify_all();
}

void Mailboxes::handle(BudgetChanged changed) {
  const MailboxPtr& mailbox = active_.at(changed.subscription);
  if (mailbox->inbox.push(std::move(changed.notice))) announce(mailbox);
}

void Mailboxes::handle(const FieldsNoticed& noticed) {
  const std::string pattern = protocol::quote(active_.at(noticed.subscription)->pattern);
  for (const std::string& sentence : protocol::sentences_of(noticed.notice))
    callbacks_.post(Error(fmt::format("subscription {}: {}", pattern, sentence)));
}

void Mailboxes::handle_session_lost() {
  for (const auto& [id, mailbox] : active_) mailbox->inbox.release_credit();
}

void Mailboxes::announce(const MailboxPtr& mailbox) {
  if (mailbox->on_message) {
    callbacks_.post(mailbox);
  } else {
    mailbox->changed.notify_all();
  }
}

void Mailboxes::advance(Instant now) {
  if (now < check_at_) return;
  check_at_ = never;
  for (const auto& [id, mailbox] : active_) {
    Inbox& inbox = mailbox->inbox;
    const Instant since = inbox.holding_since();
    if (mailbox->took.exchange(false, std::memory_order_relaxed)) {
      inbox.handle_progress(now);
      if (since != never) session_.handle_progress();
    }
    if (since == never) continue;
    check_at_ = std::min(check_at_, now + check_interval());
    // The only subscription holds up no other, so its pace is left to the broker to judge.
    if (mailbox->on_message || inbox.in_group() || active_.size() == 1) continue;
    if (const Instant stall_at = since + std::min(pull_timeout, session_.stuck_after() * 2 / 3);
        now >= stall_at) {
      inbox.stall(now);
    } else {
      check_at_ = std::min(check_at_, stall_at);
    }
  }
}

}  // namespace plait::client
