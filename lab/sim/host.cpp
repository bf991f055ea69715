#include "lab/sim/host.hpp"

#include <utility>

#include <fmt/format.h>

namespace plait::lab::sim {

Host::Host(Network& network, std::string name)
    : network_(network),
      name_(std::move(name)),
      steady_offset_(network.random().between(1s, 1000h)),
      wall_offset_(std::chrono::years(56) + network.random().between(-50ms, 50ms)) {
  network.point(name_, *this);
}

Now Host::now() const {
  return {network_.now() + steady_offset_, WallTime(network_.elapsed() + wall_offset_)};
}

std::size_t Host::connections_to(const Host& remote) const {
  return std::ranges::count_if(sockets_,
                               [&](const auto& item) { return &item.second->remote() == &remote; });
}

void Host::pause(Duration duration) {
  paused_until_ = std::max(paused_until_, network_.now() + duration);
  network_.at(paused_until_, [this] { wake(); });
}

void Host::break_connections(const Host& remote, Peers peers) {
  for (const auto& [id, socket] : sockets_) {
    if (&socket->remote() != &remote) continue;
    if (peers == Peers::reset) {
      socket->reset();
    } else {
      socket->sever();
    }
  }
}

void Host::boot() {
  running_ = powered_ = true;
  started_ = network_.now();
  // A turn that was put off would hold up the new process.
  if (std::exchange(paused_until_, {}) > started_) turn_due_ = false;
  wake();
}

void Host::halt(Peers peers) {
  running_ = false;
  powered_ = peers == Peers::reset;
  const auto drop = [&](Socket& socket) {
    if (socket.open()) powered_ ? socket.abort() : socket.forget();
  };
  for (const auto& [id, socket] : std::exchange(sockets_, {})) drop(*socket);
  for (const auto& socket : std::exchange(noticed_, {})) drop(*socket);
  unresolved_.clear();
}

void Host::restart_steady_clock() {
  steady_offset_ = network_.random().between(1s, 60s) - network_.elapsed();
}

void Host::wake() {
  if (std::exchange(turn_due_, true)) return;
  network_.at(network_.now(), [this] { turn(); });
}

void Host::dial(ConnectionId connection, const protocol::Address& address) {
  Host* remote = network_.resolve(address.host);
  if (remote == nullptr) {
    unresolved_.push_back(connection);
    return wake();
  }
  const auto socket = std::make_shared<Socket>(network_, *this, *remote);
  socket->id = connection;
  sockets_[connection] = socket;
  socket->connect();
}

Instance Host::remote_incarnation(ConnectionId connection) const {
  const Socket& socket = *sockets_.at(connection);
  return {socket.remote().name(), socket.remote_started()};
}

bool Host::leads_to_broker(ConnectionId connection) const {
  return sockets_.at(connection)->remote().is_broker();
}

void Host::mark_writable(ConnectionId connection) {
  const auto found = sockets_.find(connection);
  if (found == sockets_.end()) return;
  found->second->has_output = true;
  in_turn_.push_back(found->second);
}

void Host::set_reading(ConnectionId connection, bool on) {
  const auto found = sockets_.find(connection);
  if (found == sockets_.end()) return;
  found->second->paused = !on;
  if (on && found->second->has_input()) notice(found->second);
}

void Host::close(ConnectionId connection, Bytes farewell) {
  const auto entry = sockets_.extract(connection);
  if (entry.empty()) return;
  if (!farewell.empty()) entry.mapped()->write(farewell);
  entry.mapped()->close();
}

void Host::open_datagrams(ConnectionId connection) {
  if (const auto found = sockets_.find(connection); found != sockets_.end())
    found->second->open_datagrams();
}

void Host::send_datagrams(ConnectionId connection, const std::vector<Bytes>& packets) {
  const auto found = sockets_.find(connection);
  if (found == sockets_.end()) return;
  for (const Bytes& packet : packets) found->second->send_datagram(packet);
}

void Host::notice(const std::shared_ptr<Socket>& socket) {
  if (std::exchange(socket->noticed, true)) return;
  noticed_.push_back(socket);
  wake();
}

void Host::turn() {
  turn_due_ = false;
  if (!running_) return;
  if (network_.now() < paused_until_) {
    turn_due_ = true;
    return network_.at(paused_until_, [this] { turn(); });
  }
  const bool had_input = !noticed_.empty();
  for (const ConnectionId id : std::exchange(unresolved_, {})) on_closed(id, "host not found");
  for (const auto& socket : std::exchange(noticed_, {})) {
    in_turn_.push_back(socket);
    report(socket);
  }
  advance();
  for (const auto& socket : in_turn_) flush(*socket);
  in_turn_.clear();
  const Duration took = std::exchange(spent_, {});
  if (!running_) return;
  if (took > 0s) {
    on_turn(took);
    paused_until_ = std::max(paused_until_, network_.now() + took);
  }

  const Instant deadline = next_deadline();
  deadline_ = deadline == never ? never : std::max(deadline, now().steady) - steady_offset_;
  check_progress(had_input);
  set_alarm();
}

void Host::report(const std::shared_ptr<Socket>& socket) {
  // As in a real broker.
  constexpr std::size_t turn_share = 256 * KiB;
  socket->noticed = false;
  if (socket->open() && socket->id == ConnectionId::none) {
    socket->id = on_accept(socket->remote());
    sockets_[socket->id] = socket;
  }
  if (std::vector<Datagram> datagrams = socket->take_datagrams(); !datagrams.empty()) {
    for (Datagram& each : datagrams) each.arrival += steady_offset_;
    on_datagrams(socket->id, datagrams);
  }
  while (socket->open() && !socket->paused) {
    const std::optional<Segment> segment = socket->read(pays_for_reads() ? turn_share : 0);
    if (!segment) return;
    if (segment->kind == Segment::Kind::accepted) {
      on_connected(socket->id);
    } else if (segment->kind == Segment::Kind::bytes) {
      on_bytes(socket->id, segment->bytes);
      if (pays_for_reads() && socket->has_input()) return notice(socket);
    } else {
      socket->forget();
      sockets_.erase(socket->id);
      on_closed(socket->id,
                segment->kind == Segment::Kind::end ? "end of stream" : "connection reset");
    }
  }
}

void Host::flush(Socket& socket) {
  while (socket.has_output && socket.wants_bytes()) {
    output_.clear();
    poll_output(socket.id, output_);
    socket.has_output = !output_.empty();
    if (socket.has_output) socket.write(output_);
  }
}

void Host::check_progress(bool had_input) {
  constexpr std::size_t most_futile_turns = 10'000;
  const bool futile = !had_input && deadline_ < network_.now() + 1us;
  futile_turns_ = futile ? futile_turns_ + 1 : 0;
  if (futile_turns_ > most_futile_turns) {
    throw Spinning(fmt::format("{} spins at {} ms: its deadline does not advance", name_,
                               protocol::to_millis(network_.elapsed())));
  }
}

void Host::set_alarm() {
  if (deadline_ >= alarm_) return;
  alarm_ = deadline_;
  network_.at(alarm_, [this] {
    if (alarm_ != network_.now()) return;
    alarm_ = never;
    if (deadline_ > network_.now()) return set_alarm();
    if (!turn_due_) turn();
  });
}

}  // namespace plait::lab::sim
