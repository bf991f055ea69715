#include "client/pulled_jobs.hpp"

#include <exception>

namespace plait::client {

Settlement settlement_on_leaving(int exceptions) {
  if (std::uncaught_exceptions() <= exceptions) return {};
  return {wire::Verdict::refused, "an exception ended its worker"};
}

void PulledJobs::add(SubscriptionId member, const Message& job) {
  thread_local const std::shared_ptr<const void> alive = std::make_shared<char>();
  ByThread& threads = members_[member];
  auto mine = threads.find(std::this_thread::get_id());
  // A new thread may have the id of one that has ended.
  if (mine == threads.end() || mine->second.thread_alive.expired()) {
    sweep_ended(threads);
    mine = threads.emplace(std::this_thread::get_id(), Pulled{alive}).first;
  }
  settle(mine->second);
  mine->second.job = job;
  mine->second.exceptions = std::uncaught_exceptions();
}

void PulledJobs::finish(SubscriptionId member) {
  const auto threads = members_.find(member);
  if (threads == members_.end()) return;
  const auto mine = threads->second.find(std::this_thread::get_id());
  if (mine != threads->second.end()) settle(mine->second);
}

void PulledJobs::leave(SubscriptionId member) {
  if (const auto threads = members_.find(member); threads != members_.end())
    sweep_ended(threads->second);
  finish(member);
}

void PulledJobs::leave_all() {
  for (const auto& [member, threads] : members_) leave(member);
}

void PulledJobs::forget(SubscriptionId member) {
  leave(member);
  auto node = members_.extract(member);
  if (node.empty()) return;
  for (auto& [thread, pulled] : node.mapped()) settle(pulled);
}

void PulledJobs::settle(Pulled& pulled) {
  if (!pulled.job) return;
  session_.settle(*pulled.job, settlement_on_leaving(pulled.exceptions));
  pulled.job.reset();
}

void PulledJobs::sweep_ended(ByThread& threads) {
  std::erase_if(threads, [&](const auto& entry) {
    const Pulled& pulled = entry.second;
    const bool ended = pulled.thread_alive.expired();
    if (ended && pulled.job) session_.settle(*pulled.job, {});
    return ended;
  });
}

}  // namespace plait::client
