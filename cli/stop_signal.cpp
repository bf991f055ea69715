#include "cli/stop_signal.hpp"

#include <atomic>
#include <csignal>

namespace plait::cli {
namespace {

std::atomic<bool> stop_signal_seen = false;

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { stop_signal_seen = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
}

bool stop_requested() {
  return stop_signal_seen;
}

}  // namespace plait::cli
