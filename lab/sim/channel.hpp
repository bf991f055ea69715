// One direction of the network between two hosts, shared by every connection between them.
#pragma once

#include <functional>
#include <vector>

#include "lab/packet_path.hpp"
#include "lab/sim/traffic.hpp"
#include "lab/topology.hpp"
#include "protocol/base/units.hpp"

namespace plait::lab::sim {

using lab::Shape;

inline Shape shape_of(const Topology::Link& link, bool forward) {
  const Topology::Flaws& flaws = forward ? link.forward_flaws : link.backward_flaws;
  return {forward ? link.forward : link.backward, flaws.jitter, flaws.rate, flaws.loss};
}

struct Channel {
  /// A change applies to what is sent after it.
  Shape shape{.delay = 100us};
  /// Counted between brokers only.
  Traffic traffic;
  /// If set, it sees and may change each write.
  std::function<void(Bytes&)> tamper;

  /// If set, it says how many copies of each datagram set out.
  std::function<int(ByteView)> copies;

  /// Nothing arrives. Datagrams are lost, and TCP retransmits in vain.
  bool cut = false;
  /// What goes on when the cut heals.
  std::vector<std::function<void()>> stalled;
  PacketPath path;
};

}  // namespace plait::lab::sim
