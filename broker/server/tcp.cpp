#include "broker/server/tcp.hpp"

#include <boost/asio/post.hpp>
#include <netinet/tcp.h>
#include <poll.h>

#include "broker/server/reach.hpp"
#include "protocol/base/limits.hpp"

namespace plait::broker::server {
namespace {

using asio::ip::tcp;
using boost::system::error_code;

/// Bytes that the kernel has taken can no longer be overtaken by urgent ones, so it is given few.
constexpr int unsent_limit = 32 * KiB;

Transfer outcome(std::size_t size, const error_code& error) {
  if (!error || error == asio::error::would_block) return {size};
  return {size, error == asio::error::eof ? std::string(closed_by_other_end) : error.message()};
}

/// An IPv6 socket shows an IPv4 host as an IPv4-mapped address (RFC 4291, 2.5.5.2).
asio::ip::address unmapped(const asio::ip::address& address) {
  if (address.is_v4() || !address.to_v6().is_v4_mapped()) return address;
  return asio::ip::make_address_v4(asio::ip::v4_mapped, address.to_v6());
}

}  // namespace

Reach reach_of(const std::string& host) {
  error_code not_a_number;
  const auto number = asio::ip::make_address(host, not_a_number);
  if (not_a_number) return Reach::unknown;
  return unmapped(number).is_loopback() ? Reach::loopback : Reach::network;
}

protocol::Address address_of(const tcp::endpoint& endpoint) {
  return {unmapped(endpoint.address()).to_string(), endpoint.port()};
}

tcp::endpoint remote_of(int socket) {
  tcp::endpoint remote;
  auto size = static_cast<socklen_t>(remote.capacity());
  ::getpeername(socket, remote.data(), &size);
  return remote;
}

void steer(int socket, protocol::Bandwidth most, bool loss_based) {
  if (unmapped(remote_of(socket).address()).is_loopback()) return;
  const std::string_view name = loss_based ? "cubic" : "bbr";
  ::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(),
               static_cast<socklen_t>(name.size()));
  const std::uint64_t bytes = most.limited() ? most.bits_per_second / 8 : UINT64_MAX;
  ::setsockopt(socket, SOL_SOCKET, SO_MAX_PACING_RATE, &bytes, sizeof bytes);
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

void TcpStream::watch_peer(Duration timeout) {
  // After a move to another loop, the socket stays armed or disarmed as it was.
  if (!watch_) DeadPeerWatch::arm(descriptor(), timeout);
  watch_ = std::make_shared<DeadPeerWatch>(socket_.get_executor(), descriptor(), timeout);
  watch_->start();
}

void TcpStream::soon(std::function<void()> call) {
  asio::post(socket_.get_executor(), std::move(call));
}

void TcpStream::move_to(asio::io_context& loop) {
  // The family matters only for opening a socket.
  socket_ = Socket(loop, tcp::v6(), socket_.release());
  error_code ignored;
  std::ignore = socket_.non_blocking(true, ignored);
  if (watch_) watch_peer(watch_->timeout());
}

void TcpStream::await(Socket::wait_type what, std::function<void()> ready) {
  socket_.async_wait(what, [ready = std::move(ready)](const error_code& error) {
    if (error != asio::error::operation_aborted) ready();
  });
}

}  // namespace plait::broker::server
