// A budgeted stream through a system, with or without bulk traffic that starts at the same time.
// Every message counts, from the first. The caller may change the network while it runs.
#pragma once

#include <optional>

#include "wan/flow.hpp"
#include "wan/system.hpp"

namespace plait::wan_bench {

class Trial {
 public:
  static constexpr std::size_t bulk_size = 16 * KiB;

  struct Plan {
    Duration budget{};
    Duration span{};
    Offer stream{};
    /// The payload that is offered as bulk. None if it is not limited.
    protocol::Bandwidth bulk{};
  };

  struct Result {
    Tally stream;
    Tally bulk;
    /// On all links, for each byte of payload.
    double bytes_ratio = 0;
    /// The bulk that arrived within the span.
    double bulk_megabits = 0;
    /// What was lost, how long the benchmark itself stalled, and the system's remark.
    std::string circumstances;

    [[nodiscard]] bool intact() const { return stream.intact() && bulk.intact(); }
  };

  /// Returns as the first message is published.
  Trial(System& system, const Plan& plan);

  /// Sleeps until that long after the first message.
  void wait_until(Duration time) const { std::this_thread::sleep_until(start_ + time); }
  Result finish();

 private:
  System& system_;
  Plan plan_;
  Instant start_;
  std::uint64_t bytes_before_ = 0;
  std::optional<Flow> stream_;
  std::optional<Flow> bulk_;
};

}  // namespace plait::wan_bench
