#include "servers.hpp"

#include <fstream>

#include <fmt/format.h>
#include <sched.h>

#include "broker/server/security/certificates.hpp"
#include "mosquitto.hpp"
#include "protocol/base/text.hpp"

namespace plait::peers {
namespace {

/// The first and the last of those that the program was started with.
std::array<int, 2> two_cores() {
  cpu_set_t allowed;
  lab::checked(::sched_getaffinity(0, sizeof allowed, &allowed), "sched_getaffinity");
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return {cores.front(), cores.back()};
}

/// Children inherit it.
void stay_on(std::initializer_list<int> cores) {
  cpu_set_t set{};
  for (const int core : cores) CPU_SET(core, &set);
  lab::checked(::sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
}

void write_certificate(lab::TempDir& folder) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const broker::Validity dates{now - 24h, now + 2400h};
  const std::array<std::string, 1> hosts{"127.0.0.1"};
  const auto [certificate, key] =
      broker::make_broker_certificate(broker::make_authority(dates), "b0", hosts, dates);
  folder.write("cert.pem", certificate);
  folder.write("key.pem", key);
}

}  // namespace

Servers::Servers(Side side, const Workload& workload) {
  static const std::array<int, 2> cores = two_cores();
  if (workload.tls) write_certificate(folder_);
  stay_on({cores[0], cores[side == Side::plait_threads ? 1 : 0]});
  while (all_.size() < workload.brokers) {
    if (side == Side::nats) {
      start_nats(workload);
    } else if (side == Side::mosquitto) {
      start_mosquitto();
    } else if (side == Side::relay) {
      start_relay(workload);
    } else {
      start_plait(side, workload);
    }
  }
  stay_on({cores[1]});
}

void Servers::start_plait(Side side, const Workload& workload) {
  auto& broker = brokers_.emplace_back(PLAIT_EXECUTABLE, fmt::format("b{}", all_.size()));
  if (side == Side::plait_threads) broker.add_top_settings("io_threads = 2");
  if (workload.tls) {
    broker.add_top_settings("anonymous = true");
    broker.add_settings(
        fmt::format("[tls]\ncert = '{0}/cert.pem'\nkey = '{0}/key.pem'", folder_.path().string()));
  }
  if (!all_.empty()) broker.add_peer("b0", {"127.0.0.1", brokers_.front().port()});
  if (all_.empty()) broker.add_settings("[timing]\njoin_wait = 0");
  broker.start();
  client_ports_.push_back(side == Side::plait_mqtt ? broker.mqtt_port() : broker.port());
  all_.push_back(&broker.process());
}

void Servers::start_nats(const Workload& workload) {
  std::string settings = fmt::format("listen: 127.0.0.1:{}\n", reserve_client_port());
  if (workload.tls) {
    settings += fmt::format("tls {{ cert_file: '{0}/cert.pem', key_file: '{0}/key.pem' }}\n",
                            folder_.path().string());
  }
  if (workload.brokers > 1) {
    const std::string address = reserved_.emplace_back().address().to_string();
    settings += fmt::format("cluster {{ name: bench, listen: {}, routes: [{}] }}\n", address,
                            std::exchange(nats_route_, fmt::format("'nats://{}'", address)));
  }
  start(
      {{"nats-server", "--config", folder_.write(fmt::format("n{}.conf", all_.size()), settings)}},
      "Server is ready");
}

void Servers::start_mosquitto() {
  const std::string settings = mosquitto_settings(reserve_client_port());
  start({{"mosquitto", "-c", folder_.write("mosquitto.conf", settings)}}, " running");
}

void Servers::start_relay(const Workload& workload) {
  const std::uint16_t upstream = all_.empty() ? 0 : client_ports_.back();
  start({{lab::own_executable(), "--relay", std::to_string(reserve_client_port()),
          std::to_string(upstream), std::to_string(workload.size)}},
        "is ready");
}

void Servers::start(const lab::Command& command, std::string_view ready) {
  lab::Process& server = others_.emplace_back(command);
  if (!server.logs(ready)) {
    throw std::runtime_error(fmt::format("{} did not start: {}", command.arguments.front(),
                                         protocol::printable(server.errors())));
  }
  all_.push_back(&server);
}

std::uint16_t Servers::reserve_client_port() {
  return client_ports_.emplace_back(reserved_.emplace_back().number());
}

Duration Servers::cpu_time() const {
  Duration total{};
  for (const lab::Process* server : all_) total += server->cpu_time();
  return total;
}

Duration Servers::main_thread_time() const {
  Duration total{};
  for (const lab::Process* server : all_) {
    Duration::rep running = 0;
    std::ifstream(fmt::format("/proc/{}/schedstat", server->pid())) >> running;
    total += Duration(running);
  }
  return total;
}

std::size_t Servers::resident_memory() const {
  std::size_t total = 0;
  for (const lab::Process* server : all_) total += server->resident_memory();
  return total;
}

}  // namespace plait::peers
