// A link that carries IP packets, so that the brokers' own TCP meets its delay and its losses.
//
// It is a TUN device with a mirror behind it. What 127.0.0.1 sends to the mirror's address comes
// back after the delay with the two addresses swapped, which leaves every checksum right. So both
// brokers take the mirror for the other. nftables drops packets as they come back, where no sender
// can be told.
#pragma once

#include <mutex>
#include <thread>

#include "faults/link.hpp"
#include "faults/network_namespace.hpp"

namespace plait::faults {

class PacketLink final : public Link {
 public:
  /// What waits at a narrow link, as the time that it takes to drain. More is dropped.
  static constexpr Duration buffer = 100ms;

  /// `number`, from 1 to 254, is unique in the namespace.
  PacketLink(NetworkNamespace& network, std::size_t number, std::uint16_t port, lab::Shape shape);

  [[nodiscard]] protocol::Address address() const override { return {mirror_, port_}; }
  void set_shape(lab::Shape shape) override;
  void cut() override { set_loss(100); }
  void heal() override { set_loss(0); }
  /// With the headers of IP and TCP.
  [[nodiscard]] std::array<std::uint64_t, 2> bytes() const override;

  /// Of the packets each way, at random.
  void set_loss(int percent);
  /// The packets that nftables has dropped.
  [[nodiscard]] std::uint64_t dropped();

 private:
  void run(const std::stop_token& stop);
  void take_packets();
  /// Returns when the next one is due.
  Instant return_packets();

  NetworkNamespace& network_;
  /// Of the device, and of its table in nftables.
  std::string name_;
  std::string mirror_;
  std::uint16_t port_;
  lab::Descriptor device_;

  mutable std::mutex mutex_;
  lab::Shape shape_;
  std::array<lab::DelayLine, 2> lines_;
  std::array<std::uint64_t, 2> bytes_{};
  protocol::Random random_{1};

  std::jthread thread_;
};

}  // namespace plait::faults
