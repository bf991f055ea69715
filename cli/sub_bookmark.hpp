// What `plait sub --name` saves, a few times a second: the place up to which messages have been
// dealt with. A line that still lies in a pipe has not been, as its reader may fail first.
#pragma once

#include <deque>

#include <plait/client.hpp>

#include "protocol/base/time.hpp"

namespace plait::cli {

class Bookmark {
 public:
  /// With no `name` it does nothing. Nothing has been taken from the confirmed subscription yet.
  Bookmark(Client& client, const Subscription& subscription, std::string name);

  /// Every message so far has been handled, or lies in the first `written` bytes of the output.
  void mark(std::uint64_t written);
  [[nodiscard]] bool due() const {
    return !name_.empty() && std::chrono::steady_clock::now() >= due_;
  }
  /// A failure is left for the next time.
  void save();
  /// Lets a pipe's reader catch up, unless it has `left_early`, and saves. Throws Error.
  void finish(bool left_early);

 private:
  struct Mark {
    std::uint64_t written;
    std::string position;
  };

  /// The bytes that wait in the pipe, if the output is one.
  [[nodiscard]] std::uint64_t unread() const;
  /// Whether the reader takes the rest, or at least stays to do so later.
  [[nodiscard]] bool await_reader() const;
  /// Drops the marks before the last one that lies within `taken` bytes.
  void pass(std::uint64_t taken);
  void store(Duration timeout);

  Client& client_;
  const Subscription& subscription_;
  std::string name_;
  bool piped_;
  /// The first is the one to save.
  std::deque<Mark> marks_;
  /// How much of the output the reader had taken at the last save.
  std::uint64_t taken_ = 0;
  std::string saved_;
  Instant due_;
};

}  // namespace plait::cli
