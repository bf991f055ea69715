// The job that each thread last pulled from each subscription without `manual_ack`. It is
// acknowledged once that thread shows that it has moved on. Every method needs the client's lock.
#pragma once

#include <map>
#include <thread>

#include "client/session.hpp"

namespace plait::client {

class PulledJobs {
 public:
  explicit PulledJobs(Session& session) : session_(session) {}

  /// This thread takes the job, and has finished its last one.
  void add(SubscriptionId member, const Message& job);
  /// This thread is through with its job. If an exception is leaving that, the job is refused.
  void finish(SubscriptionId member);
  /// The same, and for the threads that have ended. The others may be at work on theirs.
  void leave(SubscriptionId member);
  void leave_all();
  /// The handle is gone, so no thread can come back for another job.
  void forget(SubscriptionId member);

 private:
  struct Pulled {
    std::weak_ptr<const void> thread_alive;
    std::optional<Message> job;
    /// std::uncaught_exceptions() when it was pulled.
    int exceptions = 0;
  };
  using ByThread = std::map<std::thread::id, Pulled>;

  void settle(Pulled& pulled);
  void sweep_ended(ByThread& threads);

  Session& session_;
  std::map<SubscriptionId, ByThread> members_;
};

/// For a job whose worker leaves: `refused` if more than `exceptions` are in flight, else `done`.
Settlement settlement_on_leaving(int exceptions);

}  // namespace plait::client
