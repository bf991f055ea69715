#include "client/callbacks.hpp"

#include <cstdio>

#include <fmt/format.h>

#include "client/pulled_jobs.hpp"
#include "protocol/base/text.hpp"

namespace plait::client {
namespace {

thread_local const Callbacks* run_by_this_thread = nullptr;

/// Calls `handler`, and turns what it throws into an error to report. `cause` gets its own words.
template <class Handler, class Argument>
std::optional<Error> call_guarded(std::string_view name, const Handler& handler,
                                  const Argument& argument, std::string* cause = nullptr) {
  try {
    if (handler) handler(argument);
    return std::nullopt;
  } catch (const std::exception& error) {
    if (cause != nullptr) *cause = error.what();
    return Error(fmt::format("{} threw: {}", name, protocol::printable(error.what())));
  } catch (...) {
    if (cause != nullptr) *cause = "its handler threw something that is no std::exception";
    return Error(fmt::format("{} threw something that is no std::exception", name));
  }
}

void tell_reply(const ReplyCall& call) {
  if (const auto* reply = std::get_if<Message>(&call.outcome)) return call.handler(reply, nullptr);
  try {
    std::rethrow_exception(std::get<std::exception_ptr>(call.outcome));
  } catch (const Error& error) {
    call.handler(nullptr, &error);
  }
}

void print_error(const Error& error) {
  std::fputs(fmt::format("plait: {}\n", error.what()).c_str(), stderr);
}

}  // namespace

bool inside_callback() {
  return run_by_this_thread != nullptr;
}

void Callbacks::post(const MailboxPtr& mailbox) {
  due_.push_back(mailbox);
  work_.notify_one();
}

void Callbacks::post(ConnectionEvent event) {
  if (options_.on_connection) post_report(std::move(event));
}

void Callbacks::post_report(Report report) {
  if (stopping_) return;
  if (reports_.size() >= max_waiting_reports) {
    ++reports_dropped_;
    return;
  }
  reports_.push_back(std::move(report));
  post(MailboxPtr());
}

void Callbacks::post_call(Call call) {
  calls_.push_back(std::move(call));
  if (calls_.size() == 1) schedule_calls();
}

void Callbacks::schedule_calls() {
  reports_.emplace_back(CallsDue{});
  post(MailboxPtr());
}

void Callbacks::withdraw(const MailboxPtr& mailbox) {
  std::erase(due_, mailbox);
}

void Callbacks::run(Lock& lock, const std::function<void()>& finished,
                    const std::function<void()>& relieved) {
  run_by_this_thread = this;
  while (true) {
    work_.wait(lock, [&] { return stopping_ || !due_.empty(); });
    if (due_.empty()) break;
    if (due_.front()) {
      run_item(lock);
      finished();
    } else {
      run_report(lock, relieved);
    }
  }
  stopped_ = true;
  idle_.notify_all();
}

void Callbacks::run_report(Lock& lock, const std::function<void()>& relieved) {
  const Report next = std::move(reports_.front());
  reports_.pop_front();
  due_.pop_front();
  if (const std::size_t dropped = std::exchange(reports_dropped_, 0); dropped > 0) {
    post(Error(fmt::format("a slow callback cost {} connection events and errors", dropped)));
  }
  const bool calls_due = std::holds_alternative<CallsDue>(next);
  if (calls_due) taken_calls_.swap(calls_);
  if (taken_calls_.size() >= max_waiting_calls) relieved();
  lock.unlock();
  if (calls_due) {
    run_taken_calls();
  } else if (const auto* event = std::get_if<ConnectionEvent>(&next)) {
    if (const auto error = call_guarded("on_connection", options_.on_connection, *event))
      report(*error);
  } else {
    report(*std::get<std::shared_ptr<const Error>>(next));
  }
  lock.lock();
}

void Callbacks::run_taken_calls() {
  while (!taken_calls_.empty()) {
    const Call call = std::move(taken_calls_.front());
    taken_calls_.pop_front();
    const auto* result = std::get_if<ResultCall>(&call);
    const std::optional<Error> error =
        result != nullptr ? call_guarded("on_result", result->handler, result->result)
                          : call_guarded("a reply handler", &tell_reply, std::get<ReplyCall>(call));
    if (error) report(*error);
  }
}

void Callbacks::run_item(Lock& lock) {
  MailboxPtr mailbox = std::move(due_.front());
  due_.pop_front();
  running_ = mailbox.get();
  Inbox& inbox = mailbox->inbox;
  inbox.thin_out();
  const MessageCursor* first =
      inbox.in_group() || inbox.latest() ? inbox.front().fresh_messages() : nullptr;
  const bool singly = first != nullptr && !first->done();
  const std::optional<std::size_t> finished =
      singly ? hand_over_one(mailbox, lock) : hand_over_item(*mailbox, lock);
  running_ = nullptr;
  awaited_ = false;
  if (mailbox->active) {
    if (finished) mailbox->inbox.finish(*finished, steady_now());
    if (inbox.in_group()) inbox.await_jobs(mailbox->id);
    return;
  }
  // The subscription's handle may be gone, which makes this the last reference. Drop it unlocked.
  idle_.notify_all();
  lock.unlock();
  mailbox.reset();
  lock.lock();
}

std::optional<std::size_t> Callbacks::hand_over_item(Mailbox& mailbox, Lock& lock) const {
  Inbox::Item item = mailbox.inbox.pop();
  lock.unlock();
  MessageCursor* messages = item.fresh_messages();
  for (; messages != nullptr && !messages->done() && mailbox.active;
       messages = item.fresh_messages()) {
    const auto error =
        call_guarded("a message handler", mailbox.on_message, mailbox.hand_over(*messages));
    if (error) report(*error);
  }
  if (const auto error = messages == nullptr ? notify(mailbox, item) : std::nullopt) report(*error);
  lock.lock();
  return item.weight;
}

/// The rest of the frame stays in the inbox, so that unsubscribing can give it back to a group, and
/// a `latest` subscription can skip it.
std::optional<std::size_t> Callbacks::hand_over_one(const MailboxPtr& mailbox, Lock& lock) {
  auto& messages = std::get<MessageCursor>(mailbox->inbox.front().content);
  const Message message = mailbox->hand_over(messages);
  if (messages.jobs() != nullptr) running_job_ = &message;
  std::optional<std::size_t> finished;
  if (messages.done()) {
    finished = mailbox->inbox.pop().weight;
  } else {
    due_.push_front(mailbox);
  }
  lock.unlock();
  std::string cause;
  const auto error = call_guarded("a message handler", mailbox->on_message, message, &cause);
  if (error) report(*error);
  lock.lock();
  if (std::exchange(running_job_, nullptr) == nullptr) return finished;
  if (error) {
    mailbox->inbox.settle(message, {wire::Verdict::refused, std::move(cause)});
  } else if (!mailbox->options.manual_ack) {
    mailbox->inbox.settle(message, {});
  }
  return finished;
}

void Callbacks::settle_own_job() {
  if (run_by_this_thread != this || running_job_ == nullptr) return;
  if (!running_->options.manual_ack)
    running_->inbox.settle(*running_job_, settlement_on_leaving(0));
  running_job_ = nullptr;
  idle_.notify_all();
}

void Callbacks::wait_for_job(Lock& lock) {
  if (!inside_callback()) idle_.wait(lock, [&] { return running_job_ == nullptr; });
}

void Callbacks::wait_until_idle(Lock& lock, const Mailbox& mailbox) {
  if (inside_callback() || running_ != &mailbox) return;
  awaited_ = true;
  idle_.wait(lock, [&] { return running_ != &mailbox; });
}

bool Callbacks::caller_is_awaited() const {
  return awaited_ && run_by_this_thread == this;
}

void Callbacks::stop(Lock& lock) {
  stopping_ = true;
  work_.notify_one();
  if (!inside_callback()) return idle_.wait(lock, [&] { return stopped_; });
  due_.clear();
  reports_.clear();
  if (run_by_this_thread != this) {
    if (!calls_.empty()) schedule_calls();
    return;
  }
  std::ranges::move(std::exchange(calls_, {}), std::back_inserter(taken_calls_));
  lock.unlock();
  run_taken_calls();
  lock.lock();
}

void Callbacks::report(const Error& error) const {
  if (!options_.on_error) {
    print_error(error);
  } else if (const auto second = call_guarded("on_error", options_.on_error, error)) {
    print_error(error);
    print_error(*second);
  }
}

std::optional<Error> Callbacks::notify(const Mailbox& mailbox, const Inbox::Item& item) {
  if (std::holds_alternative<Inbox::Returned>(item.content)) return std::nullopt;
  const auto* gap = std::get_if<Gap>(&item.content);
  if (gap == nullptr) {
    return call_guarded("on_budget", mailbox.options.on_budget,
                        std::get<BudgetNotice>(item.content));
  }
  if (mailbox.options.on_gap) return call_guarded("on_gap", mailbox.options.on_gap, *gap);
  return Error(
      fmt::format("subscription {}: {}", protocol::quote(mailbox.pattern), to_string(*gap)));
}

}  // namespace plait::client
