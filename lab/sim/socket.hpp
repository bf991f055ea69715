// One end of a simulated TCP connection: an ordered byte stream in seeded pieces, with a short send
// queue and a bounded window. It owns what it has sent until that arrives. Only Host uses it.
//
// Where its link has a queue, it keeps that nearly full, as a TCP that backs off only at a loss.
// Between brokers it has a datagram channel beside it.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "lab/sim/network.hpp"
#include "protocol/base/ids.hpp"
#include "protocol/base/limits.hpp"

namespace plait::lab::sim {

struct Segment {
  enum class Kind : std::uint8_t { accepted, bytes, end, reset };

  Kind kind;
  Bytes bytes;
  Instant arrival;
};

struct Datagram {
  Bytes packet;
  Instant arrival;
};

class Socket : public std::enable_shared_from_this<Socket> {
 public:
  /// The socket asks for more only below this many unsent bytes, like TCP_NOTSENT_LOWAT.
  static constexpr std::size_t low_water = 16 * KiB;
  /// Bytes in flight, or waiting for the other end to read them.
  static constexpr std::size_t window = 1 * MiB;
  /// How long a closed socket goes on trying to send.
  static constexpr Duration linger = 2s;

  Socket(Network& network, Host& owner, Host& remote);

  [[nodiscard]] const Host& remote() const { return remote_; }
  /// When the process that accepted this socket's dial had started.
  [[nodiscard]] Instant remote_started() const { return remote_started_; }
  [[nodiscard]] bool open() const { return state_ == State::open; }

  /// Hangs while either direction is cut or the remote machine is off.
  void connect();
  [[nodiscard]] bool wants_bytes() const { return open() && unsent() < low_water; }
  void write(Bytes& bytes);
  /// Segments of bytes are joined until they have that size.
  std::optional<Segment> read(std::size_t enough);
  [[nodiscard]] bool has_input() const { return !inbox_.empty(); }

  /// The channel carries nothing until both ends have opened it.
  void open_datagrams() { has_datagrams_ = true; }
  void send_datagram(const Bytes& packet);
  std::vector<Datagram> take_datagrams() { return std::exchange(datagrams_, {}); }

  /// Sends what it holds, then the end of the stream.
  void close();
  /// Drops what it holds and resets the other end.
  void abort();
  /// Drops what it holds. The other end gets a reset only if it sends more and this machine is on.
  void forget();
  /// Both ends read a reset, and what is in flight is lost.
  void reset();
  /// The owner reads a reset. The other end hears nothing, ever, as behind a NAT that lost its map.
  void sever();

  /// Kept for the Host. The id is none until the host has accepted the connection.
  ConnectionId id = ConnectionId::none;
  bool has_output = false;
  bool noticed = false;
  bool paused = false;

 private:
  enum class State : std::uint8_t { open, closing, closed };

  [[nodiscard]] std::size_t unsent() const { return queue_.size() - queue_sent_; }
  void reach_listener();
  void pump();
  std::size_t next_segment_size();
  void launch(Segment::Kind kind, ByteView bytes = {});

  void land();
  void hand_over(Segment segment);
  void receive(Segment segment);
  void land_datagram(Bytes packet);

  Network& network_;
  Host& owner_;
  Host& remote_;
  Channel& channel_;
  std::weak_ptr<Socket> peer_;
  Instant remote_started_;
  State state_ = State::open;
  bool unheard_ = false;

  Bytes queue_;
  std::size_t queue_sent_ = 0;
  bool pump_due_ = false;
  std::deque<Segment> flying_;
  std::size_t unread_ = 0;
  std::deque<Segment> inbox_;
  std::optional<TrafficMeter> meter_;
  bool has_datagrams_ = false;
  std::vector<Datagram> datagrams_;
};

}  // namespace plait::lab::sim
