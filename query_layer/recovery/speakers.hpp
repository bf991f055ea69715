// Which publishers stand behind each source of a feed. A source that cannot be reached holds
// windows open, for its publishers may be going on. Once they have all turned up at other brokers,
// it need not. Nor does a lane that they have all left for its side lanes.
#pragma once

#include <map>
#include <set>

#include <control_generated.h>

#include "query_layer/operators/chunk.hpp"

namespace plait::query_layer {

class Speakers {
 public:
  /// Durable messages do not count, as their log may have more. Nor do results, which never move.
  void hear(const Messages& messages, Instant now);
  void hear(const control::Speaker& speaker, Instant now);

  /// The sources of those origins that their publishers have left. Each is given once. A publisher
  /// that has been silent for `idle` at any other origin is forgotten.
  std::vector<Source> take_deserted(std::span<const BrokerId> unreachable, Duration idle,
                                    Instant now);

  [[nodiscard]] std::vector<control::Speaker> to_wire() const;
  /// Counts every publisher as heard now, for state that came from another broker's clock.
  void restart(Instant now);

 private:
  struct Heard {
    BrokerId origin;
    Instant when;
    /// Of one family: those that it has used, and those that it still uses.
    std::set<LaneId> ever{};
    std::set<LaneId> lanes{};
  };

  /// By publisher and family of lanes.
  std::map<std::pair<PublisherId, LaneId>, Heard> heard_;
  /// Each with whether it was left for another origin.
  std::map<Source, bool> left_;
};

}  // namespace plait::query_layer
