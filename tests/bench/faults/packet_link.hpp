// One link of a PacketNetwork: it decides the fate of each IP packet, and counts them. Call it from
// any thread.
#pragma once

#include <mutex>

#include "faults/link.hpp"
#include "lab/packet_path.hpp"

namespace plait::faults {

class PacketLink final : public Link {
 public:
  PacketLink(lab::Shape shape, std::uint64_t seed) : shape_(shape), random_(seed) {}

  void set_shape(lab::Shape shape) override;
  void cut() override;
  void heal() override;
  /// Drops UDP alone, as a firewall might.
  void block_udp(bool blocked);

  /// All that has entered the link, lost or not, with its IP headers.
  [[nodiscard]] std::array<std::uint64_t, 2> bytes() const override;
  /// The part of that which was UDP.
  [[nodiscard]] std::array<std::uint64_t, 2> udp_bytes() const;
  /// Packets, for any reason.
  [[nodiscard]] std::uint64_t dropped() const;

  /// When the packet arrives, or nothing if it is dropped. Way 0 is from the site that dials.
  std::optional<Instant> carry(std::size_t way, std::size_t size, bool udp, Instant now);

 private:
  mutable std::mutex mutex_;
  lab::Shape shape_;
  bool cut_ = false;
  bool udp_blocked_ = false;
  std::array<lab::PacketPath, 2> paths_;
  protocol::Random random_;
  std::array<std::uint64_t, 2> bytes_{};
  std::array<std::uint64_t, 2> udp_bytes_{};
  std::uint64_t dropped_ = 0;
};

}  // namespace plait::faults
