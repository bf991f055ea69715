// The destination's end of one lane: puts what arrives, by any path and any number of times, back
// into the origin's order, and turns what will never arrive into a counted gap.
#pragma once

#include <map>

#include "qos/arrival.hpp"

namespace plait::qos {

class LaneReceiver {
 public:
  struct Waiting {
    Arrival arrival;
    std::vector<wire::LaneBarrier> barriers;

    [[nodiscard]] std::size_t footprint() const {
      return arrival.batch->footprint() + barriers.size() * sizeof(wire::LaneBarrier);
    }
  };

  enum class Verdict : std::uint8_t { kept, duplicate, no_room };

  /// `limit` bounds the bytes that wait, whatever the origin sends. An earlier incarnation of this
  /// broker has had all below `start`.
  explicit LaneReceiver(std::size_t limit, std::uint64_t start = 0)
      : limit_(limit), received_(start), consumed_(start) {}

  /// While memory is `scarce`, it keeps only what can be delivered next.
  Verdict accept(std::uint64_t sequence, Waiting waiting, bool scarce = false);
  /// Nothing below `floor` is coming that has not come.
  void raise_floor(std::uint64_t floor);

  /// Passes over the lost messages that are next in order, and returns their number.
  std::uint64_t skip_lost();
  /// What is next in order, if it is here.
  [[nodiscard]] const Waiting* next() const;
  /// So many messages of that have been delivered.
  void pop(std::size_t count);
  /// Drops all that waits, and returns whether anything did.
  bool discard();
  /// The first that waits behind a hole, with its sequence; null if none does.
  [[nodiscard]] const std::pair<const std::uint64_t, Waiting>* behind_hole() const;

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Everything below has arrived or been given up.
  [[nodiscard]] std::uint64_t received() const { return received_; }
  /// Everything below has been popped or skipped.
  [[nodiscard]] std::uint64_t consumed() const { return consumed_; }

 private:
  void advance_received();

  std::size_t limit_;
  std::size_t bytes_ = 0;
  std::map<std::uint64_t, Waiting> waiting_;
  std::uint64_t floor_ = 0;
  std::uint64_t received_;
  std::uint64_t consumed_;
};

}  // namespace plait::qos
