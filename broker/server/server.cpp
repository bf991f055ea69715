#include "broker/server/server.hpp"

#include <csignal>
#include <random>
#include <thread>

#include <boost/asio/signal_set.hpp>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include "broker/server/datagrams/channels.hpp"
#include "broker/server/disk.hpp"
#include "broker/server/listener.hpp"
#include "broker/server/memory.hpp"
#include "broker/server/moderator.hpp"
#include "broker/server/openings.hpp"
#include "broker/server/password_checks.hpp"
#include "broker/server/preflight.hpp"
#include "broker/server/security/passwords.hpp"
#include "broker/server/turn_clock.hpp"
#include "broker/server/workers.hpp"
#include "config/reload.hpp"

namespace plait::broker::server {
namespace {

/// Gathering input takes this long only if the process was paused or starved meanwhile.
constexpr Duration gather_stall = 20ms;
constexpr Duration usual_oversleep = 2ms;
constexpr Duration measure_interval = 20ms;
constexpr Duration tight_measure_interval = 5ms;
/// Descriptors kept back for the loop itself, and for refusing connections over the limit.
constexpr std::size_t spare_files = 32;
/// How many free TCP ports are tried for one that is free for UDP too.
constexpr int port_tries = 16;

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

config::Settings load(const std::filesystem::path& file) {
  return config::load_settings(file, check_password_hash);
}

/// The options, with no more connections than the process can hold, and with a limit on memory.
config::NodeOptions fitted_options(config::NodeOptions options, Logger& log) {
  std::size_t room = raise_file_limit();
  // A link that is dialled has a UDP socket too.
  room -= std::min<std::size_t>(
      std::ranges::count(options.overlay.peers, true, &overlay::PeerOptions::datagrams), room / 2);
  if (room < options.clients.connections) {
    options.clients.connections = room;
    log.write(Severity::info, fmt::format("the limit on open files allows {} connections", room));
  }
  if (!options.qos.memory) options.qos.memory = available_memory() / 2;
  return options;
}

class Server {
 public:
  Server(std::optional<std::filesystem::path> file, bool reset_time, const LogSink& log)
      : file_(std::move(file)),
        reset_time_(reset_time),
        settings_(file_ ? load(*file_) : config::standalone_settings()),
        addresses_(resolve_listeners(settings_)),
        log_(log, settings_) {
    await_signal();
    adopt(std::move(first_clearance_));
    listen();
  }

  bool run() {
    for (Instant woke = read_clocks().steady;;) {
      const Now now = gather_input();
      measure_memory(now.steady);
      if (now.steady >= slim_at_) {
        slim_at_ = now.steady + 1min;
        release_code_pages();
      }
      node_.advance(now);
      workers_.dispatch();
      disk_.dispatch(node_);
      carry_out_effects();
      connections_.write();
      carry_out_effects();
      threads_.send_calls();
      if (signals_seen_ > 1) return false;
      if (signals_seen_ == 1 && node_.finished() && connections_.empty()) break;
      for (auto& [service, listener] : listeners_) listener.admit();
      const Instant end = read_clocks().steady;
      log_.advance(end);
      last_turn_ = end - std::exchange(woke, end);
      node_.handle_turn(last_turn_, turn_clock_.work_in(last_turn_, end));
      if (!chores_.empty() || channels_.has_unread() || workers_.has_ended() || disk_.has_ended())
        continue;
      const Instant deadline = std::min(
          {node_.next_deadline(), connections_.next_deadline(), log_.next_deadline(), slim_at_});
      if (deadline <= end) continue;
      if (moderator_.naps_after(end, connections_.take_largest_read())) {
        std::this_thread::sleep_for(Moderator::nap);
      } else {
        sleep_until(deadline);
      }
      // Oversleeping beyond the usual counts as busy time: a starved process has none to spare.
      woke = std::min(read_clocks().steady - usual_oversleep, deadline) + usual_oversleep;
    }
    log_.write(Severity::info, fmt::format("broker {} has stopped", name()));
    return true;
  }

 private:
  [[nodiscard]] const std::string& name() const { return settings_.node.overlay.name; }

  /// Replaces any listener that the service has, and returns the address that it got.
  protocol::Address open_listener(config::Service service) {
    listeners_.erase(service);
    const auto [entry, added] = listeners_.try_emplace(
        service, io_, addresses_.at(service), config::name_of(service),
        [this, service](std::unique_ptr<TcpStream> tcp, const protocol::Address& remote) {
          openings_.accept(service, std::move(tcp), remote.to_string());
        },
        [this](std::string text) { log_.write(Severity::warning, std::move(text)); });
    return entry->second.address();
  }

  /// The native listener has the same port for UDP, or goes without.
  void open_native_listener(bool any_port) {
    for (int tries = 1;; ++tries) {
      const protocol::Address address = open_listener(config::Service::native);
      try {
        channels_.listen({asio::ip::make_address(address.host), address.port});
        return;
      } catch (const boost::system::system_error& error) {
        if (any_port && tries < port_tries) continue;
        log_.write(
            Severity::warning,
            fmt::format(
                "cannot listen on {} for UDP, so links to it use TCP alone until a restart: {}",
                address.to_string(), error.code().message()));
        return;
      }
    }
  }

