#include "kafka/stop.hpp"

#include <atomic>
#include <csignal>

namespace plait::kafka {
namespace {

std::atomic<bool> stopping = false;

}  // namespace

void catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { stopping = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) ::sigaction(signal, &action, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
}

void request_stop() {
  stopping = true;
}

bool stop_requested() {
  return stopping;
}

}  // namespace plait::kafka
