// One publisher's messages on one topic, and one subscriber's record of them. A message follows
// from its number, so a record is a few counters however long the run.
#pragma once

#include <limits>

#include "sites.hpp"

namespace plait::soak {

/// Each message has the key `k`, which is its number modulo this.
inline constexpr std::int64_t key_count = 5;
/// The event time `ts` from one message to the next, and the real time too.
inline constexpr Duration event_step = 20ms;

inline constexpr std::string_view low_keys = "k < 2";
constexpr bool has_low_key(std::int64_t number) {
  return number % key_count < 2;
}

enum class Delivery { reliable, timely, durable };

struct Stream {
  [[nodiscard]] std::string payload(std::int64_t number) const;
  /// Nothing unless it is a payload of this stream, to the byte.
  [[nodiscard]] std::optional<std::int64_t> number_of(std::string_view text) const;
  [[nodiscard]] bool is_shaken() const { return publisher != nullptr && publisher->is_shaken(); }

  std::string topic;
  /// None for an MQTT client, whose broker is spared.
  Station* publisher = nullptr;
  Delivery delivery = Delivery::reliable;
  std::size_t padding = 60;
  /// Counted before the publish, so messages from this number on are still to be published.
  std::atomic<std::int64_t> published = 0;
  /// Subscribers are waited for until they have the messages below this.
  std::atomic<std::int64_t> awaited = 0;
};

using Streams = std::vector<const Stream*>;

class Trail {
 public:
  struct Step {
    bool is_wanted = true;
    /// It, or a later one, had arrived before.
    bool is_repeat = false;
    /// The wanted messages that it has passed over, and whether a gap was reported in their place.
    std::int64_t missing = 0;
    bool had_gap = false;
  };

  Trail(const Stream& stream, bool filtered) : stream_(&stream), filtered_(filtered) {}

  [[nodiscard]] const Stream& stream() const { return *stream_; }
  /// No message from this number on may be missed. Earlier ones may: before a subscription is
  /// confirmed, it gets just what its neighbours' filters have brought to its broker.
  void owe_from(std::int64_t number) { owed_ = std::max(number, last_ + 1); }
  void note_gap() { had_gap_ = true; }
  /// It stands for anything that was published so far, which may still be on its way.
  void note_lost_session();
  /// The hole before this message is owed a gap for a lost session.
  void await_gap(std::int64_t number) { unexplained_ = number - 1; }
  Step take(std::int64_t number);
  /// An awaited message that has not arrived, or one that is still owed its gap.
  [[nodiscard]] std::optional<std::int64_t> lacks() const;

 private:
  [[nodiscard]] bool wants(std::int64_t number) const { return !filtered_ || has_low_key(number); }

  const Stream* stream_;
  bool filtered_;
  bool had_gap_ = false;
  std::int64_t given_up_below_ = 0;
  std::optional<std::int64_t> unexplained_;
  std::int64_t last_ = -1;
  std::int64_t owed_ = std::numeric_limits<std::int64_t>::max();
};

}  // namespace plait::soak
