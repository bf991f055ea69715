// The bytes under way on one direction of one relayed connection, each piece with its time of
// arrival. A piece that is late holds up those behind it. It reads no clock and touches no socket.
#pragma once

#include <deque>

#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"
#include "protocol/base/time.hpp"

namespace plait::lab {

class DelayLine {
 public:
  /// The most that is under way, as with a TCP window.
  static constexpr std::size_t capacity = 8 * MiB;

  [[nodiscard]] bool full() const { return held_ >= capacity; }
  /// No bytes stand for the end of the stream.
  void push(ByteView bytes, Instant arrival) {
    pieces_.push_back({arrival, Bytes(bytes)});
    held_ += bytes.size();
  }

  /// When `front` arrives: never if the line is empty.
  [[nodiscard]] Instant next_arrival() const {
    return pieces_.empty() ? never : pieces_.front().due;
  }
  [[nodiscard]] ByteView front() const { return pieces_.front().bytes; }
  /// Removes that much of `front`.
  void pop(std::size_t size) {
    held_ -= size;
    if (pieces_.front().bytes.erase(0, size).empty()) pieces_.pop_front();
  }

 private:
  struct Piece {
    Instant due;
    Bytes bytes;
  };

  std::deque<Piece> pieces_;
  std::size_t held_ = 0;
};

}  // namespace plait::lab
