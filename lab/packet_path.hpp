// The fate of each packet on one direction of an emulated link: a drop-tail queue at a bottleneck,
// then loss, delay and reordering. Spells of loss follow Gilbert's model (1960) in continuous time.
// It reads no clock and touches no socket.
#pragma once

#include <optional>
#include <utility>

#include "lab/shape.hpp"
#include "protocol/base/random.hpp"

namespace plait::lab {

class PacketPath {
 public:
  /// The queue of a shape that names none.
  static constexpr Duration short_queue = 50ms;
  /// A reordered packet is up to this much late.
  static constexpr Duration reorder_delay = 10ms;
  /// TCP's payload in a full packet.
  static constexpr std::size_t segment_size = 1448;

  /// When a packet of that size, with its headers, arrives. Nothing if it is lost.
  std::optional<Instant> carry(std::size_t size, const Shape& shape, protocol::Random& random,
                               Instant now);

  // The steps of that, for a stream that shares the link and repairs its own losses.

  /// Queues that many bytes, and returns when they have left the bottleneck.
  Instant transmit(std::size_t size, const Shape& shape, Instant now);
  /// Whether a packet that leaves the bottleneck at `when` is lost.
  bool loses(const Shape& shape, protocol::Random& random, Instant when);
  /// The delay that loss adds to TCP's bytes which leave the bottleneck at `when`.
  Duration repair_time(std::size_t size, const Shape& shape, Duration round_trip,
                       protocol::Random& random, Instant when);
  /// When the queue will be empty.
  [[nodiscard]] Instant busy_until() const { return busy_until_; }

 private:
  Instant busy_until_;
  Instant last_arrival_;
  /// The present or next spell of loss.
  Instant dark_from_;
  Instant dark_until_;
  /// The loss and the burst with which it was drawn.
  std::pair<double, Duration> drawn_with_;
};

}  // namespace plait::lab
