// The servers of one run, as child processes on loopback. Sites b and c are each linked to a.
// Mosquitto has only a.
#pragma once

#include <deque>
#include <map>

#include <boost/json/value.hpp>

#include "lab/broker_process.hpp"
#include "lab/relay.hpp"

namespace plait::isolation {

enum class System : std::uint8_t { plait, nats, mosquitto };
enum class Dialect : std::uint8_t { sdk, mqtt, nats };

struct Door {
  Dialect dialect;
  std::uint16_t port;
};

struct Layout {
  /// Of the link between a and b, unless that is plain loopback.
  std::optional<lab::Shape> link{};
  /// Tables for each of Plait's brokers.
  std::string_view settings{};
  bool stores = false;
};

class Sites {
 public:
  /// Returns once they are linked.
  Sites(System system, const Layout& layout);

  [[nodiscard]] Door door(char site, Dialect dialect) const;
  [[nodiscard]] lab::BrokerProcess& broker(char site) { return brokers_.at(site - 'a'); }
  void kill(char site);

  /// Of the server that has had the most.
  [[nodiscard]] std::size_t peak_memory() const;
  /// Of each of Plait's brokers that lives.
  [[nodiscard]] std::vector<boost::json::value> statuses() const;
  [[nodiscard]] std::uint64_t counter(std::string_view name) const;

 private:
  void start_plait(const Layout& layout);
  void start_nats(const Layout& layout);
  void start(char site, const lab::Command& command, std::string_view ready);
  /// What to dial for that port of b.
  protocol::Address way_to_b(std::uint16_t port, const Layout& layout);

  System system_;
  lab::TempDir folder_;
  std::array<lab::ReservedPort, 3> client_ports_;
  std::array<lab::ReservedPort, 3> route_ports_;
  std::optional<lab::Relay> relay_;
  std::deque<lab::BrokerProcess> brokers_;
  std::deque<lab::Process> others_;
  std::map<char, lab::Process*> alive_;
};

}  // namespace plait::isolation
