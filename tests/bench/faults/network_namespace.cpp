#include "faults/network_namespace.hpp"

#include <unistd.h>

#include "lab/process.hpp"

namespace plait::faults {

bool NetworkNamespace::permitted() {
  // Root in a container may still lack the right, so only trying tells.
  return ::access("/dev/net/tun", R_OK | W_OK) == 0 &&
         lab::run({.arguments = {"unshare", "--net", "true"}}).status == 0;
}

NetworkNamespace::NetworkNamespace() {
  run({"ip", "link", "set", "lo", "up"});
}

std::string NetworkNamespace::run(std::vector<std::string> arguments, std::string input) {
  const lab::Command command{.arguments = std::move(arguments), .input = std::move(input)};
  const lab::Outcome outcome = lab::run(command);
  if (outcome.status != 0) throw std::runtime_error(command.arguments[0] + ": " + outcome.errors);
  return outcome.output;
}

}  // namespace plait::faults
