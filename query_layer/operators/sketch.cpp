#include "query_layer/operators/sketch.hpp"

#include <cmath>

namespace plait::query_layer {
namespace {

constexpr double sketch_error = 0.01;
constexpr double bucket_growth = (1 + sketch_error) / (1 - sketch_error);
/// Makes the bucket of the smallest double positive.
constexpr std::int32_t bucket_bias = 40'000;

std::int32_t bucket_of(double value) {
  if (value == 0) return 0;
  const auto bucket =
      static_cast<std::int32_t>(std::ceil(std::log(std::abs(value)) / std::log(bucket_growth))) +
      bucket_bias;
  return value < 0 ? -bucket : bucket;
}

double middle_of(std::int32_t bucket) {
  if (bucket == 0) return 0;
  return std::copysign(std::pow(bucket_growth, std::abs(bucket) - bucket_bias) * (1 - sketch_error),
                       bucket);
}

}  // namespace

void Sketch::add(double value) {
  ++counts_[bucket_of(value)];
  least_ = std::min(least_, value);
  greatest_ = std::max(greatest_, value);
}

void Sketch::merge(const Sketch& other) {
  for (const auto& [bucket, count] : other.counts_) counts_[bucket] += count;
  least_ = std::min(least_, other.least_);
  greatest_ = std::max(greatest_, other.greatest_);
}

Datum Sketch::percentile(double fraction) const {
  if (counts_.empty()) return {};
  if (fraction == 0 || fraction == 1) return fraction == 0 ? least_ : greatest_;
  std::uint64_t total = 0;
  for (const auto& [bucket, count] : counts_) total += count;
  std::uint64_t below = 0;
  const auto found = std::ranges::find_if(counts_, [&](const auto& entry) {
    below += entry.second;
    return static_cast<double>(below) / static_cast<double>(total) >= fraction;
  });
  return std::clamp(middle_of(found->first), least_, greatest_);
}

void Sketch::save(CellWriter& out) const {
  out.real(least_);
  out.real(greatest_);
  out.count(counts_.size());
  for (const auto& [bucket, count] : counts_) {
    out.count(static_cast<std::uint32_t>(bucket));
    out.count(count);
  }
}

void Sketch::restore(CellReader& in) {
  least_ = in.real();
  greatest_ = in.real();
  for (std::uint64_t left = in.count(); left > 0; --left) {
    const auto bucket = static_cast<std::int32_t>(in.count());
    counts_[bucket] = in.count();
  }
}

}  // namespace plait::query_layer
