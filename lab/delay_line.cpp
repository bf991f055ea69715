#include "lab/delay_line.hpp"

namespace plait::lab {

Instant DelayLine::takes_more_at() const {
  return held_ >= capacity ? never : bottleneck_free_ - queue_limit;
}

std::size_t DelayLine::piece_size(const Shape& shape) {
  constexpr std::size_t largest = 64 * KiB;
  if (!shape.rate.limited()) return largest;
  const std::size_t bytes_per_millisecond = shape.rate.bits_per_second / 8000;
  return std::clamp<std::size_t>(bytes_per_millisecond, 64, largest);
}

void DelayLine::push(ByteView bytes, const Shape& shape, protocol::Random& random, Instant now) {
  bottleneck_free_ = std::max(bottleneck_free_, now) + shape.rate.time_for(bytes.size());
  pieces_.push_back(
      {bottleneck_free_ + shape.delay + random.between(0s, shape.jitter), Bytes(bytes)});
  held_ += bytes.size();
}

void DelayLine::pop(std::size_t size) {
  held_ -= size;
  if (pieces_.front().bytes.erase(0, size).empty()) pieces_.pop_front();
}

}  // namespace plait::lab
