// One port that relays TCP untouched, and UDP through a UdpRelay, to a broker on loopback. It takes
// one connection at a time, on a thread of its own.
#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include <netinet/tcp.h>
#include <poll.h>

#include "lab/socket.hpp"
#include "protocol/base/address.hpp"
#include "udp_relay.hpp"

namespace plait::testing {

class MeddledLink {
 public:
  explicit MeddledLink(std::uint16_t target)
      : target_(target), udp_(target, lab::bind_loopback(listener_)) {
    lab::checked(::listen(listener_.get(), 1), "listen");
    thread_ = std::jthread([this](const std::stop_token& stop) {
      while (!stop.stop_requested()) pass();
    });
  }

  [[nodiscard]] protocol::Address address() const { return {"127.0.0.1", udp_.port()}; }
  /// How many TCP connections it has had.
  [[nodiscard]] int connections() const { return connections_; }

  /// Runs that on the UDP relay while the thread leaves it alone.
  template <class Use>
  auto with_udp(Use use) {
    const std::scoped_lock lock(mutex_);
    return std::invoke(use, udp_);
  }

 private:
  void pass() {
    const auto [front, back] = with_udp(&UdpRelay::descriptors);
    std::array<pollfd, 5> sockets{{{ends_[0].get(), POLLIN},
                                   {ends_[1].get(), POLLIN},
                                   {listener_.get(), POLLIN},
                                   {front, POLLIN},
                                   {back, POLLIN}}};
    ::poll(sockets.data(), sockets.size(), 5);
    with_udp(&UdpRelay::pump);
    for (const int from : {0, 1}) {
      if (sockets[from].revents != 0 && !copy(ends_[from], ends_[1 - from])) ends_ = {};
    }
    if (sockets[2].revents != 0) accept();
  }

  void accept() {
    ends_ = {lab::Descriptor(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)),
             lab::tcp_socket()};
    for (const lab::Descriptor& end : ends_) lab::set_option(end, IPPROTO_TCP, TCP_NODELAY, 1);
    if (!lab::connect_loopback(ends_[1], target_)) ends_ = {};
    ++connections_;
  }

  static bool copy(const lab::Descriptor& from, const lab::Descriptor& to) {
    std::array<char, 16 * KiB> buffer;
    const ssize_t size = ::recv(from.get(), buffer.data(), buffer.size(), 0);
    return size > 0 && ::send(to.get(), buffer.data(), size, MSG_NOSIGNAL) == size;
  }

  std::uint16_t target_;
  lab::Descriptor listener_ = lab::tcp_socket();
  std::array<lab::Descriptor, 2> ends_;
  std::atomic<int> connections_ = 0;
  std::mutex mutex_;
  UdpRelay udp_;
  std::jthread thread_;
};

}  // namespace plait::testing
