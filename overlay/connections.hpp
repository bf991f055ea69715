// Every open connection of a node, with what clients and links have in common: a frame reader, a
// buffer of small frames that go out before anything else, and a time limit for the handshake.
//
// Any layer may close a connection at any moment. It then reads and writes nothing more, but stays
// in the table until the node collects it with pop_closed() and tells the layers.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include <boost/unordered/unordered_flat_map.hpp>

#include "overlay/certificate.hpp"
#include "overlay/effects.hpp"
#include "overlay/waiting_room.hpp"
#include "protocol/base/timer_queue.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::overlay {

enum class Role : std::uint8_t { unknown, client, peer };

struct Connection {
  std::string remote;
  protocol::FrameReader reader{protocol::max_hello_size};
  Bytes output;
  Instant last_heard;
  std::uint64_t bytes_sent = 0;
  std::uint64_t bytes_received = 0;
  std::size_t unfinished_input = 0;
  std::unique_ptr<const Certificate> certificate{};
  Role role = Role::unknown;
  /// It speaks Plait's frames, and not another protocol.
  bool framed = true;
  /// The shell has been told of output and has not yet found the end of it.
  bool awake = false;
  bool reading = true;
  bool closed = false;
};

struct Closed {
  ConnectionId connection;
  std::string reason;
};

class Connections {
 public:
  /// A party that lets this much pile up unread is cut off.
  static constexpr std::size_t max_output = 64 * MiB;

  Connections(Effects& effects, Duration handshake_timeout)
      : effects_(effects), handshake_timeout_(handshake_timeout) {}

  ConnectionId open(std::string remote, Instant now);
  /// As open(), for an incoming connection.
  ConnectionId accept(std::string remote, Instant now);
  [[nodiscard]] const WaitingRoom& waiting_room() const { return waiting_room_; }
  /// The handshake is over: frames may now be of any size.
  void establish(ConnectionId id);

  /// Null once it is closed.
  [[nodiscard]] Connection* find(ConnectionId id) const;
  [[nodiscard]] std::size_t size() const { return table_.size(); }

  template <class Header>
  void send(ConnectionId id, const Header& header, ByteView body = {}) {
    if (Bytes* out = output_of(id)) protocol::append_frame(*out, header, body);
  }
  void send_encoded(ConnectionId id, ByteView frame);
  /// Tells the shell that there is output, unless it knows.
  void wake(ConnectionId id);

  /// Records the bytes of a partly received frame or packet. Returns the total of all connections.
  std::size_t set_unfinished_input(Connection& connection, std::size_t bytes) {
    return unfinished_input_ += bytes - std::exchange(connection.unfinished_input, bytes);
  }
  /// Bytes that the shell has already read may still arrive.
  void set_reading(ConnectionId id, bool on);
  /// For bytes that go out before anything else. Null if it is closed, perhaps by this call.
  Bytes* output_of(ConnectionId id);

  /// Says why to the other end, if that speaks frames. `reason` is printable.
  void close(ConnectionId id, wire::CloseCause cause, std::string reason);
  void close_all(wire::CloseCause cause, const std::string& reason);
  /// Marks the connection as closed without sending anything, as when the shell reports its end.
  void lose(ConnectionId id, std::string reason);
  std::optional<Closed> pop_closed();

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return handshakes_.next_deadline(); }

 private:
  Effects& effects_;
  Duration handshake_timeout_;
  boost::unordered_flat_map<ConnectionId, std::unique_ptr<Connection>> table_;
  protocol::TimerQueue<ConnectionId> handshakes_;
  WaitingRoom waiting_room_;
  std::deque<Closed> closed_;
  std::size_t unfinished_input_ = 0;
};

struct Versions {
  std::uint16_t oldest;
  std::uint16_t newest;
};

/// The newest version that both ends speak. Closes the connection with the reason if there is none.
std::optional<std::uint16_t> agree_version(Connections& connections, ConnectionId id,
                                           Versions offered, Versions spoken);

}  // namespace plait::overlay
