// One broker, with no sockets, clocks or threads. It wires the layers together and decides nothing
// itself. A shell (Asio, or the simulator) drives it from one thread, in turns:
//
//   1. Report what happened with the handle_* calls, as many as are at hand.
//   2. Call advance(), also when nothing happened but next_deadline() has come.
//   3. Start each check of poll_password_checks(), and carry out each effect of poll_effect().
//      Whenever a connection that was called Writable can take bytes, write what poll_output()
//      gives, until it gives nothing.
//   4. Have each task of poll_task() run, on any thread. Have each job of poll_job() run against
//      the store, in order. The end of either is an event.
//   5. Sleep until an event or next_deadline(), which the polls may have brought forward.
//
// Calls that name a connection which the node has closed or forgotten do nothing.
#pragma once

#include "broker/core/access/authenticator.hpp"
#include "broker/gateways/http/call.hpp"
#include "broker/store/store.hpp"
#include "config/node_options.hpp"
#include "overlay/certificate.hpp"
#include "overlay/effects.hpp"
#include "query_layer/runtime/task.hpp"

namespace plait::broker {

struct Layers;
class Turn;

/// What a listener's connections speak.
enum class Dialect : std::uint8_t { native, mqtt, mqtt_on_web_socket };

class Node {
 public:
  /// All of the node's randomness, its incarnation included, follows from `seed`. Without
  /// `contents` it has no store. Throws WireError if they are malformed.
  Node(config::NodeOptions options, std::uint64_t seed, Now now,
       std::optional<store::Contents> contents = {});
  ~Node();
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;

  /// Somebody connected from `remote`, which is HOST:PORT. Report it before any TLS or HTTP, so
  /// that the limits on handshakes cover those too.
  ConnectionId handle_accept(std::string_view remote, Now now, Dialect dialect = Dialect::native);
  /// The other end has proved this. It comes before handle_connected and the first bytes.
  void handle_certificate(ConnectionId id, overlay::Certificate certificate);
  /// The answer to CheckPassword.
  void handle_password(ConnectionId id, bool verified, Now now);
  /// A Dial succeeded. One that failed is reported as closed.
  void handle_connected(ConnectionId connection, Now now);
  /// A connection to the HTTP listener has asked this. Its output is then the HTTP answer.
  void handle_call(ConnectionId id, http::Call call, Now now);
  void handle_bytes(ConnectionId id, ByteView bytes, Now now);
  /// The same for one slice of work, which takes from the front of `bytes`. Returns whether it is
  /// done. Otherwise it has to be given the rest, even if that is empty, before any later bytes.
  bool handle_some(ConnectionId id, ByteView& bytes, Now now);
  /// One packet of a link's datagram channel, which reached this machine at `arrived`.
  void handle_datagram(ConnectionId id, ByteView packet, Instant arrived, Now now);
  /// The other end is a broker.
  [[nodiscard]] bool is_link(ConnectionId id) const;
  void handle_closed(ConnectionId connection, std::string_view reason, Now now);

  /// The last turn, from the end of its sleep on, took that long. Without this the node takes
  /// itself to be idle. It `worked` for that part of it in which it had a processor.
  void handle_turn(Duration took, Duration worked);
  /// The process has allocated this many bytes. Without this the node knows only of its queues.
  /// Returns whether memory is tight.
  bool handle_memory(std::size_t bytes);
  /// A connection that had no room has taken some of what waited for it.
  void handle_written(ConnectionId id, Instant now);
  /// As HOST:PORT, for those that the options do not name: where clients that are handed over reach
  /// this broker.
  void advertise(const std::string& address, const std::string& mqtt_address, Instant now);

  /// Without this, a query over history is refused if its rows outgrow its memory.
  void provide_spill(query_layer::OpenSpill open);

  /// Takes over the users, rules, peers and topic policies, and nothing else of `options`.
  void reload(config::NodeOptions options, Now now);

  /// Takes no more publishes, delivers what it holds for a bounded time, then closes everything.
  void handle_shutdown(Now now);
  /// After handle_shutdown: every connection has had its Close effect, and the store is up to date.
  [[nodiscard]] bool finished() const;

  void advance(Now now);
  [[nodiscard]] Instant next_deadline() const;

  std::vector<CheckPassword> poll_password_checks();
  std::optional<overlay::Effect> poll_effect();
  /// Appends the connection's next bytes to `out`, usually no more than 256 KiB. Ask only when the
  /// bytes before have been written: what waits inside the node can still be overtaken.
  void poll_output(ConnectionId id, Bytes& out, Now now);

  /// Null if there is none. At most one more is out than the options have workers.
  query_layer::TaskPtr poll_task(Instant now);
  /// Reports a finished task, and how long it ran.
  void handle_task(query_layer::TaskPtr task, Duration took, Instant now);

  /// Null if there is none.
  std::unique_ptr<store::Job> poll_job(Instant now);
  void handle_job(std::unique_ptr<store::Job> job, Instant now);

  /// What `plait status --json` prints.
  [[nodiscard]] std::string status(Now now);
  /// Why it should not be given new clients. Empty if it should.
  [[nodiscard]] std::string unreadiness() const;

 private:
  std::unique_ptr<Layers> layers_;
  std::unique_ptr<Turn> turn_;
  bool had_datagrams_ = false;
};

}  // namespace plait::broker