  void listen() {
    for (const auto& [service, address] : addresses_) {
      if (service == config::Service::native) {
        open_native_listener(address.port == 0);
      } else {
        open_listener(service);
      }
    }
    for (const auto& [service, listener] : listeners_) {
      constexpr auto purposes = std::to_array<std::string_view>({"", " for MQTT", " for HTTP"});
      log_.write(Severity::info, fmt::format("broker {} is listening on {}{}{}", name(),
                                             listener.address().to_string(),
                                             purposes.at(static_cast<std::size_t>(service)),
                                             settings_.encrypts(service) ? " with TLS" : ""));
    }
    node_.advertise(entrance(config::Service::native), entrance(config::Service::mqtt),
                    read_clocks().steady);
    if (listeners_.empty()) {
      log_.write(Severity::info, fmt::format("broker {} has no listener and only dials", name()));
    }
  }

  /// The address to advertise. Its host is as the settings spell it, because a certificate may be
  /// for that name.
  [[nodiscard]] std::string entrance(config::Service service) const {
    const std::optional<protocol::Address>& address = settings_.address_of(service);
    if (!address || address->is_wildcard()) return {};
    return protocol::Address{address->host, listeners_.at(service).address().port}.to_string();
  }

  /// Checks the settings, and notes in them when their certificates expire.
  Clearance clear(config::Settings& settings) const {
    Clearance clearance = preflight(settings, addresses_);
    if (clearance.credentials) settings.node.expiries = clearance.credentials->trust().expiries();
    return clearance;
  }

  /// Puts the shell's part of `settings_` into force.
  void adopt(Clearance clearance) {
    log_.adopt(settings_);
    for (std::string& warning : clearance.warnings)
      log_.write(Severity::warning, std::move(warning));
    std::string_view decoy;
    for (const auto& [user, hash] : settings_.node.access.passwords)
      decoy = costlier_hash(decoy, hash);
    passwords_.reset(std::string(decoy));
    if (tls_) {
      tls_->replace(std::move(*clearance.credentials));
    } else if (clearance.credentials) {
      tls_.emplace(std::move(*clearance.credentials), chores_,
                   [this](ConnectionId id, const std::string& reason) { expel(id, reason); });
    }
  }

  void reload() {
    if (!file_) {
      log_.write(Severity::warning, "there is no settings file to reload");
      return;
    }
    config::Reload next;
    Clearance clearance;
    try {
      next = config::plan_reload(settings_, load(*file_));
      clearance = clear(next.settings);
    } catch (const std::runtime_error& error) {
      log_.write(Severity::warning, fmt::format("kept the old settings: {}", error.what()));
      return;
    }
    if (!next.postponed.empty()) {
      clearance.warnings.push_back(
          fmt::format("these changes wait for a restart: {}", fmt::join(next.postponed, ", ")));
    }
    settings_ = std::move(next.settings);
    adopt(std::move(clearance));
    node_.reload(fitted_options(settings_.node, log_), read_clocks());
    // After the chores that judge the open connections again.
    chores_.add([this] { log_.write(Severity::info, "reloaded the settings"); });
  }

  void expel(ConnectionId id, std::string_view reason) {
    log_.refusal(fmt::format("closed a connection: {}", reason), read_clocks().steady);
    openings_.cancel(id);
    connections_.drop(id, reason);
  }

  void answer_password(ConnectionId id, PasswordChecks::Result result) {
    if (result == PasswordChecks::Result::too_many) {
      expel(id, "too many passwords are waiting to be checked");
    } else if (result == PasswordChecks::Result::hung_up) {
      if (connections_.stream_of(id) != nullptr) connections_.drop(id, closed_by_other_end);
    } else {
      node_.handle_password(id, result == PasswordChecks::Result::right, read_clocks());
    }
  }

  /// Returns a time by which the node has seen all that had arrived, so that it does not mistake a
  /// pause of its own process for the silence of its peers.
  Now gather_input() {
    const Instant start = read_clocks().steady;
    const Now end = read_ready();
    return end.steady - start < gather_stall ? end : read_ready();
  }

  Now read_ready() {
    io_.poll();
    chores_.run();
    workers_.collect();
    disk_.collect(node_);
    channels_.read();
    connections_.read(last_turn_);
    return read_clocks();
  }

  /// Only a turn allocates much, so an idle broker need not wake for this.
  void measure_memory(Instant now) {
    if (now < measure_at_) return;
    const std::size_t bytes = allocated_memory();
    const bool tight = node_.handle_memory(bytes);
    measure_at_ = now + (tight ? tight_measure_interval : measure_interval);
    // What has been freed since the peak is still resident.
    peak_memory_ = std::max(peak_memory_, bytes);
    if (!tight || bytes > peak_memory_ - peak_memory_ / 16) return;
    release_free_memory();
    peak_memory_ = bytes;
  }

