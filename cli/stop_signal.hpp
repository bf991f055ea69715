// SIGINT and SIGTERM as a request that a command's loop looks at between steps.
#pragma once

namespace plait::cli {

/// The signals then interrupt a system call that waits. The same signal again ends the process.
void catch_stop_signals();
bool stop_requested();

}  // namespace plait::cli
