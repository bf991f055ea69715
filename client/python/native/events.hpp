// How other threads tell Python what has happened. None of them ever calls it: they finish a Call,
// or queue an Event and make a descriptor readable.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>

#include <plait.h>

namespace plait::python {

struct FreeMessage {
  void operator()(plait_message* message) const { plait_message_free(message); }
};
using MessagePtr = std::unique_ptr<plait_message, FreeMessage>;

struct ConnectionChange {
  explicit ConnectionChange(const plait_connection& connection);

  bool connected, resumed, handed_over;
  std::string address, broker, reason;
};

struct Failure {
  plait_status status;
  std::string cause;
};

/// A watched Call is done.
struct Completion {
  std::uint64_t token;
  /// Why its message was refused, if it was.
  std::string refusal;
};

struct Closed {};

using Event = std::variant<ConnectionChange, Failure, Completion, Closed>;

/// One client's events. Python bounds the completions, by how many calls it watches.
class Events {
 public:
  /// Connection changes and failures that may wait for a slow handler; more are only counted.
  static constexpr std::size_t max_reports = 1024;

  Events();
  Events(const Events&) = delete;
  Events& operator=(const Events&) = delete;
  ~Events();

  void post(Event event);
  std::optional<Event> take();
  /// Readable while there is something to take.
  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// Writes to standard error the failures that Python will never take.
  void print_failures();

 private:
  const int descriptor_;
  std::mutex mutex_;
  std::deque<Event> queue_;
  std::size_t reports_ = 0;
  std::size_t dropped_ = 0;
};

struct Outcome {
  plait_status status = PLAIT_OK;
  /// The cause of a failure, or the answer.
  std::string text{};
  std::uint64_t number = 0;
  MessagePtr reply{};
};

/// The outcome of this thread's last call of the C interface.
Outcome outcome_of(plait_status status);

/// Something under way. To stop waiting for it is always safe, so any wait can be interrupted.
class Call {
 public:
  explicit Call(std::shared_ptr<Events> events) : events_(std::move(events)) {}

  void finish(Outcome outcome);
  /// Whether it is done within that time.
  bool wait(std::chrono::nanoseconds timeout);
  /// Posts a Completion when it is done, or now.
  void watch(std::uint64_t token);
  /// Null until it is done. From then on it belongs to the holder of the GIL.
  Outcome* outcome();

 private:
  void announce();

  const std::shared_ptr<Events> events_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::optional<Outcome> outcome_;
  std::optional<std::uint64_t> token_;
};

using CallPtr = std::shared_ptr<Call>;

}  // namespace plait::python
