#include "broker/net/tcp.hpp"

#include <boost/asio/post.hpp>
#include <fmt/core.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "protocol/limits.hpp"

namespace plait::broker::net {
namespace {

using asio::ip::tcp;
using boost::system::error_code;

/// Bytes that the kernel has taken can no longer be overtaken, so it is given few to queue.
constexpr int unsent_limit = 32 * KiB;
constexpr int accepts_per_turn = 256;
constexpr Duration accept_rest = 100ms;
constexpr Duration accept_warning_interval = 10s;
/// For each address of a name but the last, whose time is the node's to limit.
constexpr Duration address_patience = 2s;

Transfer outcome(std::size_t size, const error_code& error) {
  if (!error || error == asio::error::would_block) return {size};
  return {size, error == asio::error::eof ? std::string(closed_by_other_end) : error.message()};
}

/// An IPv6 socket shows an IPv4 host as an address of its own kind.
asio::ip::address unmapped(const asio::ip::address& address) {
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address;
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
}

protocol::Address address_of(const tcp::endpoint& endpoint) {
  return {unmapped(endpoint.address()).to_string(), endpoint.port()};
}

std::runtime_error cannot_listen(const protocol::Address& address, std::string_view cause) {
  return std::runtime_error(fmt::format("cannot listen on {}: {}", address.to_string(), cause));
}

}  // namespace

Reach reach_of(const std::string& host) {
  error_code not_a_number;
  const auto number = asio::ip::make_address(host, not_a_number);
  if (not_a_number) return Reach::unknown;
  return unmapped(number).is_loopback() ? Reach::loopback : Reach::network;
}

protocol::Address resolve_listener(const protocol::Address& address) {
  asio::io_context io;
  error_code error;
  const auto found = tcp::resolver(io).resolve(address.host, std::to_string(address.port),
                                               tcp::resolver::numeric_service, error);
  if (error) throw cannot_listen(address, error.message());
  return address_of(found.begin()->endpoint());
}

TcpStream::TcpStream(Socket socket) : socket_(std::move(socket)) {
  // These fail only on a socket that is already broken, which its first read reports.
  error_code ignored;
  std::ignore = socket_.non_blocking(true, ignored);
  std::ignore = socket_.set_option(tcp::no_delay(true), ignored);
  ::setsockopt(descriptor(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_limit, sizeof unsent_limit);
}

Transfer TcpStream::read(std::span<char> into) {
  error_code error;
  const std::size_t size = socket_.read_some(asio::buffer(into.data(), into.size()), error);
  return outcome(size, error);
}

Transfer TcpStream::write(ByteView bytes) {
  error_code error;
  const std::size_t size = socket_.write_some(asio::buffer(bytes.data(), bytes.size()), error);
  return outcome(size, error);
}

void TcpStream::end_output() {
  error_code ignored;
  std::ignore = socket_.shutdown(Socket::shutdown_send, ignored);
}

void TcpStream::when_readable(std::function<void()> ready) {
  await(Socket::wait_read, std::move(ready));
}

void TcpStream::when_writable(std::function<void()> ready) {
  await(Socket::wait_write, std::move(ready));
}

std::string TcpStream::source() const {
  error_code ignored;
  const asio::ip::address address = unmapped(socket_.remote_endpoint(ignored).address());
  if (address.is_v4()) return address.to_string();
  // One machine commonly has a whole /64 to itself.
  const auto bytes = address.to_v6().to_bytes();
  return {bytes.begin(), bytes.begin() + 8};
}

bool TcpStream::hung_up() {
  pollfd wanted{descriptor(), POLLRDHUP};
  return ::poll(&wanted, 1, 0) > 0;
}

void TcpStream::soon(std::function<void()> call) {
  asio::post(socket_.get_executor(), std::move(call));
}

void TcpStream::move_to(asio::io_context& loop) {
  // The family matters only for opening a socket.
  socket_ = Socket(loop, tcp::v6(), socket_.release());
  error_code ignored;
  std::ignore = socket_.non_blocking(true, ignored);
}

void TcpStream::await(Socket::wait_type what, std::function<void()> ready) {
  socket_.async_wait(what, [ready = std::move(ready)](const error_code& error) {
    if (error != asio::error::operation_aborted) ready();
  });
}

Listener::Listener(asio::io_context& io, const protocol::Address& address, std::string_view key,
                   Accepted accepted, Warn warn)
    : io_(io), acceptor_(io), rest_(io), accepted_(std::move(accepted)), warn_(std::move(warn)) {
  try {
    acceptor_ = tcp::acceptor(io, {asio::ip::make_address(address.host), address.port},
                              /*reuse_addr=*/true);
    acceptor_.non_blocking(true);
  } catch (const boost::system::system_error& error) {
    if (error.code() != asio::error::address_in_use) {
      throw cannot_listen(address, error.code().message());
    }
    throw cannot_listen(
        address,
        fmt::format("the port is taken; stop the program that has it, or set listen.{}", key));
  }
}

protocol::Address Listener::address() const {
  return address_of(acceptor_.local_endpoint());
}

void Listener::admit() {
  if (!acceptor_.is_open() || std::exchange(waiting_, true)) return;
  acceptor_.async_wait(tcp::acceptor::wait_read, [this](const error_code&) {
    if (acceptor_.is_open()) accept_batch();
  });
}

void Listener::accept_batch() {
  for (int i = 0; i < accepts_per_turn; ++i) {
    Socket socket(io_);
    tcp::endpoint remote;
    error_code error;
    std::ignore = acceptor_.accept(socket, remote, error);
    if (error == asio::error::would_block) break;
    if (error == asio::error::connection_aborted) continue;
    if (error) {
      rest(error);
      return;
    }
    accepted_(std::make_unique<TcpStream>(std::move(socket)), address_of(remote));
  }
  waiting_ = false;
}

/// Out of descriptors, the listener stays ready, and trying again at once would spin.
void Listener::rest(const error_code& cause) {
  if (const auto now = std::chrono::steady_clock::now(); now >= next_warning_) {
    next_warning_ = now + accept_warning_interval;
    warn_(fmt::format("new connections have to wait: {}", cause.message()));
  }
  rest_.expires_after(accept_rest);
  rest_.async_wait([this](const error_code& error) {
    if (!error) waiting_ = false;
  });
}

Dialler::Dialler(asio::io_context& io, Reach furthest, Done done)
    : resolver_(io), socket_(io), patience_(io), furthest_(furthest), done_(std::move(done)) {}

template <class Handler>
auto Dialler::while_alive(Handler handler) {
  return [weak = weak_from_this(), handler](const auto&... results) {
    if (const auto alive = weak.lock()) handler(results...);
  };
}

void Dialler::start(const protocol::Address& address) {
  // Names share one resolver thread, where a number need not queue behind a slow one.
  error_code not_a_number;
  if (const auto number = asio::ip::make_address(address.host, not_a_number); !not_a_number) {
    endpoints_.emplace_back(number, address.port);
    try_first();
    return;
  }
  resolver_.async_resolve(
      address.host, std::to_string(address.port), tcp::resolver::numeric_service,
      while_alive([this](const error_code& error, const tcp::resolver::results_type& found) {
        if (error) {
          done_(nullptr, error.message());
          return;
        }
        endpoints_.assign(found.begin(), found.end());
        try_first();
      }));
}

void Dialler::try_first() {
  std::erase_if(endpoints_, [this](const tcp::endpoint& endpoint) {
    return reach_of(endpoint.address().to_string()) > furthest_;
  });
  if (!endpoints_.empty()) {
    try_next();
    return;
  }
  asio::post(socket_.get_executor(), while_alive([this] {
               done_(nullptr, "the address is off loopback, which takes [tls] or insecure = true");
             }));
}

void Dialler::try_next() {
  socket_.async_connect(endpoints_.at(tried_++), while_alive([this](const error_code& error) {
                          if (!error && socket_.is_open()) {
                            done_(std::make_unique<TcpStream>(std::move(socket_)), {});
                          } else if (tried_ == endpoints_.size()) {
                            done_(nullptr, error.message());
                          } else {
                            socket_.close();
                            try_next();
                          }
                        }));
  if (tried_ == endpoints_.size()) return;
  patience_.expires_after(address_patience);
  patience_.async_wait(while_alive([this, attempt = tried_](const error_code& error) {
    if (!error && attempt == tried_) socket_.close();
  }));
}

}  // namespace plait::broker::net
