// One side's servers for one run: child processes on free loopback ports, all on one core, while
// the calling thread has another. Only `plait_threads` may use both.
#pragma once

#include <deque>

#include "cases.hpp"
#include "lab/broker_process.hpp"

namespace plait::peers {

class Servers {
 public:
  /// It returns when they take connections.
  Servers(Side side, const Workload& workload);

  [[nodiscard]] std::uint16_t publishers_port() const { return client_ports_.front(); }
  [[nodiscard]] std::uint16_t subscribers_port() const { return client_ports_.back(); }
  /// Of them all.
  [[nodiscard]] Duration cpu_time() const;
  /// Of their first threads, which in Plait are the nodes'.
  [[nodiscard]] Duration main_thread_time() const;
  [[nodiscard]] std::size_t resident_memory() const;

 private:
  void start_plait(Side side, const Workload& workload);
  void start_nats(const Workload& workload);
  void start_mosquitto();
  void start_relay(const Workload& workload);
  void start(const lab::Command& command, std::string_view ready);
  std::uint16_t reserve_client_port();

  lab::TempDir folder_;
  std::deque<lab::ReservedPort> reserved_;
  std::vector<std::uint16_t> client_ports_;
  std::string nats_route_;
  std::deque<lab::BrokerProcess> brokers_;
  std::deque<lab::Process> others_;
  std::vector<const lab::Process*> all_;
};

}  // namespace plait::peers
