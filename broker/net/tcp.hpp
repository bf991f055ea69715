// The TCP stream, and the two ways to come by one: listening and dialling. Callbacks run in the
// event loop.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "broker/net/reach.hpp"
#include "broker/net/stream.hpp"
#include "protocol/address.hpp"

namespace plait::broker::net {

namespace asio = boost::asio;
/// Naming the executor's type spares each operation a type-erased copy of it.
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

/// With a number for its host. Throws std::runtime_error with the address and the cause.
protocol::Address resolve_listener(const protocol::Address& address);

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

  [[nodiscard]] int descriptor() { return socket_.native_handle(); }
  /// Calls it from the loop on which the waits call back.
  void soon(std::function<void()> call);
  /// From now on that is `loop`. No wait is under way.
  void move_to(asio::io_context& loop);

 private:
  void await(Socket::wait_type what, std::function<void()> ready);

  Socket socket_;
};

/// It has to last as long as the event loop runs.
class Listener {
 public:
  using Accepted = std::function<void(std::unique_ptr<TcpStream>, const protocol::Address& remote)>;
  using Warn = std::function<void(std::string)>;

  /// `address` is resolved, and `key` is its setting. Throws std::runtime_error with the cause.
  Listener(asio::io_context& io, const protocol::Address& address, std::string_view key,
           Accepted accepted, Warn warn);

  [[nodiscard]] protocol::Address address() const;
  /// Lets one more batch of connections in. Call it in every turn: a flood then starves nobody.
  void admit();
  /// Dials are refused from now on.
  void close() { acceptor_.close(); }

 private:
  void accept_batch();
  void rest(const boost::system::error_code& cause);

  asio::io_context& io_;
  asio::ip::tcp::acceptor acceptor_;
  asio::steady_timer rest_;
  Accepted accepted_;
  Warn warn_;
  bool waiting_ = false;
  std::chrono::steady_clock::time_point next_warning_;
};

/// Resolves a name and tries each of its addresses in turn. Destroying it gives the dial up.
class Dialler : public std::enable_shared_from_this<Dialler> {
 public:
  /// Gets a stream, or none and the cause.
  using Done = std::function<void(std::unique_ptr<TcpStream>, const std::string& failure)>;

  /// Addresses beyond `furthest` are not dialled.
  Dialler(asio::io_context& io, Reach furthest, Done done);
  void start(const protocol::Address& address);

 private:
  template <class Handler>
  auto while_alive(Handler handler);
  void try_first();
  void try_next();

  asio::ip::tcp::resolver resolver_;
  Socket socket_;
  asio::steady_timer patience_;
  std::vector<asio::ip::tcp::endpoint> endpoints_;
  std::size_t tried_ = 0;
  Reach furthest_;
  Done done_;
};

}  // namespace plait::broker::net
