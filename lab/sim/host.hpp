// A simulated machine with one process on it: the shell that gives an I/O-free state machine its
// sockets, clocks and turns. A subclass joins it to a broker's node or a client's session.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "lab/sim/instance.hpp"
#include "lab/sim/socket.hpp"
#include "protocol/base/address.hpp"

namespace plait::lab::sim {

/// A process keeps asking for turns while time stands still, which would burn a real core.
class Spinning : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

/// Whether the other end of a connection is told that this end has gone.
enum class Peers : std::uint8_t { reset, left_waiting };

class Host {
 public:
  Host(Network& network, std::string name);
  virtual ~Host() = default;
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] protocol::Address address() const { return {name_, 7400}; }
  [[nodiscard]] bool running() const { return running_; }
  [[nodiscard]] Instance instance() const { return {name_, started_}; }
  /// Its own clocks, which start at a seeded offset from those of every other host.
  [[nodiscard]] Now now() const;
  /// Its dials go to a broker's MQTT listener.
  [[nodiscard]] virtual bool speaks_mqtt() const { return false; }
  /// Open connections and dials.
  [[nodiscard]] std::size_t connections_to(const Host& remote) const;

  /// The process takes no turn for that long. Its kernel still accepts and buffers.
  void pause(Duration duration);
  void step_wall_clock(Duration step) { wall_offset_ += step; }
  /// This end sees each of its connections to `remote` fail.
  void break_connections(const Host& remote, Peers peers = Peers::reset);

 protected:
  [[nodiscard]] Network& network() const { return network_; }

  void boot();
  /// Ends the process. With Peers::left_waiting the whole machine is off, and dials of it hang.
  void halt(Peers peers);
  void restart_steady_clock();
  /// Asks for a turn now.
  void wake();

  /// The turn takes that much longer. What it writes from here on leaves that much later.
  void spend(Duration time) { spent_ += time; }

  void dial(ConnectionId connection, const protocol::Address& address);
  /// The incarnation that accepted a dial.
  [[nodiscard]] Instance remote_incarnation(ConnectionId connection) const;
  [[nodiscard]] bool leads_to_broker(ConnectionId connection) const;
  void mark_writable(ConnectionId connection);
  void set_reading(ConnectionId connection, bool on);
  void close(ConnectionId connection, Bytes farewell);
  void open_datagrams(ConnectionId connection);
  void send_datagrams(ConnectionId connection, const std::vector<Bytes>& packets);

 private:
  friend class Socket;

  [[nodiscard]] virtual bool is_broker() const { return false; }
  /// If so, a turn reads each connection once, and gets all that has come up to a limit.
  [[nodiscard]] virtual bool pays_for_reads() const { return false; }
  /// Only a broker is asked.
  virtual ConnectionId on_accept(const Host& /*remote*/) { return ConnectionId::none; }
  virtual void on_connected(ConnectionId connection) = 0;
  virtual void on_bytes(ConnectionId connection, ByteView bytes) = 0;
  /// Their times of arrival are on the host's own steady clock.
  virtual void on_datagrams(ConnectionId /*connection*/, std::span<const Datagram> /*datagrams*/) {}
  virtual void on_closed(ConnectionId connection, std::string_view reason) = 0;
  /// Runs timers and carries out effects.
  virtual void advance() = 0;
  virtual void poll_output(ConnectionId connection, Bytes& out) = 0;
  /// Only after a turn that has spent time.
  virtual void on_turn(Duration /*took*/) {}
  /// On the host's own steady clock.
  [[nodiscard]] virtual Instant next_deadline() const = 0;

  [[nodiscard]] bool powered() const { return powered_; }
  [[nodiscard]] bool listening() const { return running_ && is_broker(); }
  /// The socket is new, has something to read, or has room again.
  void notice(const std::shared_ptr<Socket>& socket);

  void turn();
  void report(const std::shared_ptr<Socket>& socket);
  void flush(Socket& socket);
  void check_progress(bool had_input);
  void set_alarm();

  Network& network_;
  std::string name_;
  Duration steady_offset_;
  Duration wall_offset_;
  bool running_ = false;
  bool powered_ = true;
  Instant started_;
  Instant paused_until_;
  Duration spent_{};

  std::map<ConnectionId, std::shared_ptr<Socket>> sockets_;
  std::vector<std::shared_ptr<Socket>> noticed_;
  std::vector<std::shared_ptr<Socket>> in_turn_;
  std::vector<ConnectionId> unresolved_;
  Bytes output_;

  bool turn_due_ = false;
  /// Both in the network's time. An alarm that turns out early is set again, never cancelled.
  Instant deadline_ = never;
  Instant alarm_ = never;
  std::size_t futile_turns_ = 0;
};

}  // namespace plait::lab::sim
