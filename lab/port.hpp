// A free loopback port for a server that has yet to start, or that will restart.
#pragma once

#include "lab/socket.hpp"
#include "protocol/base/address.hpp"

namespace plait::lab {

/// While this lives, the kernel does not hand the port out as an ephemeral one. A server that sets
/// SO_REUSEADDR can listen on it, and without a server a dial is refused.
class ReservedPort {
 public:
  /// UDP has no such way to share a port, so a server can bind that only after `release_udp`.
  enum class Udp : std::uint8_t { free, held };

  explicit ReservedPort(Udp udp) : pair_(bind_port_pair(shared_socket)) {
    if (udp == Udp::free) release_udp();
  }
  ReservedPort() : ReservedPort(Udp::free) {}

  void release_udp() { pair_.udp = {}; }

  [[nodiscard]] std::uint16_t number() const { return pair_.number; }
  [[nodiscard]] protocol::Address address() const { return {"127.0.0.1", number()}; }

 private:
  static Descriptor shared_socket() {
    Descriptor socket = tcp_socket();
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    return socket;
  }

  PortPair pair_;
};

}  // namespace plait::lab
