// Sockets on 127.0.0.1, the only address that the lab binds or dials. Failures throw
// std::system_error.
#pragma once

#include <cstdint>
#include <span>

#include <poll.h>
#include <sys/socket.h>

#include "lab/descriptor.hpp"
#include "protocol/base/time.hpp"

namespace plait::lab {

/// `flags` are those of socket(2), such as SOCK_NONBLOCK.
Descriptor tcp_socket(int flags = 0);
/// It never blocks.
Descriptor udp_socket();
void set_option(const Descriptor& socket, int level, int name, int value);

/// Returns the port, which for 0 is any that is free.
std::uint16_t bind_loopback(const Descriptor& socket, std::uint16_t port = 0);
/// False if the dial failed. That of a non-blocking socket may still fail later.
[[nodiscard]] bool connect_loopback(const Descriptor& socket, std::uint16_t port);

/// Waits to the microsecond, where poll(2) would round to a millisecond.
void poll_until(std::span<pollfd> sockets, Instant deadline);

}  // namespace plait::lab
