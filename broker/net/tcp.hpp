// The two ways to come by a TCP stream: listening and dialling. Callbacks run in the event loop.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>

#include "broker/net/stream.hpp"
#include "protocol/address.hpp"

namespace plait::broker::net {

namespace asio = boost::asio;
/// Naming the executor's type spares each operation a type-erased copy of it.
using Socket = asio::basic_stream_socket<asio::ip::tcp, asio::io_context::executor_type>;

/// It has to last as long as the event loop runs.
class Listener {
 public:
  using Accepted = std::function<void(std::unique_ptr<Stream>, const protocol::Address& remote)>;
  using Warn = std::function<void(std::string)>;

  /// Throws std::runtime_error with the address and the cause.
  Listener(asio::io_context& io, const protocol::Address& address, Accepted accepted, Warn warn);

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
  using Done = std::function<void(std::unique_ptr<Stream>, const std::string& failure)>;

  Dialler(asio::io_context& io, Done done);
  void start(const protocol::Address& address);

 private:
  template <class Handler>
  auto while_alive(Handler handler);
  void try_next();

  asio::ip::tcp::resolver resolver_;
  Socket socket_;
  asio::steady_timer patience_;
  std::vector<asio::ip::tcp::endpoint> endpoints_;
  std::size_t tried_ = 0;
  Done done_;
};

}  // namespace plait::broker::net
