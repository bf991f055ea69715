// Makes one TCP connection. Its callback runs in the event loop.
#pragma once

#include <memory>
#include <vector>

#include <boost/asio/steady_timer.hpp>

#include "broker/net/reach.hpp"
#include "broker/net/tcp.hpp"

namespace plait::broker::net {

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
