#include "faults/packet_link.hpp"

namespace plait::faults {

void PacketLink::set_shape(lab::Shape shape) {
  const std::scoped_lock lock(mutex_);
  shape_ = shape;
}

void PacketLink::cut() {
  const std::scoped_lock lock(mutex_);
  cut_ = true;
}

void PacketLink::heal() {
  const std::scoped_lock lock(mutex_);
  cut_ = false;
}

void PacketLink::block_udp(bool blocked) {
  const std::scoped_lock lock(mutex_);
  udp_blocked_ = blocked;
}

std::array<std::uint64_t, 2> PacketLink::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

std::array<std::uint64_t, 2> PacketLink::udp_bytes() const {
  const std::scoped_lock lock(mutex_);
  return udp_bytes_;
}

std::uint64_t PacketLink::dropped() const {
  const std::scoped_lock lock(mutex_);
  return dropped_;
}

std::optional<Instant> PacketLink::carry(std::size_t way, std::size_t size, bool udp, Instant now) {
  const std::scoped_lock lock(mutex_);
  bytes_[way] += size;
  if (udp) udp_bytes_[way] += size;
  const bool barred = cut_ || (udp && udp_blocked_);
  const auto arrival = barred ? std::nullopt : paths_[way].carry(size, shape_, random_, now);
  if (!arrival) ++dropped_;
  return arrival;
}

}  // namespace plait::faults
