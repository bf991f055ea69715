#include "broker/net/server.hpp"

#include <csignal>
#include <random>

#include <boost/asio/signal_set.hpp>
#include <sys/resource.h>

#include "broker/net/clock.hpp"
#include "broker/net/connections.hpp"
#include "broker/net/tcp.hpp"

namespace plait::broker::net {
namespace {

using overlay::Severity;

/// Gathering input takes this long only if the process was paused or starved meanwhile.
constexpr Duration gather_stall = 20ms;
/// Descriptors for the loop itself, and for telling those over the limit that they are.
constexpr std::size_t spare_files = 32;

std::uint64_t fresh_seed() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

/// Returns how many connections the process can then hold.
std::size_t raise_file_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  const std::size_t files =
      ::setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
  return files - std::min(spare_files, files / 2);
}

class Server {
 public:
  Server(const config::Settings& settings, const LogSink& log)
      : log_(log), node_(settings.node, fresh_seed(), read_clocks()) {
    await_signal();
    const std::string& name = settings.node.overlay.name;
    if (!settings.native) {
      log_({Severity::info, fmt::format("broker {} has no listener and only dials", name)});
      return;
    }
    const Listener& listener = listener_.emplace(
        io_, *settings.native,
        [this](std::unique_ptr<Stream> stream, const protocol::Address& remote) {
          connections_.add(node_.handle_accept(remote.to_string(), read_clocks()),
                           std::move(stream));
        },
        [this](std::string text) { log_({Severity::warning, std::move(text)}); });
    log_({Severity::info,
          fmt::format("broker {} is listening on {}", name, listener.address().to_string())});
  }

  bool run() {
    while (true) {
      node_.advance(gather_input());
      carry_out_effects();
      connections_.write();
      carry_out_effects();
      if (signals_seen_ > 1) return false;
      if (signals_seen_ == 1 && node_.finished() && connections_.empty()) return true;
      if (listener_) listener_->admit();
      sleep_until(std::min(node_.next_deadline(), connections_.next_deadline()));
    }
  }

 private:
  /// Returns a time by which the node has seen what had arrived, so that it does not take a pause
  /// of its own for the silence of its peers.
  Now gather_input() {
    const Instant start = read_clocks().steady;
    const Now end = read_ready();
    return end.steady - start < gather_stall ? end : read_ready();
  }

  Now read_ready() {
    io_.poll();
    connections_.read();
    return read_clocks();
  }

  /// Any event ends the sleep. An alarm that is too early costs one empty turn, whereas moving it
  /// would cost a system call in nearly every turn.
  void sleep_until(Instant deadline) {
    if (deadline <= read_clocks().steady) return;
    if (deadline < alarm_at_) {
      alarm_at_ = deadline;
      alarm_.expires_at(deadline);
      alarm_.async_wait([this](const boost::system::error_code& error) {
        if (!error) alarm_at_ = never;
      });
    }
    io_.run_one();
  }

  void carry_out_effects() {
    while (const std::optional<overlay::Effect> effect = node_.poll_effect()) {
      std::visit([this](const auto& which) { carry_out(which); }, *effect);
    }
  }

  void carry_out(const overlay::Log& line) { log_(line); }
  template <class Other>
  void carry_out(const Other& /*effect*/) {}
  void carry_out(const overlay::Writable& writable) {
    connections_.want_output(writable.connection);
  }

  void carry_out(const overlay::Close& close) {
    dials_.erase(close.connection);
    connections_.close(close.connection, close.farewell);
  }

  void carry_out(const overlay::Dial& dial) {
    const auto done = [this, id = dial.connection](std::unique_ptr<Stream> stream,
                                                   const std::string& failure) {
      dials_.erase(id);
      if (!stream) {
        node_.handle_closed(id, failure, read_clocks());
        return;
      }
      connections_.add(id, std::move(stream));
      connections_.want_output(id);
      node_.handle_connected(id, read_clocks());
    };
    (dials_[dial.connection] = std::make_shared<Dialler>(io_, done))->start(dial.address);
  }

  void await_signal() {
    signals_.async_wait([this](const boost::system::error_code& error, int /*number*/) {
      if (error) return;
      if (++signals_seen_ == 1) {
        log_({Severity::info, "shutting down; a second signal ends the broker at once"});
        if (listener_) listener_->close();
        node_.handle_shutdown(read_clocks());
      }
      await_signal();
    });
  }

  const LogSink& log_;
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT};
  int signals_seen_ = 0;
  asio::steady_timer alarm_{io_};
  Instant alarm_at_ = never;
  Node node_;
  Connections connections_{node_};
  std::optional<Listener> listener_;
  std::unordered_map<ConnectionId, std::shared_ptr<Dialler>> dials_;
};

}  // namespace

bool serve(config::Settings settings, const LogSink& log) {
  std::size_t& connections = settings.node.clients.connections;
  if (const std::size_t room = raise_file_limit(); room < connections) {
    connections = room;
    log({Severity::info, fmt::format("the limit on open files allows {} connections", room)});
  }
  return Server(settings, log).run();
}

}  // namespace plait::broker::net
