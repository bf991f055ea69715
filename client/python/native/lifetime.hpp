// A client's life beside the interpreter's. Whatever the C interface can only wait for runs on a
// thread of its own, closing included. The clients that are still open when the interpreter has
// ended are closed then, so that `atexit` handlers and daemon threads can use them to the last.
#pragma once

#include <atomic>
#include <functional>

#include "events.hpp"

namespace plait::python {

/// Counts the forks that led to this process. What was made before the last has lost its threads,
/// and its locks may be held for ever: it is neither used nor freed.
unsigned generation();
/// Call once, before the first Link is made.
void watch_forks();
/// Closes every client, and waits for little more than the longest close_timeout.
void close_all();

/// The C client, as Python's object and the calls under way share it.
class Link : public std::enable_shared_from_this<Link> {
 public:
  static std::shared_ptr<Link> make(plait_duration close_timeout);
  explicit Link(plait_duration close_timeout) : close_timeout_(close_timeout) {}
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link();

  [[nodiscard]] const std::shared_ptr<Events>& events() const { return events_; }
  /// Null until connect() has succeeded.
  [[nodiscard]] plait_client* client() const { return client_; }
  [[nodiscard]] plait_duration close_timeout() const { return close_timeout_; }

  /// Runs `work` on a thread that keeps this alive.
  CallPtr start(std::function<Outcome()> work);
  /// Waits, so it is work for start(). It sets the handlers.
  Outcome connect(plait_client_options options);
  /// The outcome's number counts the messages that stayed unacknowledged. Later calls give the
  /// same.
  CallPtr close(plait_duration timeout);
  /// Python has let go. Closes and frees without making the caller wait.
  static void release(std::shared_ptr<Link> link);

 private:
  Outcome close_now(plait_duration timeout);

  const plait_duration close_timeout_;
  const std::shared_ptr<Events> events_ = std::make_shared<Events>();
  std::atomic<plait_client*> client_ = nullptr;
  std::mutex mutex_;
  CallPtr closing_;
};

}  // namespace plait::python
