#include "lab/packet_path.hpp"

#include <cmath>

namespace plait::lab {
namespace {

Duration exponential(double mean_seconds, protocol::Random& random) {
  const double seconds = -mean_seconds * std::log1p(-random.fraction());
  return std::chrono::round<Duration>(std::min(seconds, 1e6) * 1s);
}

}  // namespace

std::optional<Instant> PacketPath::carry(std::size_t size, const Shape& shape,
                                         protocol::Random& random, Instant now) {
  // Even the shortest queue holds a few packets.
  const Duration queue =
      shape.queue > 0s ? shape.queue : std::max(short_queue, shape.rate.time_for(3 * segment_size));
  if (shape.rate.limited() && busy_until_ > now + queue) return std::nullopt;
  const Instant left = transmit(size, shape, now);
  if (loses(shape, random, left)) return std::nullopt;
  Instant arrival = left + shape.delay;
  if (shape.jitter > 0s) arrival += random.between(0s, shape.jitter);
  last_arrival_ = std::max(last_arrival_, arrival);
  const bool overtaken = shape.reorder > 0 && random.chance(shape.reorder);
  return overtaken ? last_arrival_ + random.between(0s, reorder_delay) : last_arrival_;
}

Instant PacketPath::transmit(std::size_t size, const Shape& shape, Instant now) {
  return busy_until_ = std::max(busy_until_, now) + shape.rate.time_for(size);
}

bool PacketPath::loses(const Shape& shape, protocol::Random& random, Instant when) {
  if (shape.loss <= 0 || shape.loss >= 1) return shape.loss >= 1;
  if (shape.burst == 0s) return random.chance(shape.loss);
  const double dark = protocol::to_seconds(shape.burst);
  const double light = dark * (1 - shape.loss) / shape.loss;
  // After a change of shape, or many spells in which nobody looked, the past has no bearing.
  const std::pair odds(shape.loss, shape.burst);
  if (std::exchange(drawn_with_, odds) != odds ||
      when - dark_until_ > 20 * shape.burst / shape.loss) {
    dark_from_ = when;
    dark_until_ = random.chance(shape.loss) ? when + exponential(dark, random) : when;
  }
  while (when >= dark_until_) {
    dark_from_ = dark_until_ + exponential(light, random);
    dark_until_ = dark_from_ + exponential(dark, random) + 1ns;
  }
  return when >= dark_from_;
}

/// As in Linux: the answer to a later packet reveals a first loss, a quarter of a round trip is
/// allowed for reordering (RACK, RFC 8985), and further losses wait for a timeout that doubles
/// (RFC 6298). A retransmission is taken to come after the spell that lost the packet.
Duration PacketPath::repair_time(std::size_t size, const Shape& shape, Duration round_trip,
                                 protocol::Random& random, Instant when) {
  constexpr Duration next_packet_after = 10ms;
  constexpr Duration shortest_timeout = 200ms;
  constexpr int most_losses = 10;
  int worst = 0;
  for (std::size_t first = 0; first < std::max<std::size_t>(size, 1); first += segment_size) {
    if (!loses(shape, random, when)) continue;
    int losses = 1;
    while (losses < most_losses && random.chance(shape.loss)) ++losses;
    worst = std::max(worst, losses);
  }
  if (worst == 0) return 0s;
  const int timeouts = (1 << (worst - 1)) - 1;
  return next_packet_after + round_trip * 5 / 4 + timeouts * (shortest_timeout + round_trip);
}

}  // namespace plait::lab
