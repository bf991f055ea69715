// What is measured: Plait, NATS or SRT, set up on a network of its own. Destroying it kills its
// processes. Failures throw std::runtime_error.
#pragma once

#include <memory>

#include "faults/packet_network.hpp"
#include "wan/pipe.hpp"

namespace plait::wan_bench {

class System {
 public:
  virtual ~System() = default;

  [[nodiscard]] virtual faults::PacketNetwork& network() = 0;
  /// From the first site to the last. It is ready for its first message.
  virtual std::unique_ptr<Pipe> open(std::string_view topic) = 0;
  /// What it has to add to a result.
  virtual std::string remark() { return {}; }
};

/// A cluster if the layout is a full mesh, and else leaf nodes. It has no TLS.
std::unique_ptr<System> start_nats(const faults::Layout& layout, std::uint64_t seed);
/// For one link and one topic, with messages of up to `size` bytes. It is not encrypted.
std::unique_ptr<System> start_srt(const faults::Layout& layout, std::uint64_t seed, Duration budget,
                                  std::size_t size);

}  // namespace plait::wan_bench
