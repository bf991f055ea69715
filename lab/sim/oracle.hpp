// The earliest that a message could arrive, for a sender who knows the future of every link, by
// Dijkstra's algorithm on a time-dependent graph. It shares no code with the brokers. It counts
// delays alone, with no jitter, loss or queue, and may wait for a link to heal or to speed up, so
// no broker can do better.
#pragma once

#include <optional>

#include "lab/sim/timeline.hpp"

namespace plait::lab::sim {

class Oracle {
 public:
  struct Best {
    /// None if no path ever leads there.
    std::optional<Duration> latency;
    /// The site before it on that path.
    Site via = 0;
  };

  /// The timeline has to outlive it.
  explicit Oracle(const Timeline& timeline);

  /// For each site, of a message that leaves `origin` at `time` since the scenario began.
  [[nodiscard]] std::vector<Best> from(Site origin, Duration time) const;

 private:
  /// Whether a message that `here` has from `before` may go on to `next`.
  [[nodiscard]] bool passes(Site before, Site here, Site next) const;

  std::vector<config::Role> roles_;
  std::vector<std::vector<const Timeline::Track*>> leaving_;
};

}  // namespace plait::lab::sim
