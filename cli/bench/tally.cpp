#include "cli/bench/tally.hpp"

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
