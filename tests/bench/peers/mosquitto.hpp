// How the benchmarks set Mosquitto up.
#pragma once

#include <fmt/format.h>

namespace plait::peers {

/// With the window that Plait has, and a queue that drops nothing.
inline std::string mosquitto_settings(std::uint16_t port) {
  return fmt::format(
      "listener {} 127.0.0.1\nallow_anonymous true\nset_tcp_nodelay true\n"
      "max_inflight_messages 1024\nmax_queued_messages 0\nuser root\n",
      port);
}

}  // namespace plait::peers
