#include "broker/server/connections.hpp"

#include "broker/server/clock.hpp"

namespace plait::broker::server {
namespace {

/// The most that one connection may read in a turn, and the point at which it stops writing.
constexpr std::size_t turn_share = 256 * KiB;

/// Each stops for the turn after twice this. Writing gets more than the node's slices make for it.
constexpr Duration read_time = 500us;
constexpr Duration write_time = 1ms;
/// How long a closing connection has to take its farewell.
constexpr Duration linger_time = 1s;

}  // namespace

Connections::Connections(Node& node, Events events)
    : node_(node), events_(std::move(events)), input_(turn_share) {}

void Connections::add(ConnectionId id, std::unique_ptr<Stream> stream) {
  Connection& connection = open_[id];
  connection.stream = std::move(stream);
  await_input(id, connection);
}

void Connections::want_output(ConnectionId id) {
  Connection* connection = find(id);
  if (connection != nullptr && !std::exchange(connection->writing, true))
    writable_.fresh.push_back(id);
}

void Connections::close(ConnectionId id, ByteView farewell) {
  Connection* connection = find(id);
  if (connection == nullptr) return;
  events_.ended(id);
  connection->closing = true;
  connection->unsent += farewell;
  closing_.emplace_back(read_clocks().steady + linger_time, id);
  set_reading(id, true);
  want_output(id);
}

void Connections::set_reading(ConnectionId id, bool on) {
  Connection* connection = find(id);
  if (connection == nullptr) return;
  connection->paused = !on;
  if (on && std::exchange(connection->parked, false)) await_input(id, *connection);
}

/// Those that a slice has left over share the next with those that have become ready since, so that
/// a crowd delays a newcomer by one slice and not by its whole length.
template <class Serve>
void Connections::serve(Line& line, Duration slice, Serve each) {
  serving_.swap(line.fresh);
  const auto serve_some = [&](std::deque<ConnectionId>& some) {
    const Instant end = some.size() > 1 ? read_clocks().steady + slice : never;
    for (std::size_t count = some.size(); count > 0; --count) {
      const ConnectionId id = some.front();
      some.pop_front();
      if (Connection* connection = find(id)) each(id, *connection);
      if (count > 1 && read_clocks().steady >= end) break;
    }
  };
  serve_some(line.left_over);
  serve_some(serving_);
  line.left_over.insert(line.left_over.end(), serving_.begin(), serving_.end());
  serving_.clear();
}

void Connections::read(Duration last_turn) {
  last_turn_ = last_turn;
  serve(readable_, read_time, std::bind_front(&Connections::read_from, this));
  node_has_news_ = false;
}

void Connections::write() {
  serve(writable_, write_time, std::bind_front(&Connections::write_to, this));
  if (output_.capacity() > 4 * turn_share) Bytes().swap(output_);

  while (!closing_.empty() && closing_.front().first <= read_clocks().steady) {
    open_.erase(closing_.front().second);
    closing_.pop_front();
  }
}

Instant Connections::next_deadline() const {
  if (node_has_news_ || !writable_.fresh.empty() || !writable_.left_over.empty() ||
      !readable_.left_over.empty())
    return Instant::min();
  return closing_.empty() ? never : closing_.front().first;
}

Stream* Connections::stream_of(ConnectionId id) const {
  const auto found = open_.find(id);
  return found == open_.end() || found->second.closing ? nullptr : found->second.stream.get();
}

Connections::Connection* Connections::find(ConnectionId id) {
  const auto found = open_.find(id);
  return found == open_.end() ? nullptr : &found->second;
}

void Connections::await_input(ConnectionId id, Connection& connection) {
  if (connection.unread) return readable_.left_over.push_back(id);
  connection.stream->when_readable([this, id] { readable_.fresh.push_back(id); });
}

void Connections::read_from(ConnectionId id, Connection& connection) {
  if (connection.paused) {
    connection.parked = true;
    return;
  }
  if (connection.unread) {
    feed(id, connection, std::exchange(connection.unread, {}).value());
    return await_input(id, connection);
  }
  Transfer got = take_input(id, connection);
  if (!connection.linked && node_.is_link(id)) {
    connection.linked = true;
    events_.linked(*connection.stream);
  }
  // What a link's socket holds is one queue for all its lanes, so a busy loop empties that first.
  if (got.size == turn_share && connection.linked) {
    const Instant end = read_clocks().steady + std::min(last_turn_ / 2, 2 * read_time);
    while (got.size == turn_share && got.ended.empty() && !connection.unread &&
           read_clocks().steady < end)
      got = take_input(id, connection);
  }
  // The node first gets a turn with the last bytes, in which it may pause the connection.
  if (got.size > 0 || got.ended.empty()) {
    await_input(id, connection);
  } else if (connection.closing && connection.writing) {
    connection.input_ended = true;
  } else {
    drop(id, got.ended);
  }
}

Transfer Connections::take_input(ConnectionId id, Connection& connection) {
  Transfer got = connection.stream->read(std::span(input_).first(connection.share));
  if (got.size == 0) return got;
  largest_read_ = std::max(largest_read_, got.size);
  feed(id, connection, {input_.data(), got.size});
  if (got.size == connection.share && !connection.unread)
    connection.share = std::min(2 * connection.share, turn_share);
  return got;
}

void Connections::feed(ConnectionId id, Connection& connection, ByteView bytes) {
  const Now start = read_clocks();
  for (Now now = start; !node_.handle_some(id, bytes, now);) {
    now = read_clocks();
    if (now.steady < start.steady + read_time) continue;
    connection.unread = bytes;
    connection.share = std::max(connection.share / 2, least_share);
    return;
  }
}

void Connections::write_to(ConnectionId id, Connection& connection) {
  if (!connection.unsent.empty()) {
    node_.handle_written(id, read_clocks().steady);
    if (!send(id, connection, ByteView(connection.unsent).substr(connection.sent))) return;
    Bytes().swap(connection.unsent);
    connection.sent = 0;
  }
  if (connection.closing) {
    connection.writing = false;
    connection.stream->end_output();
    if (connection.input_ended) open_.erase(id);
    return;
  }
  // The node usually gives all that it has at once, and the second round only learns that.
  for (std::size_t written = 0; written <= turn_share; written += output_.size()) {
    output_.clear();
    node_.poll_output(id, output_, read_clocks());
    if (output_.empty()) {
      connection.writing = false;
      return;
    }
    if (!send(id, connection, output_)) return;
  }
  writable_.left_over.push_back(id);
}

bool Connections::send(ConnectionId id, Connection& connection, ByteView bytes) {
  const Transfer put = connection.stream->write(bytes);
  if (put.size == bytes.size()) return true;
  if (!put.ended.empty()) {
    // The other end may have said why before it went.
    if (connection.unread) node_.handle_bytes(id, *connection.unread, read_clocks());
    if (const Transfer got = connection.stream->read(input_); got.size > 0) {
      node_.handle_bytes(id, {input_.data(), got.size}, read_clocks());
    }
    drop(id, put.ended);
    return false;
  }
  if (connection.unsent.empty()) {
    connection.unsent = bytes.substr(put.size);
  } else {
    connection.sent += put.size;
  }
  connection.stream->when_writable([this, id] { writable_.fresh.push_back(id); });
  return false;
}

void Connections::drop(ConnectionId id, std::string_view reason) {
  events_.ended(id);
  open_.erase(id);
  node_.handle_closed(id, reason, read_clocks());
  node_has_news_ = true;
}

}  // namespace plait::broker::server
