// The request that all routes stop, from a signal or from one that has failed. Every wait looks at
// it between steps.
#pragma once

#include "protocol/base/time.hpp"

namespace plait::kafka {

/// The longest step of a wait.
inline constexpr Duration stop_check_interval = 100ms;
/// How long a route that stops, or loses its partitions, waits for each side's last answers.
inline constexpr Duration finish_timeout = 3s;

/// For SIGINT and SIGTERM. The same signal again ends the process.
void catch_stop_signals();
void request_stop();
bool stop_requested();

}  // namespace plait::kafka
