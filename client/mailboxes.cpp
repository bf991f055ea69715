#include "client/mailboxes.hpp"

#include <fmt/format.h>

#include "protocol/base/text.hpp"
#include "protocol/field_notice.hpp"

namespace plait::client {
namespace {

/// Takes the place of pull_timeout, for handlers too, while a request waits. Its reply may be
/// behind the messages of the very subscription whose reader has asked.
constexpr Duration reply_patience = 10ms;
/// How exactly it is known when the application last took a job.
constexpr Duration job_check_interval = 250ms;

}  // namespace

void Mailboxes::open(const MailboxPtr& mailbox, SubscriptionSpec spec) {
  mailbox->id = session_.subscribe(std::move(spec));
  active_.emplace(mailbox->id, mailbox);
}

void Mailboxes::end(const MailboxPtr& mailbox) {
  if (!mailbox->active.exchange(false)) return;
  session_.unsubscribe(mailbox->id, mailbox->inbox.first_unread());
  if (!mailbox->inbox.empty()) callbacks_.withdraw(mailbox);
  mailbox->inbox.clear();
  wake(*mailbox);
  active_.erase(mailbox->id);
}

void Mailboxes::end_all() {
  while (!active_.empty()) end(MailboxPtr(active_.begin()->second));
}

void Mailboxes::set_rejected(bool rejected) {
  if (std::exchange(rejected_, rejected) == rejected) return;
  for (const auto& [id, mailbox] : active_) wake(*mailbox);
}

void Mailboxes::wake(Mailbox& mailbox) const {
  mailbox.changed.notify_all();
  signal(mailbox);
}

void Mailboxes::handle(Confirmed confirmed) {
  const MailboxPtr mailbox = active_.at(confirmed.subscription);
  mailbox->unreachable = std::move(confirmed.unreachable);
  mailbox->has_history = confirmed.has_history;
  mailbox->durable = confirmed.durable;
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
  if (delivered.delivery->jobs) check_at_ = std::min(check_at_, now + job_check_interval);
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
  wake(*mailbox);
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

void Mailboxes::drop_lost_jobs() {
  for (const auto& [id, mailbox] : active_) {
    if (mailbox->inbox.drop_lost_jobs()) announce_anew(mailbox);
  }
}

void Mailboxes::return_waiting_jobs(const MailboxPtr& mailbox, Instant now) {
  const Instant due = mailbox->inbox.return_jobs_at();
  if (now >= due) {
    mailbox->inbox.return_jobs();
    announce_anew(mailbox);
  } else if (due != never) {
    check_at_ = std::min({check_at_, due, now + job_check_interval});
  }
}

void Mailboxes::announce_anew(const MailboxPtr& mailbox) {
  if (!mailbox->on_message) return wake(*mailbox);
  callbacks_.withdraw(mailbox);
  for (std::size_t i = 0; i < mailbox->inbox.size(); ++i) callbacks_.post(mailbox);
}

void Mailboxes::announce(const MailboxPtr& mailbox) {
  if (mailbox->on_message) {
    callbacks_.post(mailbox);
  } else {
    wake(*mailbox);
  }
}

void Mailboxes::advance(Instant now, bool awaits_reply) {
  if (awaits_reply && check_at_ != never)
    check_at_ = std::min(check_at_, checked_at_ + reply_patience);
  if (now < check_at_) return;
  checked_at_ = now;
  check_at_ = never;
  for (const auto& [id, mailbox] : active_) {
    Inbox& inbox = mailbox->inbox;
    const Instant since = inbox.holding_since();
    if (mailbox->took.exchange(false, std::memory_order_relaxed)) {
      inbox.handle_progress(now);
      if (since != never || inbox.return_jobs_at() != never) session_.handle_progress();
    }
    return_waiting_jobs(mailbox, now);
    if (since == never) continue;
    check_at_ = std::min(check_at_, now + check_interval());
    if (inbox.in_group()) continue;
    // The only subscription holds up no other, so its pace is left to the broker to judge.
    if (!awaits_reply && (mailbox->on_message || active_.size() == 1)) continue;
    const Duration patience = awaits_reply ? reply_patience : pull_timeout;
    if (const Instant stall_at = since + std::min(patience, session_.stuck_after() * 2 / 3);
        now >= stall_at) {
      inbox.stall(now);
    } else {
      check_at_ = std::min(check_at_, stall_at);
    }
  }
}

}  // namespace plait::client
