// What the tests of real processes share. Everything listens on free loopback ports, and ends with
// the object that started it.
#pragma once

#include <string>
#include <vector>

#include "lab/cluster.hpp"

namespace plait::testing {

/// `plait` with these arguments, for lab::run or lab::Process.
inline lab::Command plait_command(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), PLAIT_EXECUTABLE);
  return {.arguments = std::move(arguments)};
}

/// A running broker named "solo". `tables` are further settings, other than [timing].
class LoneBroker : public lab::BrokerProcess {
 public:
  explicit LoneBroker(std::string_view tables = {}, std::string_view timing = {})
      : BrokerProcess(PLAIT_EXECUTABLE, "solo") {
    add_settings(tables);
    add_settings("[timing]\njoin_wait = 0");
    add_settings(timing);
    start();
  }
};

/// Running brokers that have linked up.
class Overlay : public lab::Cluster {
 public:
  explicit Overlay(lab::Topology topology, std::string_view tables = {})
      : Cluster(PLAIT_EXECUTABLE, std::move(topology), tables) {
    start();
  }
};

/// a - b
inline lab::Topology two_sites() {
  return {{"a", "b"}, {{"a", "b", 1ms, 1ms}}};
}

/// a - b - c
inline lab::Topology chain() {
  return {{"a", "b", "c"}, {{"a", "b", 1ms, 1ms}, {"b", "c", 1ms, 1ms}}};
}

/// The chain, and a link from a to c that is much slower than the way through b.
inline lab::Topology detour() {
  lab::Topology topology = chain();
  topology.links.push_back({"a", "c", 60ms, 60ms});
  return topology;
}

}  // namespace plait::testing
