// A child process that never outlives its parent, even one that is killed. The kernel ties it to
// the thread that started it, so start it from a thread that lasts. Failures throw
// std::system_error.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include "lab/descriptor.hpp"
#include "lab/wait.hpp"

namespace plait::lab {

struct Command {
  /// The program, which is looked up in PATH, and its arguments.
  std::vector<std::string> arguments;
  /// NAME=VALUE, over the parent's environment.
  std::vector<std::string> environment;
  /// All of standard input. Without it the input is a pipe, for `write_input`.
  std::optional<std::string> input = std::string();
  /// Standard error is appended to this file, if one is named.
  std::filesystem::path log;
};

/// What the child prints is kept in memory, so it never waits for a reader.
class Process {
 public:
  explicit Process(const Command& command);
  /// Kills the child if it still runs.
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Does nothing once the child has been waited for, when its id may be somebody else's.
  void signal(int number) const;
  /// The exit status, 128 plus the signal that ended it, or nothing if it is still running.
  std::optional<int> wait(Duration timeout = default_timeout);
  [[nodiscard]] bool running() { return !wait(0s); }

  void write_input(std::string_view text) const;
  void close_input() { input_ = Descriptor(); }

  /// Standard output and standard error so far.
  [[nodiscard]] std::string output() const;
  [[nodiscard]] std::string errors() const;
  /// Waits for the text to appear. False if the child ends, or the time passes, without it.
  [[nodiscard]] bool prints(std::string_view text, Duration timeout = default_timeout);
  [[nodiscard]] bool logs(std::string_view text, Duration timeout = default_timeout);

  /// Of a child that is running: user and system time of all threads, and resident bytes.
  [[nodiscard]] Duration cpu_time() const;
  [[nodiscard]] std::size_t resident_memory() const;
  [[nodiscard]] std::size_t peak_memory() const;

 private:
  bool shows(const Descriptor& file, off_t start, std::string_view text, Duration timeout);

  Descriptor input_;
  Descriptor output_;
  Descriptor errors_;
  /// Where this child's part of the log begins.
  off_t errors_start_;
  pid_t pid_ = 0;
  std::optional<int> status_;
};

struct Outcome {
  int status = 0;
  std::string output;
  std::string errors;
};

/// Runs a command to its end. Throws std::runtime_error if that takes too long.
Outcome run(const Command& command, Duration timeout = default_timeout);

/// The file of the running program.
std::filesystem::path own_executable();

}  // namespace plait::lab
