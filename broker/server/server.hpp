// A broker on real sockets and clocks: the shell that drives a Node, on the calling thread.
#pragma once

#include <filesystem>
#include <optional>

#include "broker/server/log.hpp"

namespace plait::broker::server {

/// Serves with the settings in `file`, or alone on loopback, and reads the file again on SIGHUP.
/// On SIGTERM or SIGINT it shuts down in order, and returns false if a second signal cut that
/// short. Throws InputError for bad settings, and std::runtime_error if it cannot listen. With
/// `reset_time`, messages get their times by the wall clock even if stored ones have later times.
[[nodiscard]] bool serve(const std::optional<std::filesystem::path>& file, bool reset_time,
                         const LogSink& log);

struct Checked {
  std::string name;
  std::vector<std::string> warnings;
};

/// Throws what `serve` would before it opens a port.
Checked check(const std::filesystem::path& file);

}  // namespace plait::broker::server
