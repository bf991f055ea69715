#include "lab/relay.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/eventfd.h>

#include "lab/socket.hpp"

namespace plait::lab {
namespace {

/// Loopback's own buffers grow to megabytes, in which a queue would hide from its sender.
Descriptor relay_socket() {
  Descriptor socket = tcp_socket(SOCK_NONBLOCK);
  set_option(socket, SOL_SOCKET, SO_RCVBUF, 32 * KiB);
  set_option(socket, IPPROTO_TCP, TCP_MAXSEG, 4 * KiB);
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

void reset_on_close(const Descriptor& socket) {
  const linger none{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
}

}  // namespace

Relay::Relay(std::uint16_t target, Shape there, Shape back)
    : target_(target),
      listener_(relay_socket()),
      port_(bind_loopback(listener_)),
      wake_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      ways_{{{there}, {back}}} {
  checked(::listen(listener_.get(), SOMAXCONN), "listen");
  thread_ = std::thread([this] { run(); });
}

template <class Change>
void Relay::change(Change apply) {
  const std::scoped_lock lock(mutex_);
  apply();
  ::eventfd_write(wake_.get(), 1);
}

Relay::~Relay() {
  change([&] { stopping_ = true; });
  thread_.join();
}

void Relay::set_shape(Direction direction, Shape shape) {
  change([&] { ways_[direction].shape = shape; });
}

void Relay::cut(Direction direction) {
  change([&] { ways_[direction].cut = true; });
}

void Relay::cut() {
  change([&] { ways_[forward].cut = ways_[backward].cut = true; });
}

void Relay::heal(Direction direction) {
  change([&] { ways_[direction].cut = false; });
}

void Relay::heal() {
  change([&] { ways_[forward].cut = ways_[backward].cut = false; });
}

void Relay::reset() {
  change([&] {
    for (const Connection& connection : connections_) {
      std::ranges::for_each(connection.sockets, reset_on_close);
    }
    connections_.clear();
  });
}

std::uint64_t Relay::bytes(Direction direction) const {
  const std::scoped_lock lock(mutex_);
  return ways_[direction].bytes;
}

void Relay::run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    eventfd_t changes = 0;
    ::eventfd_read(wake_.get(), &changes);
    Interest interest{.sockets = {{wake_.get(), POLLIN}}};
    if (!ways_[forward].cut && !ways_[backward].cut) {
      accept_waiting();
      interest.sockets.push_back({listener_.get(), POLLIN});
    }
    for (Connection& connection : connections_) {
      for (const Direction direction : {forward, backward}) {
        if (ways_[direction].cut || connection.flows[direction].finished) continue;
        take(connection, direction, interest);
        deliver(connection, direction, interest);
      }
    }
    connections_.remove_if([](const Connection& connection) {
      return std::ranges::all_of(connection.flows, &Flow::finished);
    });
    lock.unlock();
    poll_until(interest.sockets, interest.deadline);
    lock.lock();
  }
}

void Relay::accept_waiting() {
  Descriptor near(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (near.get() < 0) return;
  Descriptor far = relay_socket();
  if (connect_loopback(far, target_)) {
    connections_.push_back({.sockets = {std::move(near), std::move(far)}});
  } else {
    reset_on_close(near);
  }
}

void Relay::take(Connection& connection, Direction direction, Interest& interest) {
  Flow& flow = connection.flows[direction];
  if (flow.source_ended) return;
  const Instant now = std::chrono::steady_clock::now();
  if (const Instant later = flow.line.takes_more_at(); later > now) {
    interest.deadline = std::min(interest.deadline, later);
    return;
  }
  const int source = connection.sockets[direction].get();
  const Shape& shape = ways_[direction].shape;
  buffer_.resize(DelayLine::piece_size(shape));
  const ssize_t size = ::recv(source, buffer_.data(), buffer_.size(), 0);
  if (size > 0) {
    flow.line.push(ByteView(buffer_).substr(0, size), shape, random_, now);
  } else if (size == 0 || errno != EAGAIN) {
    flow.line.push({}, shape, random_, now);
    flow.source_ended = true;
    return;
  }
  interest.sockets.push_back({source, POLLIN});
}

void Relay::deliver(Connection& connection, Direction direction, Interest& interest) {
  Flow& flow = connection.flows[direction];
  const int sink = connection.sockets[1 - direction].get();
  while (flow.line.next_arrival() <= std::chrono::steady_clock::now()) {
    const ByteView bytes = flow.line.front();
    const ssize_t size = ::send(sink, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size < 0 && errno == EAGAIN) {
      interest.sockets.push_back({sink, POLLOUT});
      return;
    }
    if (size <= 0) {
      ::shutdown(sink, SHUT_WR);
      flow.finished = true;
      return;
    }
    ways_[direction].bytes += size;
    // A line that was full has asked for no input, so its source needs another look.
    if (flow.line.takes_more_at() == never) interest.deadline = Instant{};
    flow.line.pop(size);
  }
  interest.deadline = std::min(interest.deadline, flow.line.next_arrival());
}

}  // namespace plait::lab
