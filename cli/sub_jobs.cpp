#include "cli/sub_jobs.hpp"

#include "protocol/base/time.hpp"

namespace plait::cli {
namespace {

/// A member is not told its topic's ack_timeout, so this has to suit a short one.
constexpr Duration extension_interval = 200ms;

}  // namespace

void HeldJobs::hold(const Message& message) {
  if (message.tries() == 0) return;
  if (!keeper_.joinable())
    keeper_ = std::jthread([this](const std::stop_token& stop) { keep_extending(stop); });
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(message);
}

void HeldJobs::acknowledge(std::size_t newest) {
  const std::scoped_lock lock(mutex_);
  const auto end = jobs_.end() - static_cast<std::ptrdiff_t>(newest);
  for (auto job = jobs_.begin(); job != end; ++job) job->ack();
  jobs_.erase(jobs_.begin(), end);
}

void HeldJobs::refuse(std::string_view reason) {
  const std::scoped_lock lock(mutex_);
  for (const Message& job : jobs_) job.refuse(reason);
  jobs_.clear();
}

void HeldJobs::keep_extending(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (
      !stopped_.wait_for(lock, stop, extension_interval, [&] { return stop.stop_requested(); })) {
    for (const Message& job : jobs_) job.extend();
  }
}

}  // namespace plait::cli
