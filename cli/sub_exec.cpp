#include "cli/sub_exec.hpp"

#include <array>
#include <csignal>
#include <vector>

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lab/descriptor.hpp"
#include "protocol/base/limits.hpp"

namespace plait::cli {
namespace {

/// A file and not a pipe, so that it does not matter whether or when the command reads it.
lab::Descriptor payload_file(std::string_view payload) {
  lab::Descriptor file(lab::checked(::memfd_create("payload", MFD_CLOEXEC), "memfd_create"));
  lab::write_fully(file, payload, "cannot keep the payload for the command");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

/// `output` is -1 to share this process's.
pid_t start_shell(std::string command, const Message& message, int input, int output) {
  std::string topic = fmt::format("PLAIT_TOPIC={}", message.topic());
  std::string tries = fmt::format("PLAIT_TRIES={}", message.tries());
  std::vector<char*> variables{topic.data(), tries.data()};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (!variable.starts_with("PLAIT_TOPIC=") && !variable.starts_with("PLAIT_TRIES="))
      variables.push_back(*entry);
  }
  variables.push_back(nullptr);
  std::string shell = "sh";
  std::string flag = "-c";
  const std::array<char*, 4> words{shell.data(), flag.data(), command.data(), nullptr};

  posix_spawn_file_actions_t files;
  ::posix_spawn_file_actions_init(&files);
  ::posix_spawn_file_actions_adddup2(&files, input, STDIN_FILENO);
  if (output >= 0) ::posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
  // A command that outlived this process would otherwise keep its connection, and so its jobs.
  ::posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  // This process ignores SIGPIPE, which a command does not expect.
  sigset_t restored;
  ::sigemptyset(&restored);
  ::sigaddset(&restored, SIGPIPE);
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setsigdefault(&attributes, &restored);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  pid_t child = 0;
  const int cause =
      ::posix_spawn(&child, "/bin/sh", &files, &attributes, words.data(), variables.data());
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&files);
  if (cause != 0) throw std::system_error(cause, std::generic_category(), "cannot start /bin/sh");
  return child;
}

/// To its end, or until there is more than `limit`.
std::string read_command_output(const lab::Descriptor& pipe, std::size_t limit) {
  std::string text;
  std::array<char, 16384> piece{};
  while (text.size() <= limit) {
    const ssize_t size = ::read(pipe.get(), piece.data(), piece.size());
    if (size < 0 && errno == EINTR) continue;
    if (lab::checked(size, "cannot read the command's output") == 0) break;
    text.append(piece.data(), size);
  }
  return text;
}

std::string await_failure(pid_t child) {
  int status = 0;
  while (::waitpid(child, &status, 0) < 0) {
    if (errno != EINTR)
      throw std::system_error(errno, std::generic_category(), "cannot wait for the command");
  }
  if (WIFSIGNALED(status))
    return fmt::format("the command was ended by signal {}", WTERMSIG(status));
  if (WEXITSTATUS(status) == 0) return {};
  return fmt::format("the command ended with status {}", WEXITSTATUS(status));
}

}  // namespace

CommandOutcome run_for_message(const std::string& command, const Message& message,
                               bool capture_output) {
  // If a parent has left it ignored, no status could be had.
  std::signal(SIGCHLD, SIG_DFL);
  const lab::Descriptor input = payload_file(message.payload());
  if (!capture_output) return {await_failure(start_shell(command, message, input.get(), -1)), {}};

  std::array<int, 2> ends{};
  lab::checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
  lab::Descriptor reader(ends[0]);
  const pid_t child = start_shell(command, message, input.get(), lab::Descriptor(ends[1]).get());
  std::string output = read_command_output(reader, protocol::max_payload_size + 1);
  reader = lab::Descriptor();
  std::string failure = await_failure(child);
  if (output.ends_with('\n')) output.pop_back();
  if (output.size() <= protocol::max_payload_size) return {std::move(failure), std::move(output)};
  return {fmt::format("the command printed more than {} MiB", protocol::max_payload_size / MiB),
          {}};
}

}  // namespace plait::cli
