// How `plait sub` prints: messages on standard output, and gaps on standard error.
#pragma once

#include <plait/events.hpp>
#include <plait/message.hpp>

#include "cli/sub_jobs.hpp"
#include "protocol/base/time.hpp"

namespace plait::cli {

/// The message as it is printed, with its line's end.
void append_message_line(std::string& out, const Message& message, bool json);

/// Gathers the lines of a burst into few writes. A job is acknowledged once its line is written.
class MessagePrinter {
 public:
  MessagePrinter(bool json, HeldJobs& jobs) : json_(json), jobs_(jobs) {}

  void print(const Message& message);
  void flush();

  [[nodiscard]] bool open() const { return open_; }
  /// Whether all that it was given has been written.
  [[nodiscard]] bool caught_up() const { return open_ && pending_.empty(); }
  /// In bytes.
  [[nodiscard]] std::uint64_t written() const { return written_; }

 private:
  /// Writes that many of the pending bytes.
  void write(std::size_t size);

  bool json_;
  HeldJobs& jobs_;
  bool open_ = true;
  std::string pending_;
  std::uint64_t written_ = 0;
};

/// Reports a gap at once, and sums the counted ones that follow it into one line a second.
class GapPrinter {
 public:
  GapPrinter() = default;
  GapPrinter(const GapPrinter&) = delete;
  GapPrinter& operator=(const GapPrinter&) = delete;
  ~GapPrinter() { flush(); }

  void add(const Gap& gap);
  void flush_if_due() {
    if (pending_ && std::chrono::steady_clock::now() >= quiet_until_) flush();
  }

 private:
  void flush();

  std::optional<Gap> pending_;
  Instant quiet_until_;
};

}  // namespace plait::cli
