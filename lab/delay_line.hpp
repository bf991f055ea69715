// One direction of one emulated connection: bytes wait their turn at a bottleneck, then travel for
// the link's delay. It reads no clock and touches no socket.
#pragma once

#include <deque>

#include "lab/shape.hpp"
#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/random.hpp"
#include "protocol/base/units.hpp"

namespace plait::lab {

class DelayLine {
 public:
  /// The most that is under way, as with a TCP window.
  static constexpr std::size_t capacity = 8 * MiB;
  /// The most that waits at the bottleneck, as the time that it takes to drain.
  static constexpr Duration queue_limit = 10ms;

  /// When the line takes more: never while it is full.
  [[nodiscard]] Instant takes_more_at() const;
  /// How much to push at a time, so that a slow link trickles.
  static std::size_t piece_size(const Shape& shape);
  /// No bytes stand for the end of the stream.
  void push(ByteView bytes, const Shape& shape, protocol::Random& random, Instant now);

  /// When `front` arrives: never if the line is empty.
  [[nodiscard]] Instant next_arrival() const {
    return pieces_.empty() ? never : pieces_.front().due;
  }
  [[nodiscard]] ByteView front() const { return pieces_.front().bytes; }
  /// Removes that much of `front`.
  void pop(std::size_t size);

 private:
  struct Piece {
    Instant due;
    Bytes bytes;
  };

  std::deque<Piece> pieces_;
  std::size_t held_ = 0;
  Instant bottleneck_free_;
};

}  // namespace plait::lab
