// A real Node on a simulated machine.
#pragma once

#include <deque>

#include "broker/node/node.hpp"
#include "lab/sim/disk.hpp"
#include "lab/sim/host.hpp"
#include "lab/sim/status.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::lab::sim {

class Processor;

/// What a simulated broker's loop pays for its work. It goes by what crosses the sockets, and is
/// independent of the broker's own cost model.
struct Cpu {
  Duration turn = 20us;
  /// For each read and each write.
  Duration call = 24us;
  /// Only frames that are written; reading one is part of the bytes.
  Duration frame = 16us;
  Duration byte_read = 4ns;
  Duration byte_written = 3ns;
  /// Everything takes this many times as long.
  int slowness = 1;

  [[nodiscard]] Duration of_turn() const { return slowness * turn; }
  [[nodiscard]] Duration of_read(ByteView bytes) const {
    return slowness * (call + (byte_read * std::ssize(bytes)));
  }
  /// Each packet counts as a frame.
  [[nodiscard]] Duration of_datagrams(std::span<const Bytes> packets) const {
    Duration cost = call;
    for (const Bytes& packet : packets) cost += frame + (byte_written * std::ssize(packet));
    return slowness * cost;
  }
  /// `frames` are whole frames.
  [[nodiscard]] Duration of_write(ByteView frames) const {
    Duration cost = call + (byte_written * std::ssize(frames));
    for (; !frames.empty(); cost += frame) frames.remove_prefix(protocol::size_of_frame(frames));
    return slowness * cost;
  }
};

/// Where in a broker's work a crash can be aimed.
enum class Moment : std::uint8_t {
  /// The turn in which it has written to a client, or to a broker, is over.
  wrote_to_client,
  wrote_to_broker,
  /// A job of the disk, such as a commit, is about to end, and may or may not have been synced.
  before_job_ends,
  /// It has been synced, and nothing has been written since.
  after_job_ends,
};

class Broker : public Host {
 public:
  /// `name` is the machine's, and at first also the broker's.
  Broker(Network& network, const std::string& name, config::NodeOptions initial);
  ~Broker() override;

  /// Read at each start and reload.
  config::NodeOptions options;
  /// Change it only while the broker is down. Without one it has no store.
  std::unique_ptr<Disk> disk;

  /// What a row costs in each step of a query. Once set, it may change but not be cleared.
  std::optional<Duration> row_time;
  /// The room for each spill file of a query.
  std::size_t spill_capacity = 1024 * MiB;
  /// Without one, the broker's loop takes no virtual time.
  std::optional<Cpu> cpu;

  /// Starts a new incarnation, unless one is running.
  void start();
  void crash(Peers peers = Peers::reset);
  /// Crashes when that moment has come `times` times. Another call, or a stop, cancels this one.
  void crash_at(Moment moment, std::size_t times = 1, Peers peers = Peers::reset);
  /// Called, if set, whenever the process has ended.
  std::function<void()> on_stopped;
  /// The machine starts again, so its steady clock starts anew. The broker must be down.
  void reboot();
  /// As on SIGTERM: it keeps running until the node has finished.
  void shut_down();
  /// As on SIGHUP.
  void reload();

  /// Only for a running broker.
  [[nodiscard]] Status status();
  /// The newest lines, of all its incarnations.
  [[nodiscard]] const std::deque<overlay::Log>& log() const { return log_; }
  [[nodiscard]] bool logged(std::string_view part) const;

 private:
  struct Aim {
    Moment moment;
    std::size_t times;
    Peers peers;
  };

  /// Whether this is the moment to crash.
  bool is_hit(Moment moment);
  /// Crashes after this turn, if this is the moment.
  void note_write(Moment moment);
  /// False if it has crashed.
  bool finish_disk_jobs();

  [[nodiscard]] bool is_broker() const override { return true; }
  [[nodiscard]] bool pays_for_reads() const override { return cpu.has_value(); }
  ConnectionId on_accept(const Host& remote) override;
  void on_connected(ConnectionId connection) override;
  void on_bytes(ConnectionId connection, ByteView bytes) override;
  void on_datagrams(ConnectionId connection, std::span<const Datagram> datagrams) override;
  void on_closed(ConnectionId connection, std::string_view reason) override;
  void advance() override;
  void poll_output(ConnectionId connection, Bytes& out) override;
  void on_turn(Duration took) override { node_->handle_turn(took, took); }
  [[nodiscard]] Instant next_deadline() const override;

  void carry_out(overlay::Dial& effect) { dial(effect.connection, effect.address); }
  void carry_out(overlay::Writable& effect) { mark_writable(effect.connection); }
  void carry_out(overlay::Close& effect) { close(effect.connection, std::move(effect.farewell)); }
  void carry_out(overlay::Log& line);
  void carry_out(overlay::Reading& effect) { set_reading(effect.connection, effect.on); }
  static void carry_out(overlay::KeptAlive& /*effect*/) {}
  static void carry_out(overlay::SteerStream& /*effect*/) {}
  void carry_out(overlay::OpenDatagrams& effect) { open_datagrams(effect.connection); }
  void carry_out(overlay::Datagrams& effect);

  std::unique_ptr<broker::Node> node_;
  std::unique_ptr<Processor> processor_;
  bool shutdown_asked_ = false;
  std::uint64_t reboots_ = 0;
  std::optional<Aim> aim_;
  std::deque<overlay::Log> log_;
};

}  // namespace plait::lab::sim
