// Duplicate detection for publishes. A message keeps its publisher's id and its sequence number
// through every retry, as with Kafka's idempotent producer. Whoever passes messages on remembers
// ranges of the sequences that it has passed, and a message within one is a repeat.
//
// The origin keeps one range for each publisher, and its logs keep one for each entry. A
// destination and the SDK keep one for each of a publisher's topics (stream_marks.hpp), as lanes
// overtake each other. A reader of logs keeps a SequenceSet for each producer epoch, and the SDK
// one for each publisher of durable messages.
#pragma once

#include "protocol/selection.hpp"

namespace plait::protocol {

struct SequenceRange {
  std::uint64_t first = 0;
  std::uint64_t end = 0;

  /// Those of `messages` that lie in the range. `base` is their batch's first sequence.
  [[nodiscard]] Selection among(const Selection& messages, std::uint64_t base) const {
    return messages.within(first - std::min(first, base), end - std::min(end, base));
  }
};

/// The sequences of one producer epoch that have been read from a log. Those that a filter skipped
/// between two messages count as read, since they would be skipped again. Those that the log lacks
/// do not: another origin may take them when they are retried.
class SequenceSet {
 public:
  /// Older ones are forgotten, so that their retries come twice.
  static constexpr std::size_t max_ranges = 1024;

  /// No hole lies between `hole_end` and `end`.
  void add(std::uint64_t first, std::uint64_t end, std::uint64_t hole_end);
  /// Those of `messages` that are in the set. `base` is their batch's first sequence.
  [[nodiscard]] Selection among(const Selection& messages, std::uint64_t base) const;
  [[nodiscard]] std::uint64_t end() const { return ranges_.empty() ? 0 : ranges_.back().end; }

 private:
  boost::container::small_vector<SequenceRange, 1> ranges_;
};

}  // namespace plait::protocol
