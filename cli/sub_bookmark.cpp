#include "cli/sub_bookmark.hpp"

#include <thread>

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/output.hpp"
#include "cli/stop_signal.hpp"

namespace plait::cli {
namespace {

constexpr Duration save_interval = 200ms;
/// Some programs read a pipe only once its writer has ended.
constexpr Duration reader_patience = 2s;

bool output_is_pipe() {
  struct stat output{};
  return ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
}

}  // namespace

Bookmark::Bookmark(Client& client, const Subscription& subscription, std::string name)
    : client_(client),
      subscription_(subscription),
      name_(std::move(name)),
      piped_(output_is_pipe()) {
  mark(0);
}

void Bookmark::mark(std::uint64_t written) {
  if (name_.empty()) return;
  if (marks_.empty() || marks_.back().written < written) marks_.push_back({written, {}});
  marks_.back().position = subscription_.position();
}

std::uint64_t Bookmark::unread() const {
  int bytes = 0;
  if (piped_) ::ioctl(STDOUT_FILENO, FIONREAD, &bytes);
  return std::min<std::uint64_t>(bytes, marks_.back().written);
}

void Bookmark::pass(std::uint64_t taken) {
  while (marks_.size() > 1 && marks_[1].written <= taken) marks_.pop_front();
}

void Bookmark::save() {
  const std::uint64_t written = marks_.back().written;
  if (!piped_) {
    pass(written);
  } else if (!output_closed()) {
    // A reader is at work on what it read last. It counts as through with that once it has outlived
    // an interval, and has read on or has nothing more to read.
    const std::uint64_t taken = written - unread();
    const std::uint64_t before = std::exchange(taken_, taken);
    if (taken > 0) pass(std::min(before, taken == written ? taken : taken - 1));
  }
  try {
    store(1s);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): finish() throws if it lasts.
  }
  due_ = std::chrono::steady_clock::now() + save_interval;
}

bool Bookmark::await_reader() const {
  Instant deadline = std::chrono::steady_clock::now() + reader_patience;
  for (std::uint64_t left = unread(); left > 0;) {
    if (output_closed()) return unread() == 0;
    const Instant now = std::chrono::steady_clock::now();
    if (now >= deadline) break;
    std::this_thread::sleep_for(2ms);
    const std::uint64_t before = std::exchange(left, unread());
    if (left < before && !stop_requested()) deadline = now + reader_patience;
  }
  return true;
}

void Bookmark::finish(bool left_early) {
  if (name_.empty()) return;
  if (!left_early && await_reader()) pass(marks_.back().written);
  store(10s);
}

void Bookmark::store(Duration timeout) {
  const std::string& position = marks_.front().position;
  if (position == saved_) return;
  // Subscription::acknowledge() knows only the place after the last message that was taken.
  client_.request("name acknowledge", {{"name", name_}, {"position", position}}, timeout);
  saved_ = position;
}

}  // namespace plait::cli
