// Moves bytes between open streams and the node. All connections share one buffer for input and
// one for output; each keeps only what its stream would not take. The event loop's callbacks merely
// note who is ready, and `read` and `write` then give each of them one share, for one slice of
// the turn.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "broker/node/node.hpp"
#include "broker/server/stream.hpp"

namespace plait::broker::server {

class Connections {
 public:
  struct Events {
    /// The other end has turned out to be a broker.
    std::function<void(Stream&)> linked;
    /// The connection is closing, or was dropped.
    std::function<void(ConnectionId)> ended;
  };

  Connections(Node& node, Events events);

  void add(ConnectionId id, std::unique_ptr<Stream> stream);
  /// These carry out the node's Writable, Close and Reading effects.
  void want_output(ConnectionId id);
  void close(ConnectionId id, ByteView farewell);
  void set_reading(ConnectionId id, bool on);
  /// Closes at once, and tells the node.
  void drop(ConnectionId id, std::string_view reason);

  void read(Duration last_turn);
  void write();
  /// The most that one connection has brought in one read since the last call.
  std::size_t take_largest_read() { return std::exchange(largest_read_, 0); }

  /// When the loop has to come back without any event: at once, or to end a lingering close.
  [[nodiscard]] Instant next_deadline() const;
  [[nodiscard]] bool empty() const { return open_.empty(); }
  /// Null unless the node still has the connection.
  [[nodiscard]] Stream* stream_of(ConnectionId id) const;

 private:
  static constexpr std::size_t least_share = 16 * KiB;

  struct Connection {
    std::unique_ptr<Stream> stream;
    /// What the stream has yet to take begins at `sent`.
    Bytes unsent;
    std::size_t sent = 0;
    /// What was read, and the node has had no time for.
    std::optional<Bytes> unread;
    /// How much it may read at a time. This stays small while the node does not keep up.
    std::size_t share = least_share;
    /// It is in `writable_`, or will be when its stream is ready.
    bool writing = false;
    /// The node has forgotten it. Input is read and dropped until the other end closes too, as
    /// closing a socket with unread input resets it and can destroy the farewell on its way.
    bool closing = false;
    bool input_ended = false;
    bool linked = false;
    bool paused = false;
    /// It became readable while paused, so nothing waits for its input.
    bool parked = false;
  };

  struct Line {
    std::deque<ConnectionId> fresh;
    std::deque<ConnectionId> left_over;
  };

  template <class Serve>
  void serve(Line& line, Duration slice, Serve each);
  Connection* find(ConnectionId id);
  void await_input(ConnectionId id, Connection& connection);
  void read_from(ConnectionId id, Connection& connection);
  Transfer take_input(ConnectionId id, Connection& connection);
  /// Gives the node what it takes in one slice of time, and keeps the rest.
  void feed(ConnectionId id, Connection& connection, ByteView bytes);
  void write_to(ConnectionId id, Connection& connection);
  /// Whether the stream took it all. If not, a wait for room has begun or the connection is gone.
  bool send(ConnectionId id, Connection& connection, ByteView bytes);

  Node& node_;
  Events events_;
  std::unordered_map<ConnectionId, Connection> open_;
  Line readable_;
  Line writable_;
  std::deque<ConnectionId> serving_;
  /// Soonest first.
  std::deque<std::pair<Instant, ConnectionId>> closing_;
  Duration last_turn_{};
  std::vector<char> input_;
  Bytes output_;
  std::size_t largest_read_ = 0;
  /// The node heard of a failure after its last advance.
  bool node_has_news_ = false;
};

}  // namespace plait::broker::server
