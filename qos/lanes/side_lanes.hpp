// Gives heavy flows lanes of their own. Links serve lanes in turn, so a light flow then waits
// behind a heavy one neither at the origin nor on any link, as with flow queueing (RFC 8290).
//
// A flow is a publisher's topic, or all its other topics together. It is heavy once much of it has
// entered its lane within one round trip of that lane, and it moves behind a barrier. It returns
// when it has long been silent and its side lane is empty.
#pragma once

#include <map>

#include <boost/unordered/unordered_flat_map.hpp>

#include "qos/lanes/outbound.hpp"

namespace plait::qos {

/// The publishers whose messages on a topic keep one order: an MQTT session has several, for its
/// incarnations and its will, and so has a query.
enum class Producer : std::uint32_t {};

inline Producer producer_of(PublisherId publisher) {
  return Producer(static_cast<std::uint64_t>(publisher) >> 32U);
}
inline Producer producer_of(const protocol::Batch& batch) {
  // The ids that a hub gives an edge's publishers do not show which belong together.
  if (const std::string_view edge = batch.edge(); !edge.empty())
    return producer_of(PublisherId{protocol::stable_hash(edge)});
  return producer_of(batch.provenance().publisher());
}

class SideLanes {
 public:
  /// Beyond these, further heavy flows stay where they are.
  static constexpr std::size_t max_producers = 4096;
  static constexpr std::size_t max_topics_each = 8;

  SideLanes(const Options& options, Outbound& outbound)
      : heavy_topic_(std::min(96 * KiB, options.lane_window / 16)), outbound_(outbound) {}

  /// The lanes that these messages of `lane` take now.
  [[nodiscard]] LaneParts split(LaneId lane, const protocol::Batch& batch,
                                const protocol::Selection& messages) const;
  /// The part is about to enter `current`, which split() gave it, with `bytes` for other brokers.
  /// Returns the lane that it is to take after all, and notes in it whether it overtakes.
  LaneId enter(LaneId lane, LaneId current, Arrival& part, std::size_t bytes, Instant now);

 private:
  struct Moved {
    /// By the hashes of their topics.
    boost::container::small_vector<std::pair<std::uint64_t, LaneId>, 2> topics;
    LaneId others;
    LaneId last;
    /// Its messages have gone to several lanes side by side.
    bool spread = false;
    Instant used;

    [[nodiscard]] LaneId lane_of(std::string_view topic) const;
  };
  /// What has entered one lane since `fence` was set.
  struct Round {
    Outbound::Fence fence;
    bool began_empty = false;
    boost::unordered_flat_map<std::uint64_t, std::size_t> bytes;
  };

  /// The one that the fewest flows use.
  LaneId take_side_lane(LaneId lane);
  void sweep(Instant now);

  /// A little over one full batch, unless a few such would fill a window. Twice this is a heavy
  /// producer.
  std::size_t heavy_topic_;
  Outbound& outbound_;
  std::map<std::pair<LaneId, Producer>, Moved> moved_;
  std::map<LaneId, Round> rounds_;
  std::map<LaneId, std::size_t> users_;
  Instant sweep_at_;
};

}  // namespace plait::qos
