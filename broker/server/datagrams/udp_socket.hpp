// A UDP socket that moves datagrams in batches (recvmmsg, sendmmsg) and never blocks. It reports no
// errors after it is open: an ICMP message or a full buffer only loses datagrams.
#pragma once

#include <functional>

#include <boost/asio/io_context.hpp>

#include "broker/server/datagrams/arrival_clock.hpp"
#include "broker/server/datagrams/datagram.hpp"
#include "protocol/base/limits.hpp"

namespace plait::broker::server {

inline constexpr std::size_t datagram_batch = 32;

/// The result of one read, and the memory for it, which all sockets share.
struct Inbox {
  /// Without those over `max_datagram_size`.
  std::vector<Incoming> datagrams;
  /// When they had been read.
  Now now;
  std::vector<char> buffer = std::vector<char>(datagram_batch * protocol::max_datagram_size);
};

class UdpSocket {
 public:
  /// Both throw boost::system::system_error. A bound socket shares its port with no other, and
  /// sends each datagram on the path that it names. A connected one talks to `remote` alone.
  static UdpSocket bound_to(asio::io_context& io, const asio::ip::udp::endpoint& local);
  static UdpSocket connected_to(asio::io_context& io, const asio::ip::udp::endpoint& remote);

  [[nodiscard]] std::uint16_t port() const { return socket_.local_endpoint().port(); }

  /// Reads one batch, and returns whether more may be waiting.
  bool receive(Inbox& inbox);
  /// Drops what the kernel does not take.
  void send(std::span<const Outgoing> datagrams);
  /// Calls back once, from the event loop, also if datagrams are waiting already.
  void when_readable(std::function<void()> ready);

 private:
  UdpSocket(asio::io_context& io, const asio::ip::udp& family, bool connected);
  void set_option(int level, int name, int value);
  void send_batch(std::span<const Outgoing> datagrams);

  asio::basic_datagram_socket<asio::ip::udp, asio::io_context::executor_type> socket_;
  bool connected_;
  ArrivalClock clock_;
};

}  // namespace plait::broker::server
