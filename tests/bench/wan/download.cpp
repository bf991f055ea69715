#include "wan/download.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>

#include "lab/socket.hpp"

namespace plait::wan_bench {
namespace {

lab::Descriptor tcp_socket_at(const faults::PacketNetwork& network, std::size_t site) {
  const lab::wan::Visit visit(network.file(site));
  return lab::tcp_socket();
}

}  // namespace

Download::Download(const faults::PacketNetwork& network, std::string_view congestion_control)
    : sender_(tcp_socket_at(network, 0)) {
  lab::checked(::setsockopt(sender_.get(), IPPROTO_TCP, TCP_CONGESTION, congestion_control.data(),
                            static_cast<socklen_t>(congestion_control.size())),
               "the kernel lacks that congestion control");
  const lab::Descriptor listener = tcp_socket_at(network, 1);
  sockaddr_in address{.sin_family = AF_INET};
  ::inet_pton(AF_INET, faults::PacketNetwork::host(1).c_str(), &address.sin_addr);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  lab::checked(::bind(listener.get(), generic, size), "bind");
  lab::checked(::getsockname(listener.get(), generic, &size), "getsockname");
  lab::checked(::listen(listener.get(), 1), "listen");
  lab::checked(::connect(sender_.get(), generic, size), "connect");
  receiver_ = lab::Descriptor(
      lab::checked(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept"));
}

std::uint64_t Download::run(Duration span) {
  const Instant end = std::chrono::steady_clock::now() + span;
  std::array<pollfd, 2> sockets{{{sender_.get(), POLLOUT}, {receiver_.get(), POLLIN}}};
  Bytes buffer(64 * KiB, '\0');
  std::uint64_t arrived = 0;
  while (std::chrono::steady_clock::now() < end) {
    lab::poll_until(sockets, end);
    if (sockets[0].revents != 0) {
      lab::checked(::send(sender_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT | MSG_NOSIGNAL),
                   "send");
    }
    if (sockets[1].revents != 0)
      arrived += lab::checked(::recv(receiver_.get(), buffer.data(), buffer.size(), 0), "recv");
  }
  // What the kernel still holds would go on crowding the link.
  receiver_ = {};
  return arrived;
}

}  // namespace plait::wan_bench
