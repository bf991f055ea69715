// What one consumer, a site or a client, has yet to take, and whether its publishers wait for it.
//
// Nobody waits until the backlog has reached its capacity: its buffer, and its share of the store.
// The consumer is then *backed up*: its publishers may add one byte for every two that it takes,
// until the backlog is down to its window, and one for one from there on. So a pause costs the
// publishers nothing, and a consumer that is slow for good has a short queue. It is backed up until
// its publishers leave the window half empty.
//
// A consumer that takes nothing for `stuck_after` is *stuck*: nobody waits for it, and its owner
// drops what exceeds the capacity. With a minimum pace the time left is a token bucket, which
// waiting drains and taking bytes refills.
#pragma once

#include "qos/memory.hpp"
#include "qos/options.hpp"

namespace plait::qos {

class Backlog {
 public:
  Backlog(std::size_t window, std::size_t buffer, const Options& options, const Memory& memory)
      : window_(window),
        buffer_(buffer),
        capacity_(buffer),
        options_(&options),
        memory_(&memory),
        time_left_(options.stuck_after) {}

  void add(std::size_t bytes, Instant now);
  /// The consumer took these.
  void take(std::size_t bytes, Instant now);
  /// These were dropped.
  void discard(std::size_t bytes, Instant now);
  /// The same messages now count differently.
  void recount(std::size_t before, std::size_t after) { bytes_ = bytes_ - before + after; }
  /// The consumer has taken a message, though that has freed nothing yet.
  void handle_progress(Instant now) { take(0, now); }
  /// Resets the timeout: the consumer is itself waiting, for somebody who is not stuck.
  void excuse(Instant now);
  /// The consumer is known to be away, so it is stuck from now on.
  void give_up();
  /// Everything has reached the consumer, so no large message is still on its way.
  void handle_arrival(Instant now);
  // For a backlog that goes on in the store. `in_flight` bytes have been sent, and stay in memory.

  /// Whether the store takes what the buffer cannot.
  void set_spilling(bool on);
  /// So many of its bytes have gone to the store (1), or are no longer there (-1).
  void count_spilled(std::size_t bytes, int sign) {
    spilled_ = sign > 0 ? spilled_ + bytes : spilled_ - bytes;
    // Pages that a restart brings back show that the store is in use.
    if (sign > 0 && bytes > 0) set_spilling(true);
  }
  [[nodiscard]] std::size_t spilled() const { return spilled_; }
  [[nodiscard]] std::size_t resident() const { return bytes_ - spilled_; }
  /// `mark` is how much may wait in memory while there is plenty of that.
  [[nodiscard]] bool wants_to_spill(std::size_t in_flight, std::size_t mark) const;
  /// How many bytes may be added before the store has to catch up. SIZE_MAX unless that is near.
  [[nodiscard]] std::size_t room_for_store(std::size_t in_flight, std::size_t mark) const;

  void advance(Instant now);
  /// When a consumer that slows its publishers stops doing so, unless something happens first.
  [[nodiscard]] Instant next_deadline() const;

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t window() const { return window_; }
  [[nodiscard]] std::size_t buffer() const { return buffer_; }
  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  [[nodiscard]] bool half_full() const { return 2 * bytes_ >= window_; }
  /// Of the window that memory can afford now.
  [[nodiscard]] bool fills_half_window(std::size_t bytes) const {
    return 2 * bytes >= affordable(window_);
  }
  [[nodiscard]] bool stuck() const { return stuck_; }
  [[nodiscard]] bool slows_publishers() const { return backed_up_ && !stuck_; }
  /// How many bytes its publishers may add before they wait.
  [[nodiscard]] std::size_t room() const;

 private:
  /// The window and the capacity shrink while memory is short.
  [[nodiscard]] std::size_t affordable(std::size_t bytes) const;
  /// How much may wait in memory for the store.
  [[nodiscard]] std::size_t spill_limit(std::size_t mark) const;
  [[nodiscard]] bool calm() const { return !fills_half_window(bytes_); }
  [[nodiscard]] Duration grace() const;
  void earn(Duration time);

  std::size_t window_;
  std::size_t buffer_;
  std::size_t capacity_;
  const Options* options_;
  const Memory* memory_;

  std::size_t bytes_ = 0;
  std::size_t spilled_ = 0;
  /// Stands in for the window while the consumer catches up.
  std::size_t allowance_ = 0;
  std::size_t largest_ = 0;
  Duration time_left_;
  Instant updated_;
  Instant calm_since_;
  bool spilling_ = false;
  bool backed_up_ = false;
  bool stuck_ = false;
};

}  // namespace plait::qos
