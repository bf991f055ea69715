// A network of its own, with loopback and no way out, for the calling thread and for the threads
// and processes that it starts. It has no name, so the kernel removes it with its last user, even
// after a crash. Destroy it on the thread that made it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lab/wan/network_namespace.hpp"

namespace plait::faults {

class NetworkNamespace {
 public:
  static constexpr std::string_view needs = "it needs root, network namespaces and /dev/net/tun";
  [[nodiscard]] static bool permitted();

  /// Throws std::runtime_error.
  NetworkNamespace();

  /// Runs a tool such as `ip` in it. Returns its output, or throws std::runtime_error.
  std::string run(std::vector<std::string> arguments, std::string input = {});

 private:
  lab::wan::NetworkNamespace network_;
  lab::wan::Visit visit_{network_.file()};
};

}  // namespace plait::faults
