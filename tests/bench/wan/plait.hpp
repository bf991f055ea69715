// Plait as a System, set up as a user would: with TLS, a budget, and no `bandwidth`.
#pragma once

#include "faults/testbed.hpp"
#include "wan/case.hpp"
#include "wan/system.hpp"

namespace plait::wan_bench {

class Plait final : public System {
 public:
  static faults::Setup setup_for(const Run& run, faults::Layout layout, Duration budget);

  Plait(const Run& run, const faults::Setup& setup);
  Plait(const Run& run, faults::Layout layout, Duration budget)
      : Plait(run, setup_for(run, std::move(layout), budget)) {}

  [[nodiscard]] faults::Testbed& testbed() { return testbed_; }
  [[nodiscard]] faults::PacketNetwork& network() override { return testbed_.network(); }
  std::unique_ptr<Pipe> open(std::string_view topic) override;
  /// The transports of the first site's links, if its status names them.
  std::string remark() override;

  /// So far, of each broker.
  [[nodiscard]] std::vector<Duration> cpu_times();

 private:
  faults::Testbed testbed_;
  bool on_packets_;
  bool verbose_;
};

/// The system that the run names, for messages of up to `size` bytes.
std::unique_ptr<System> start_system(const Run& run, const faults::Layout& layout, Duration budget,
                                     std::size_t size);

}  // namespace plait::wan_bench
