#include "cli/bench/tally.hpp"

#include <bit>
#include <cmath>
#include <functional>
#include <utility>

namespace plait::cli {

SequenceCheck::Arrival SequenceCheck::add(std::uint64_t number) {
  if (number >= next_) {
    if (number > next_) missing_[number] = next_;
    next_ = number + 1;
    return Arrival::in_order;
  }
  const auto run = missing_.upper_bound(number);
  if (run == missing_.end() || number < run->second) return Arrival::doubled;
  const std::uint64_t first = std::exchange(run->second, number + 1);
  if (run->second == run->first) missing_.erase(run);
  if (first < number) missing_[number] = first;
  return Arrival::reordered;
}

void LatencyHistogram::add(Duration latency) {
  const auto nanos = static_cast<std::uint64_t>(std::max(latency, Duration{}).count());
  const int shift = std::max(static_cast<int>(std::bit_width(nanos)) - precision_bits - 1, 0);
  ++buckets_[(shift * buckets_per_doubling) + (nanos >> shift)];
  ++samples_;
}

void LatencyHistogram::merge(const LatencyHistogram& other) {
  std::ranges::transform(buckets_, other.buckets_, buckets_.begin(), std::plus{});
  samples_ += other.samples_;
}

Duration LatencyHistogram::percentile(double share) const {
  const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(samples_)));
  std::size_t bucket = 0;
  for (std::uint64_t seen = buckets_[0]; seen < rank; seen += buckets_[bucket]) ++bucket;
  const std::size_t shift = std::max<std::size_t>(bucket / buckets_per_doubling, 1) - 1;
  return Duration(((bucket - (shift * buckets_per_doubling) + 1) << shift) - 1);
}

void Tally::add(SequenceCheck::Arrival arrival, Duration took) {
  if (arrival == SequenceCheck::Arrival::doubled) {
    ++doubled;
    return;
  }
  if (arrival == SequenceCheck::Arrival::reordered) ++reordered;
  ++delivered;
  latency.add(took);
}

void Tally::merge(const Tally& other) {
  delivered += other.delivered;
  lost += other.lost;
  doubled += other.doubled;
  reordered += other.reordered;
  latency.merge(other.latency);
}

}  // namespace plait::cli
