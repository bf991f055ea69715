// The application's calls that take messages from a subscription, and settle the jobs among them.

#include "client/core.hpp"

namespace plait::client {
namespace {

void check_pulled(const Mailbox& mailbox) {
  if (mailbox.on_message) throw BadInput("a subscription with a message handler cannot be pulled");
}

}  // namespace

std::optional<Message> Core::pull(Mailbox& mailbox, Duration timeout, AfterNotice after) {
  check_pulled(mailbox);
  Inbox& inbox = mailbox.inbox;
  const auto ready = [&] {
    if (inbox.in_group()) {
      inbox.await_jobs(mailbox.id);
      wake_writer();
    }
    return mailboxes_.ready(mailbox);
  };
  std::optional<Instant> deadline;
  Lock lock(mutex_);
  if (inbox.in_group()) pulled_.finish(mailbox.id);
  mailbox.owes_call = false;
  while (true) {
    if (!ready()) {
      mailboxes_.signal(mailbox);
      if (!deadline) deadline = deadline_after(timeout);
      if (!wait_for(mailbox.changed, lock, *deadline - steady_now(), ready)) return std::nullopt;
    }
    if (!mailbox.refusal.empty()) throw Refused(mailbox.refusal);
    if (!mailbox.active || (mailbox.finished && inbox.empty())) return std::nullopt;
    if (inbox.empty()) throw AuthenticationError(rejection_);

    inbox.thin_out();
    if (MessageCursor* messages = inbox.front().fresh_messages()) {
      if (std::optional<Message> message = take(mailbox, *messages)) return message;
      continue;
    }
    const Inbox::Item notice = inbox.pop();
    if (notice.weight > 0) {
      inbox.finish(notice.weight, steady_now());
      wake_writer();
    }
    lock.unlock();
    const std::optional<Error> error = Callbacks::notify(mailbox, notice);
    lock.lock();
    if (error) callbacks_.post(*error);
    if (after == AfterNotice::stop && !std::holds_alternative<Inbox::Returned>(notice.content)) {
      mailbox.owes_call = true;
      mailboxes_.signal(mailbox);
      return std::nullopt;
    }
  }
}

std::optional<Message> Core::take(Mailbox& mailbox, MessageCursor& messages) {
  std::optional<Message> message;
  if (!messages.done()) message = mailbox.hand_over(messages);
  if (message && messages.jobs() != nullptr && !mailbox.options.manual_ack) {
    pulled_.add(mailbox.id, *message);
    mailbox.owes_call = true;
  }
  if (messages.done()) {
    mailbox.inbox.finish(mailbox.inbox.pop().weight, steady_now());
    mailboxes_.signal(mailbox);
    wake_writer();
  }
  return message;
}

int Core::descriptor(Mailbox& mailbox) {
  check_pulled(mailbox);
  const Lock lock(mutex_);
  if (!mailbox.readiness) mailbox.readiness.emplace();
  mailboxes_.signal(mailbox);
  return mailbox.readiness->descriptor();
}

void Core::settle(const Message& job, const Settlement& settlement) {
  const Lock lock(mutex_);
  session_.settle(job, settlement);
  wake_writer();
}

void Core::unsubscribe(const MailboxPtr& mailbox, bool for_good) {
  Lock lock(mutex_);
  for_good ? pulled_.forget(mailbox->id) : pulled_.leave(mailbox->id);
  mailboxes_.end(mailbox);
  wake_writer();
  changed_.notify_all();
  callbacks_.wait_until_idle(lock, *mailbox);
}

}  // namespace plait::client
