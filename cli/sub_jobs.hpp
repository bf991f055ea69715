// The jobs that `plait sub` has taken and not finished. A command or a write may block for longer
// than the topic's ack_timeout, so a thread keeps asking for more time.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include <plait/message.hpp>

namespace plait::cli {

class HeldJobs {
 public:
  HeldJobs() = default;
  HeldJobs(const HeldJobs&) = delete;
  HeldJobs& operator=(const HeldJobs&) = delete;
  ~HeldJobs() { refuse("plait sub ended before it had passed the job on"); }

  /// Does nothing for a message that is no job.
  void hold(const Message& message);
  /// All but the `newest`.
  void acknowledge(std::size_t newest = 0);
  void refuse(std::string_view reason);

 private:
  void keep_extending(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any stopped_;
  std::vector<Message> jobs_;
  /// Starts with the first job.
  std::jthread keeper_;
};

}  // namespace plait::cli
