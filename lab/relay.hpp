// A wide-area link on loopback, for real processes and without privileges: a relay of TCP and of
// UDP on one port number, which share the link's bottleneck. A datagram may be lost or overtaken. A
// loss of TCP's bytes is the delay of their retransmission. It runs on a thread of its own; call it
// from any other.
#pragma once

#include <array>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include <poll.h>

#include "lab/datagram_relay.hpp"
#include "lab/delay_line.hpp"
#include "lab/packet_path.hpp"
#include "protocol/base/address.hpp"

namespace plait::lab {

class Relay {
 public:
  /// Forward is from whoever dials the relay to its target.
  enum Direction : std::uint8_t { forward, backward };

  /// Passes each connection and datagram on to that port of 127.0.0.1.
  explicit Relay(std::uint16_t target, Shape there = {}, Shape back = {});
  ~Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

  [[nodiscard]] protocol::Address address() const { return {"127.0.0.1", port_}; }

  /// For what enters from now on. A loss of 100% acts as a cut.
  void set_shape(Direction direction, Shape shape);
  /// Silence: datagrams are dropped. Bytes are held, as TCP would keep resending them, and a new
  /// dial gets no further than the relay's backlog; both go on after `heal`.
  void cut(Direction direction);
  void cut();
  void heal(Direction direction);
  void heal();
  /// Resets every connection at both ends, losing what is under way.
  void reset();
  /// As when a NAT rebinds: the target sees later datagrams come from another port.
  void rebind();

  /// Delivered so far, by TCP and UDP, without their headers.
  [[nodiscard]] std::uint64_t bytes(Direction direction) const;

 private:
  struct Way {
    Shape shape;
    bool cut = false;
    std::uint64_t bytes = 0;
    PacketPath path{};

    [[nodiscard]] bool silent() const { return cut || shape.loss >= 1; }
    /// When the bottleneck's queue has room for more of TCP's bytes.
    [[nodiscard]] Instant takes_more_at() const;
  };

  /// One direction of one connection.
  struct Flow {
    DelayLine line;
    bool source_ended = false;
    bool finished = false;
  };

  /// Flow d reads from socket d and writes to the other.
  struct Connection {
    std::array<Descriptor, 2> sockets;
    std::array<Flow, 2> flows;
  };

  /// What the thread sleeps on.
  struct Interest {
    std::vector<pollfd> sockets;
    Instant deadline = never;
  };

  Relay(PortPair port, std::uint16_t target, Shape there, Shape back);

  template <class Change>
  void change(Change apply);
  void run();
  void accept_waiting();
  void pass_datagrams(Interest& interest);
  void pass_bytes(Direction direction, Interest& interest);
  void take(Connection& connection, Direction direction, Interest& interest);
  void deliver(Connection& connection, Direction direction, Interest& interest);

  std::uint16_t target_;
  Descriptor listener_;
  std::uint16_t port_;
  Descriptor wake_;

  /// The thread holds it except while it sleeps, so a change is in force when its call returns.
  mutable std::mutex mutex_;
  std::array<Way, 2> ways_;
  std::list<Connection> connections_;
  DatagramRelay datagrams_;
  protocol::Random random_{1};
  Bytes buffer_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace plait::lab
