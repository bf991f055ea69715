// The shell command of `plait sub --exec`. A message reaches it as standard input and environment
// variables, and never as part of its text.
#pragma once

#include <string>

#include <plait/message.hpp>

namespace plait::cli {

struct CommandOutcome {
  /// Empty if its status was 0. Otherwise the cause, such as "the command ended with status 3".
  std::string failure;
  /// If it was captured: without the last line's end, and no larger than a payload.
  std::string output;
};

/// Waits for the command, also through signals. Throws std::system_error if no shell can be
/// started.
CommandOutcome run_for_message(const std::string& command, const Message& message,
                               bool capture_output);

}  // namespace plait::cli
