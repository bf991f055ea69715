// Clients' queries over history that are spread over the brokers, a task for each partition. Two
// copies of a task may read the logs in different orders, so a task's rows count only once it has
// ended. The client gets them when all have, in the order of their times.
#pragma once

#include "broker/queries/units/context.hpp"

namespace plait::broker::queries {

class Jobs {
 public:
  explicit Jobs(Context& context) : context_(context) {}

  /// This has to outlive the result. Throws InputError, which may be a Refusal.
  std::unique_ptr<ClientQuery> start(Session& session, const wire::SubscribeT& request);
  /// Throws WireError.
  void handle(const Holder& from, const letters::HarvestT& harvest, Instant now);

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const { return wake_at_; }
  [[nodiscard]] bool empty() const { return jobs_.empty(); }

 private:
  class Job;

  Context& context_;
  /// A ticket is a job's number, and then that of one of its attempts.
  std::map<std::uint32_t, Job*> jobs_;
  std::uint32_t last_number_ = 0;
  Instant wake_at_ = never;
};

}  // namespace plait::broker::queries
