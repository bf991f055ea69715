// How one direction of an emulated link treats what crosses it. The simulator, the relay and the
// benchmarks' packet links all go by this.
#pragma once

#include "protocol/base/time.hpp"
#include "protocol/base/units.hpp"

namespace plait::lab {

struct Shape {
  /// One way.
  Duration delay{};
  /// Up to this much more, at random. It changes no order.
  Duration jitter{};
  protocol::Bandwidth rate;
  /// The share of packets lost or, with a `burst`, of the time for which all are.
  double loss = 0;
  /// The mean length of a spell of loss. Zero loses each packet by itself.
  Duration burst{};
  /// The most that waits for the `rate`, as the time that it takes to drain. Zero is a short queue.
  Duration queue{};
  /// The share of packets that are held back, so that later ones overtake them.
  double reorder = 0;

  bool operator==(const Shape&) const = default;
};

}  // namespace plait::lab
