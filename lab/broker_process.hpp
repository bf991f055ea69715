// One real `plait broker` on loopback ports that stay its own through restarts.
#pragma once

#include <optional>
#include <string>

#include "config/role.hpp"
#include "lab/port.hpp"
#include "lab/process.hpp"
#include "lab/temp_dir.hpp"
#include "protocol/base/units.hpp"

namespace plait::lab {

class BrokerProcess {
 public:
  /// It does not run until `start`.
  BrokerProcess(std::filesystem::path executable, std::string name);

  /// Adds TOML tables such as [[topic]] or [timing], for the next start or reload.
  void add_settings(std::string_view tables);
  /// Keys that go above the first table, such as `anonymous = true`.
  void add_top_settings(std::string_view keys);
  void add_role(config::Role role);
  /// Takes back the settings and peers that were added.
  void clear_settings();
  void add_peer(std::string_view name, const protocol::Address& address,
                protocol::Bandwidth bandwidth = {});
  /// Replaces 127.0.0.1, for a broker in a network namespace of its own. It is then `insecure`.
  void listen_on(std::string host) { host_ = std::move(host); }
  /// Sends its log to a file, and not to memory.
  void log_to(std::filesystem::path file) { log_ = std::move(file); }

  /// Returns once it listens, or throws std::runtime_error with its log.
  void start();
  /// By SIGHUP. Returns whether it took the settings, once it has said so.
  bool reload();
  /// By SIGTERM. Returns the exit status, or nothing if it does not end.
  std::optional<int> stop();
  /// By SIGKILL.
  void kill();
  void pause();
  void resume();
  /// Running and not paused.
  [[nodiscard]] bool active() { return process_ && process_->running() && !paused_; }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint16_t port() const { return port_.number(); }
  /// HOST:PORT, as clients take it.
  [[nodiscard]] std::string address() const { return port_.address().to_string(); }
  [[nodiscard]] std::uint16_t mqtt_port() const { return mqtt_port_.number(); }
  [[nodiscard]] std::uint16_t http_port() const { return http_port_.number(); }
  /// The URL of its dashboard.
  [[nodiscard]] std::string dashboard() const {
    return "http://" + http_port_.address().to_string() + "/";
  }
  /// The process of the latest start, also after it has ended.
  [[nodiscard]] Process& process();
  /// Its port is held for UDP too, until it starts or this is called.
  void release_udp_port() { port_.release_udp(); }

 private:
  std::filesystem::path write_settings();

  std::filesystem::path executable_;
  std::string name_;
  std::string keys_;
  std::string tables_;
  std::string host_ = "127.0.0.1";
  std::filesystem::path log_;
  TempDir folder_;
  ReservedPort port_{ReservedPort::Udp::held};
  ReservedPort mqtt_port_;
  ReservedPort http_port_;
  std::optional<Process> process_;
  bool paused_ = false;
};

}  // namespace plait::lab
