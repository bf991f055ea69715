// A broker on real sockets and clocks: the shell that drives a Node, on the calling thread.
#pragma once

#include <functional>

#include "config/settings.hpp"

namespace plait::broker::net {

using LogSink = std::function<void(const overlay::Log&)>;

/// Serves until SIGTERM or SIGINT, then shuts down in order. Returns false if a second signal cut
/// that short. Throws std::runtime_error if it cannot listen.
[[nodiscard]] bool serve(config::Settings settings, const LogSink& log);

}  // namespace plait::broker::net
