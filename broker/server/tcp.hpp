// A Stream on a TCP socket. Callbacks run in the event loop.
#pragma once

#include <functional>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "broker/server/dead_peer_watch.hpp"
#include "broker/server/stream.hpp"
#include "protocol/base/address.hpp"
#include "protocol/base/units.hpp"

namespace plait::broker::server {

namespace asio = boost::asio;
/// Naming the executor's type spares each operation a type-erased copy of it.
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

/// Never an IPv4 address in IPv6 form, which is how an IPv6 socket shows an IPv4 host.
protocol::Address address_of(const asio::ip::tcp::endpoint& endpoint);

/// The other end of a connected socket. Its port is 0 once the connection has been reset.
asio::ip::tcp::endpoint remote_of(int socket);

/// Asks for BBR, which keeps its rate under random loss and the network's queue short. Loopback has
/// neither, and is left as it is. So is a socket whose kernel does not offer BBR to this process.
/// `loss_based` asks for CUBIC instead, and `most` limits the kernel's own pacing.
void steer(int socket, protocol::Bandwidth most, bool loss_based);

class TcpStream final : public Stream {
 public:
  explicit TcpStream(Socket socket);

  Transfer read(std::span<char> into) override;
  Transfer write(ByteView bytes) override;
  void end_output() override;
  void when_readable(std::function<void()> ready) override;
  void when_writable(std::function<void()> ready) override;
  [[nodiscard]] std::string source() const override;
  [[nodiscard]] bool hung_up() override;
  void stop_watching() override { DeadPeerWatch::disarm(descriptor()); }
  [[nodiscard]] Underlay underlay() override { return {descriptor()}; }

  [[nodiscard]] int descriptor() { return socket_.native_handle(); }
  /// Ends the input once the other end has left TCP's packets unanswered for that long.
  void watch_peer(Duration timeout);
  /// Posts the call to the event loop of this stream.
  void soon(std::function<void()> call);
  /// Hands the socket to another event loop. No wait may be under way.
  void move_to(asio::io_context& loop);

 private:
  void await(Socket::wait_type what, std::function<void()> ready);

  Socket socket_;
  std::shared_ptr<DeadPeerWatch> watch_;
};

}  // namespace plait::broker::server