  /// Any event ends the sleep. An alarm that is too early costs one empty turn, whereas moving it
  /// would cost a system call in nearly every turn.
  void sleep_until(Instant deadline) {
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
    for (CheckPassword& check : node_.poll_password_checks()) passwords_.add(std::move(check));
    while (const std::optional<overlay::Effect> effect = node_.poll_effect()) {
      std::visit([this](const auto& which) { carry_out(which); }, *effect);
    }
  }

  void carry_out(const overlay::Log& line) { log_.write(line.severity, line.text); }
  void carry_out(const overlay::Writable& writable) {
    connections_.want_output(writable.connection);
  }

  void carry_out(const overlay::Reading& reading) {
    connections_.set_reading(reading.connection, reading.on);
  }
  void carry_out(const overlay::KeptAlive& kept) {
    if (Stream* stream = connections_.stream_of(kept.connection)) stream->stop_watching();
  }

  void carry_out(const overlay::OpenDatagrams& open) {
    Stream* stream = connections_.stream_of(open.connection);
    if (stream == nullptr) return;
    const auto [socket, exported] = stream->underlay();
    const ByteView secret = exported.empty() ? open.secret : exported;
    const asio::ip::tcp::endpoint remote = remote_of(socket);
    if (remote.port() == 0) return;
    try {
      if (open.dialled_here) {
        channels_.dial(open.connection, secret, {remote.address(), remote.port()});
      } else {
        channels_.accept(open.connection, secret);
      }
    } catch (const std::runtime_error& error) {
      log_.write(Severity::warning, fmt::format("the link with {} uses TCP alone: {}",
                                                address_of(remote).to_string(), error.what()));
    }
  }

  void carry_out(const overlay::Datagrams& datagrams) {
    channels_.send(datagrams.connection, datagrams.packets);
  }
  void carry_out(const overlay::SteerStream& steering) {
    if (Stream* stream = connections_.stream_of(steering.connection))
      steer(stream->underlay().socket, steering.most, steering.loss_based);
  }
  void carry_out(const overlay::Dial& dial) { openings_.dial(dial); }

  void carry_out(const overlay::Close& close) {
    openings_.cancel(close.connection);
    connections_.close(close.connection, close.farewell);
  }

  void await_signal() {
    signals_.async_wait([this](const boost::system::error_code& error, int number) {
      if (error) return;
      if (number == SIGHUP) {
        if (signals_seen_ == 0) reload();
      } else if (++signals_seen_ == 1) {
        log_.write(Severity::info, "shutting down; a second signal ends the broker at once");
        for (auto& [service, listener] : listeners_) listener.close();
        node_.handle_shutdown(read_clocks());
      }
      await_signal();
    });
  }

  std::optional<std::filesystem::path> file_;
  bool reset_time_;
  config::Settings settings_;
  ListenerAddresses addresses_;
  Clearance first_clearance_ = clear(settings_);
  Logger log_;
  asio::io_context io_{1};
  asio::signal_set signals_{io_, SIGTERM, SIGINT, SIGHUP};
  /// How many SIGTERM and SIGINT have come.
  int signals_seen_ = 0;
  asio::steady_timer alarm_{io_};
  Instant alarm_at_ = never;
  Instant measure_at_;
  /// An edge may have a small machine.
  Instant slim_at_ = settings_.node.overlay.edge ? read_clocks().steady + 2s : never;
  std::size_t peak_memory_ = 0;
  TurnClock turn_clock_;
  Duration last_turn_{};
  Moderator moderator_;
  Chores chores_;
  std::optional<Tls> tls_;
  Disk disk_{io_, settings_.data_dir, fresh_seed()};
  /// Loaded before the node is made, as loading takes time and the node's timers start at once.
  std::optional<store::Contents> stored_ = disk_.load(reset_time_);
  Node node_{fitted_options(settings_.node, log_), fresh_seed(), read_clocks(), std::move(stored_)};
  IoThreads threads_{io_, settings_.io_threads};
  Channels channels_{io_, std::bind_front(&Node::handle_datagram, &node_)};
  Connections connections_{
      node_,
      {.linked = [](Stream& stream) { steer(stream.underlay().socket, {}, false); },
       .ended = [this](ConnectionId id) { channels_.close(id); }}};
  Openings openings_{{io_, chores_, log_, settings_, tls_, threads_, node_, connections_}};
  // An answer waits for the next turn, so that the node's deadline cannot be slept through.
  PasswordChecks passwords_{io_, connections_,
                            [this](ConnectionId id, PasswordChecks::Result result) {
                              chores_.add([this, id, result] { answer_password(id, result); });
                            }};
  Workers workers_{io_, node_, settings_.node.queries.workers + 1};
  std::map<config::Service, Listener> listeners_;
};

}  // namespace

bool serve(const std::optional<std::filesystem::path>& file, bool reset_time, const LogSink& log) {
  return Server(file, reset_time, log).run();
}

Checked check(const std::filesystem::path& file) {
  const config::Settings settings = load(file);
  return {settings.node.overlay.name, preflight(settings, resolve_listeners(settings)).warnings};
}

}  // namespace plait::broker::server
