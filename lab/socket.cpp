#include "lab/socket.hpp"

#include <netinet/in.h>

namespace plait::lab {
namespace {

sockaddr_in loopback(std::uint16_t port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

Descriptor tcp_socket(int flags) {
  return Descriptor(checked(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | flags, 0), "socket"));
}

Descriptor udp_socket() {
  return Descriptor(
      checked(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "socket"));
}

void set_option(const Descriptor& socket, int level, int name, int value) {
  checked(::setsockopt(socket.get(), level, name, &value, sizeof value), "setsockopt");
}

std::uint16_t bind_loopback(const Descriptor& socket, std::uint16_t port) {
  sockaddr_in address = loopback(port);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  checked(::bind(socket.get(), generic, size), "bind");
  checked(::getsockname(socket.get(), generic, &size), "getsockname");
  return ntohs(address.sin_port);
}

bool connect_loopback(const Descriptor& socket, std::uint16_t port) {
  const sockaddr_in address = loopback(port);
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  return ::connect(socket.get(), generic, sizeof address) == 0 || errno == EINPROGRESS;
}

void poll_until(std::span<pollfd> sockets, Instant deadline) {
  const Duration left = std::max<Duration>(deadline - std::chrono::steady_clock::now(), 0s);
  const timespec timeout{.tv_sec = left / 1s, .tv_nsec = (left % 1s).count()};
  ::ppoll(sockets.data(), sockets.size(), deadline == never ? nullptr : &timeout, nullptr);
}

}  // namespace plait::lab
