// What the subscribers of a benchmark saw: whether each message came once and in order, and when.
#pragma once

#include <array>
#include <cstdint>
#include <map>

#include "protocol/time.hpp"

namespace plait::cli {

/// Follows one publisher's numbers, which count up from zero, at one subscriber.
class SequenceCheck {
 public:
  enum class Arrival : std::uint8_t { in_order, reordered, doubled };

  Arrival add(std::uint64_t number);

 private:
  std::uint64_t next_ = 0;
  /// The numbers that were skipped: the end of each run, and its first.
  std::map<std::uint64_t, std::uint64_t> missing_;
};

/// Counts durations in buckets that are under 2% wide, so its size is fixed.
class LatencyHistogram {
 public:
  void add(Duration latency);
  void merge(const LatencyHistogram& other);
  /// The latency that `share` (0 to 1) of the samples did not exceed, rounded up to its bucket.
  [[nodiscard]] Duration percentile(double share) const;

 private:
  static constexpr int precision_bits = 6;
  static constexpr std::size_t buckets_per_doubling = 1U << precision_bits;

  std::array<std::uint64_t, 64 * buckets_per_doubling> buckets_{};
  std::uint64_t samples_ = 0;
};

struct Tally {
  /// Distinct messages, summed over the subscribers.
  std::uint64_t delivered = 0;
  std::uint64_t lost = 0;
  std::uint64_t doubled = 0;
  std::uint64_t reordered = 0;
  LatencyHistogram latency;

  void add(SequenceCheck::Arrival arrival, Duration took);
  void merge(const Tally& other);
  [[nodiscard]] bool faultless() const { return lost == 0 && doubled == 0 && reordered == 0; }
};

}  // namespace plait::cli
