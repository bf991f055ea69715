// A NAT on loopback that meddles with the datagrams between one dialler and one listener. It has no
// thread: nothing passes except in `pump`.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <vector>

#include <netinet/in.h>
#include <sys/socket.h>

#include "lab/descriptor.hpp"
#include "protocol/base/bytes.hpp"
#include "protocol/base/limits.hpp"

namespace plait::testing {

/// A UDP socket on 127.0.0.1 that never blocks.
class RawUdp {
 public:
  /// Port 0 is any that is free. Throws std::system_error.
  explicit RawUdp(std::uint16_t port = 0) {
    const int buffer_size = 4 * MiB;
    ::setsockopt(descriptor(), SOL_SOCKET, SO_RCVBUF, &buffer_size, sizeof buffer_size);
    sockaddr_in own = loopback(port);
    socklen_t size = sizeof own;
    lab::checked(::bind(descriptor(), reinterpret_cast<sockaddr*>(&own), size), "bind");
    ::getsockname(descriptor(), reinterpret_cast<sockaddr*>(&own), &size);
    port_ = ntohs(own.sin_port);
  }

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  [[nodiscard]] std::uint16_t port() const { return port_; }
  /// The port from which the last datagram came.
  [[nodiscard]] std::uint16_t sender() const { return sender_; }

  void send(std::uint16_t port, ByteView bytes) const {
    const sockaddr_in to = loopback(port);
    ::sendto(descriptor(), bytes.data(), bytes.size(), 0, reinterpret_cast<const sockaddr*>(&to),
             sizeof to);
  }

  std::optional<Bytes> receive() {
    std::array<char, 4 * KiB> buffer;
    sockaddr_in from{};
    socklen_t size = sizeof from;
    const ssize_t got = ::recvfrom(descriptor(), buffer.data(), buffer.size(), 0,
                                   reinterpret_cast<sockaddr*>(&from), &size);
    if (got < 0) return std::nullopt;
    sender_ = ntohs(from.sin_port);
    return Bytes(buffer.data(), got);
  }

 private:
  static sockaddr_in loopback(std::uint16_t port) {
    return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  }

  lab::Descriptor socket_{
      lab::checked(::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), "socket")};
  std::uint16_t port_ = 0;
  std::uint16_t sender_ = 0;
};

/// Gives the datagrams that go on in place of one.
using Meddler = std::function<std::vector<Bytes>(const Bytes&)>;

class UdpRelay {
 public:
  struct Way {
    /// Without one, every datagram passes.
    Meddler meddler;
    /// What has entered.
    std::size_t datagrams = 0;
    std::size_t largest = 0;
  };

  explicit UdpRelay(std::uint16_t target, std::uint16_t port = 0) : target_(target), front_(port) {}

  [[nodiscard]] std::uint16_t port() const { return front_.port(); }
  [[nodiscard]] std::array<int, 2> descriptors() const {
    return {front_.descriptor(), back_.descriptor()};
  }

  /// Each direction gets a copy of its own.
  void meddle(const Meddler& meddler) { to_listener.meddler = to_dialler.meddler = meddler; }
  /// The listener sees another port from now on, and what it sends to the old one is lost.
  void rebind() { back_ = RawUdp(); }

  void pump() {
    pass(front_, to_listener, back_, target_);
    pass(back_, to_dialler, front_, front_.sender());
  }

  Way to_listener;
  Way to_dialler;

 private:
  static void pass(RawUdp& from, Way& way, const RawUdp& by, std::uint16_t to) {
    while (const std::optional<Bytes> datagram = from.receive()) {
      ++way.datagrams;
      way.largest = std::max(way.largest, datagram->size());
      for (const Bytes& each : way.meddler ? way.meddler(*datagram) : std::vector{*datagram})
        by.send(to, each);
    }
  }

  std::uint16_t target_;
  RawUdp front_;
  RawUdp back_;
};

}  // namespace plait::testing
