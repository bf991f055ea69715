// The application's callbacks: a queue of those that are due, and the loop that runs them one at a
// time with the client's lock released. Unless it says otherwise, a method needs that lock held.
#pragma once

#include <concepts>
#include <deque>
#include <exception>
#include <functional>

#include <plait/client.hpp>

#include "client/mailbox.hpp"
#include "client/waiting.hpp"

namespace plait::client {

/// Connection events and errors that may wait behind a slow callback; more are only counted.
inline constexpr std::size_t max_waiting_reports = 1024;
/// With this many results and replies waiting behind a slow callback, calls that would add to them
/// wait too.
inline constexpr std::size_t max_waiting_calls = 1 << 18;

/// The reply to a request, or the Error that stands for it.
using ReplyOutcome = std::variant<Message, std::exception_ptr>;

struct ReplyCall {
  ReplyHandler handler;
  ReplyOutcome outcome;
};

/// Whether this thread runs the callbacks of any client. Such a thread waits for no other callback,
/// as that one may be waiting for it.
bool inside_callback();

class Callbacks {
 public:
  explicit Callbacks(const ClientOptions& options) : options_(options) {}

  /// Schedules the callback for one more item of the mailbox.
  void post(const MailboxPtr& mailbox);
  void post(ConnectionEvent event);
  template <std::derived_from<Error> Kind>
  void post(const Kind& error) {
    post_report(std::make_shared<const Kind>(error));
  }
  /// Each of these runs once, whatever else happens.
  void post(ResultCall call) { post_call(std::move(call)); }
  void post(ReplyCall call) { post_call(std::move(call)); }
  /// Whether this thread should wait before it causes more of those.
  [[nodiscard]] bool backed_up() const {
    return calls_.size() >= max_waiting_calls && !inside_callback();
  }
  /// Takes back all that was posted for the mailbox.
  void withdraw(const MailboxPtr& mailbox);

  /// The callback thread's main loop. `finished` is called, under the lock, after each item, and
  /// `relieved` when it has ceased to be backed up.
  void run(Lock& lock, const std::function<void()>& finished,
           const std::function<void()>& relieved);
  void wait_until_idle(Lock& lock, const Mailbox& mailbox);
  [[nodiscard]] bool runs(const Mailbox& mailbox) const { return running_ == &mailbox; }
  /// Whether this thread is in a callback that another thread waits for in wait_until_idle().
  [[nodiscard]] bool caller_is_awaited() const;
  /// For closing. A job's handler cannot wait for its own return, so if it is the caller, its job
  /// is settled now.
  void settle_own_job();
  /// Waits for the handler of a job, unless the caller is a callback.
  void wait_for_job(Lock& lock);
  /// Ends run(), after the results and replies that are due, and after the reports if the caller
  /// can wait for them.
  void stop(Lock& lock);

  /// These two call the application on this thread, and need the lock released.
  void report(const Error& error) const;
  /// Hands over a gap or a budget notice, and returns what there is to report.
  static std::optional<Error> notify(const Mailbox& mailbox, const Inbox::Item& item);

 private:
  /// Stands for all of calls_.
  struct CallsDue {};
  using Report = std::variant<ConnectionEvent, std::shared_ptr<const Error>, CallsDue>;
  using Call = std::variant<ResultCall, ReplyCall>;

  void post_report(Report report);
  void post_call(Call call);
  void schedule_calls();
  void run_report(Lock& lock, const std::function<void()>& relieved);
  /// Needs the lock released.
  void run_taken_calls();
  void run_item(Lock& lock);
  /// Each releases the lock while the application runs, and returns the weight that it finished.
  std::optional<std::size_t> hand_over_item(Mailbox& mailbox, Lock& lock) const;
  std::optional<std::size_t> hand_over_one(const MailboxPtr& mailbox, Lock& lock);

  const ClientOptions& options_;
  /// In order of arrival. A null stands for the next of reports_.
  std::deque<MailboxPtr> due_;
  std::deque<Report> reports_;
  std::size_t reports_dropped_ = 0;
  std::deque<Call> calls_;
  /// Only the callback thread touches these.
  std::deque<Call> taken_calls_;
  Mailbox* running_ = nullptr;
  /// The job that running_ has been handed, if it is one.
  const Message* running_job_ = nullptr;
  /// Some thread waits for running_ to return.
  bool awaited_ = false;
  bool stopping_ = false;
  bool stopped_ = false;
  std::condition_variable work_;
  std::condition_variable idle_;
};

}  // namespace plait::client
