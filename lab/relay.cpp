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

/// How much to take at a time, so that a slow link trickles.
std::size_t piece_size(const Shape& shape) {
  constexpr std::size_t largest = 64 * KiB;
  if (!shape.rate.limited()) return largest;
  const std::size_t bytes_per_millisecond = shape.rate.bits_per_second / 8000;
  return std::clamp<std::size_t>(bytes_per_millisecond, 64, largest);
}

}  // namespace

Instant Relay::Way::takes_more_at() const {
  // A sender that backs off at each loss keeps a queue about three quarters full.
  return path.busy_until() - (shape.queue > 0s ? shape.queue * 3 / 4 : 10ms);
}

Relay::Relay(std::uint16_t target, Shape there, Shape back)
    : Relay(bind_port_pair(relay_socket), target, there, back) {}

Relay::Relay(PortPair port, std::uint16_t target, Shape there, Shape back)
    : target_(target),
      listener_(std::move(port.tcp)),
      port_(port.number),
      wake_(checked(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")),
      ways_{{{there}, {back}}},
      datagrams_(std::move(port.udp), target) {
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

void Relay::rebind() {
  change([&] { datagrams_.forget_senders(); });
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
    if (!ways_[forward].silent() && !ways_[backward].silent()) {
      accept_waiting();
      interest.sockets.push_back({listener_.get(), POLLIN});
    }
    pass_datagrams(interest);
    for (const Direction direction : {forward, backward}) pass_bytes(direction, interest);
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

void Relay::pass_datagrams(Interest& interest) {
  datagrams_.take([this](bool is_forward, std::size_t size) -> std::optional<Instant> {
    Way& way = ways_[is_forward ? forward : backward];
    if (way.cut) return std::nullopt;
    return way.path.carry(size, way.shape, random_, std::chrono::steady_clock::now());
  });
  const auto delivered = datagrams_.deliver(std::chrono::steady_clock::now());
  for (const Direction direction : {forward, backward})
    ways_[direction].bytes += delivered[direction];
  datagrams_.watch(interest.sockets);
  interest.deadline = std::min(interest.deadline, datagrams_.next_arrival());
}

void Relay::pass_bytes(Direction direction, Interest& interest) {
  if (ways_[direction].silent()) return;
  // It is asked once for all connections, or the first would always take the room.
  const Instant room_at = ways_[direction].takes_more_at();
  const bool has_room = room_at <= std::chrono::steady_clock::now();
  if (!has_room) interest.deadline = std::min(interest.deadline, room_at);
  for (Connection& connection : connections_) {
    if (connection.flows[direction].finished) continue;
    if (has_room) take(connection, direction, interest);
    deliver(connection, direction, interest);
  }
}

void Relay::take(Connection& connection, Direction direction, Interest& interest) {
  Flow& flow = connection.flows[direction];
  if (flow.source_ended || flow.line.full()) return;
  const int source = connection.sockets[direction].get();
  Way& way = ways_[direction];
  buffer_.resize(piece_size(way.shape));
  const ssize_t size = ::recv(source, buffer_.data(), buffer_.size(), 0);
  if (size >= 0 || errno != EAGAIN) {
    const ByteView bytes(buffer_.data(), std::max<ssize_t>(size, 0));
    const Instant left =
        way.path.transmit(bytes.size(), way.shape, std::chrono::steady_clock::now());
    const Duration round_trip = ways_[forward].shape.delay + ways_[backward].shape.delay;
    const Duration repair =
        way.path.repair_time(bytes.size(), way.shape, round_trip, random_, left);
    flow.line.push(bytes, left + way.shape.delay + random_.between(0s, way.shape.jitter) + repair);
    flow.source_ended = bytes.empty();
  }
  if (!flow.source_ended) interest.sockets.push_back({source, POLLIN});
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
    if (flow.line.full()) interest.deadline = Instant{};
    flow.line.pop(size);
  }
  interest.deadline = std::min(interest.deadline, flow.line.next_arrival());
}

}  // namespace plait::lab
