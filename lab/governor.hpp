// Throttles a process from outside, by stopping it for a part of every 20 ms.
#pragma once

#include <atomic>
#include <csignal>
#include <thread>

#include "lab/process.hpp"

namespace plait::lab {

class Governor {
 public:
  /// Nobody may wait for the process while this lasts.
  explicit Governor(const Process& process)
      : thread_([this, &process](const std::stop_token& stop) { run(process, stop); }) {}

  /// The share of the time in which it may run.
  void allow(double share) { share_ = share; }

 private:
  static constexpr Duration period = 20ms;

  void run(const Process& process, const std::stop_token& stop) const {
    while (!stop.stop_requested()) {
      const auto running = std::chrono::round<Duration>(period * share_.load());
      std::this_thread::sleep_for(running);
      if (running >= period) continue;
      process.signal(SIGSTOP);
      std::this_thread::sleep_for(period - running);
      process.signal(SIGCONT);
    }
  }

  std::atomic<double> share_ = 1;
  std::jthread thread_;
};

}  // namespace plait::lab
