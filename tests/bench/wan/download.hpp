// A plain TCP transfer from a network's first site to its second, as fast as it goes. Failures
// throw std::system_error.
#pragma once

#include "faults/packet_network.hpp"

namespace plait::wan_bench {

class Download {
 public:
  /// Connects. `congestion_control` is the kernel's name for it, such as "cubic".
  Download(const faults::PacketNetwork& network, std::string_view congestion_control);

  /// Sends for that long. Returns the bytes that arrived meanwhile.
  std::uint64_t run(Duration span);

 private:
  lab::Descriptor sender_;
  lab::Descriptor receiver_;
};

}  // namespace plait::wan_bench
