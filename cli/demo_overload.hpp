// The demo's last act: a broker that is throttled, and its relief.
#pragma once

namespace plait::cli {

/// Throws std::runtime_error if a message is lost, or if it is stopped.
void play_overload();

}  // namespace plait::cli
