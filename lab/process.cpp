#include "lab/process.hpp"

#include <array>
#include <csignal>
#include <ctime>
#include <fstream>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace plait::lab {
namespace {

Descriptor memory_file() {
  return Descriptor(checked(::memfd_create("plait", MFD_CLOEXEC), "memfd_create"));
}

Descriptor log_file(const std::filesystem::path& path) {
  constexpr int flags = O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC;
  return Descriptor(checked(::open(path.c_str(), flags, 0600), path.c_str()));
}

/// The end to read, then the end to write.
std::pair<Descriptor, Descriptor> make_pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "pipe");
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string read_from(const Descriptor& file, off_t start) {
  std::string text;
  std::array<char, 16384> piece{};
  while (const ssize_t size =
             checked(::pread(file.get(), piece.data(), piece.size(), start), "read")) {
    text.append(piece.data(), size);
    start += size;
  }
  return text;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers(strings.size() + 1);
  std::ranges::transform(strings, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

std::vector<std::string> environment_with(const std::vector<std::string>& changes) {
  std::vector<std::string> variables = changes;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    const auto replaces = [name = variable.substr(0, variable.find('=') + 1)](const auto& change) {
      return change.starts_with(name);
    };
    if (std::ranges::none_of(changes, replaces)) variables.emplace_back(variable);
  }
  return variables;
}

pid_t spawn(const Command& command, const std::array<int, 3>& streams) {
  // Other threads may hold the allocator's lock at the fork, so the child gets everything
  // ready-made.
  std::vector<std::string> arguments = command.arguments;
  std::vector<std::string> environment = environment_with(command.environment);
  const std::vector<char*> argv = c_strings(arguments);
  const std::vector<char*> envp = c_strings(environment);
  auto [failure, failure_writer] = make_pipe();
  const pid_t parent = ::getpid();

  const pid_t child = checked(::fork(), "fork");
  if (child == 0) {
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != parent) ::_exit(1);
    // In a group of its own it does not see the terminal's Ctrl-C: the parent decides how it ends.
    ::setpgid(0, 0);
    for (int stream = 0; stream < 3; ++stream) ::dup2(streams[stream], stream);
    ::close_range(3, ~0U, CLOSE_RANGE_CLOEXEC);
    ::execvpe(argv[0], argv.data(), envp.data());
    const int cause = errno;
    ::_exit(::write(failure_writer.get(), &cause, sizeof cause) > 0 ? 127 : 126);
  }

  failure_writer = Descriptor();
  if (int cause = 0; ::read(failure.get(), &cause, sizeof cause) > 0) {
    ::waitpid(child, nullptr, 0);
    throw std::system_error(cause, std::generic_category(), "cannot start " + arguments[0]);
  }
  return child;
}

}  // namespace

Process::Process(const Command& command)
    : output_(memory_file()),
      errors_(command.log.empty() ? memory_file() : log_file(command.log)),
      errors_start_(::lseek(errors_.get(), 0, SEEK_END)) {
  Descriptor input;
  if (command.input) {
    input = memory_file();
    write_fully(input, *command.input, "write");
    ::lseek(input.get(), 0, SEEK_SET);
  } else {
    std::tie(input, input_) = make_pipe();
  }
  pid_ = spawn(command, {input.get(), output_.get(), errors_.get()});
}

Process::~Process() {
  if (status_) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

std::optional<int> Process::wait(Duration timeout) {
  int raw = 0;
  const auto ended = [&] { return checked(::waitpid(pid_, &raw, WNOHANG), "waitpid") != 0; };
  if (!status_ && eventually(ended, timeout)) {
    status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : 128 + WTERMSIG(raw);
  }
  return status_;
}

void Process::write_input(std::string_view text) const {
  write_fully(input_, text, "write");
}

std::string Process::output() const {
  return read_from(output_, 0);
}

std::string Process::errors() const {
  return read_from(errors_, errors_start_);
}

bool Process::prints(std::string_view text, Duration timeout) {
  return shows(output_, 0, text, timeout);
}

bool Process::logs(std::string_view text, Duration timeout) {
  return shows(errors_, errors_start_, text, timeout);
}

bool Process::shows(const Descriptor& file, off_t start, std::string_view text, Duration timeout) {
  const auto there = [&] { return read_from(file, start).find(text) != std::string::npos; };
  return eventually([&] { return there() || !running(); }, timeout) && there();
}

Duration Process::cpu_time() const {
  clockid_t clock{};
  if (const int cause = ::clock_getcpuclockid(pid_, &clock); cause != 0) {
    throw std::system_error(cause, std::generic_category(), "clock_getcpuclockid");
  }
  timespec time{};
  checked(::clock_gettime(clock, &time), "clock_gettime");
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

std::size_t Process::resident_memory() const {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  if (!(std::ifstream(fmt::format("/proc/{}/statm", pid_)) >> mapped >> resident)) {
    throw std::system_error(std::make_error_code(std::errc::no_such_process), "resident memory");
  }
  return resident * ::sysconf(_SC_PAGESIZE);
}

std::size_t Process::peak_memory() const {
  std::ifstream status(fmt::format("/proc/{}/status", pid_));
  std::size_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) return 1024 * kibibytes;
  }
  throw std::system_error(std::make_error_code(std::errc::no_such_process), "peak memory");
}

Outcome run(const Command& command, Duration timeout) {
  Process process(command);
  const std::optional<int> status = process.wait(timeout);
  if (!status) {
    throw std::runtime_error(
        fmt::format("{} did not end in time: {}", command.arguments[0], process.errors()));
  }
  return {*status, process.output(), process.errors()};
}

std::filesystem::path own_executable() {
  return std::filesystem::read_symlink("/proc/self/exe");
}

}  // namespace plait::lab
