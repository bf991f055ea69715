#include "qos/load/flow_cache.hpp"

#include <bit>
#include <numeric>
#include <utility>

namespace plait::qos {
namespace {

constexpr float upper_threshold = 1.5;
/// The rest of the table is cleared in each period.
constexpr std::size_t flows_kept = 144;
constexpr std::size_t newcomers_kept = 56;
/// A period that differs from a flow's past by this factor outweighs that past.
constexpr float surprise = 3;
constexpr std::uint8_t longest_average = 24;

/// Returns whether the flow has reached the threshold.
bool count_in(std::span<float> level, std::uint64_t hash, float amount, float threshold) {
  constexpr unsigned bits = 21;
  const auto counter = [&](unsigned which) -> float& {
    return level[((hash >> (which * bits)) % (1U << bits) * level.size()) >> bits];
  };
  float& first = counter(0);
  float& second = counter(1);
  float& third = counter(2);
  const bool reached = std::min({first, second, third}) + amount >= threshold;
  if (reached) amount = std::min(amount - threshold, 0.0F);
  for (float* each : {&first, &second, &third}) *each += amount;
  return reached;
}

void fade(std::span<float> sums, float factor) {
  // Denormal numbers are slow.
  for (float& sum : sums) sum = sum > 1e-6F ? sum * factor : 0;
}

/// Updates a flow's weight at the end of a period. A steady flow is averaged for longer than the
/// decay would, or chance would rank near equals. The weight keeps the scale of a decayed sum.
void reweigh(FlowCache::Flow& flow) {
  const float steady = flow.recent * FlowCache::decay / (1 - FlowCache::decay);
  const float past = flow.weight - std::exchange(flow.recent, 0);
  if (flow.periods == 0) {
    // It has had only a part of a period.
    flow.weight = 2 * steady * (1 - FlowCache::decay);
  } else if (flow.periods > 1 && (steady * surprise < past || steady > past * surprise)) {
    flow.weight = std::max(steady, past / surprise);
    flow.periods = 1;
  } else {
    flow.weight = past + ((steady - past) / static_cast<float>(flow.periods));
  }
  flow.periods = std::min<std::uint8_t>(flow.periods + 1, longest_average);
}

}  // namespace

float FlowCache::Flow::cost() const {
  return std::reduce(by_use.begin(), by_use.end());
}

float FlowCache::Flow::share(Use use) const {
  const float all = cost();
  return all > 0 ? by_use.at(static_cast<std::size_t>(use)) / all : 0;
}

std::uint8_t& FlowCache::place_of(std::uint64_t key) {
  for (std::uint64_t at = key;; ++at) {
    std::uint8_t& place = index_[at % index_.size()];
    if (place == 0 || table_[place - 1].key == key) return place;
  }
}

bool FlowCache::climb(std::uint64_t key, float cost) {
  if (!count_in(costs_, key, cost, threshold_ * static_cast<float>(total_) / first_level))
    return false;
  return std::ranges::all_of(counts_, [&](std::span<float> level) {
    key = std::rotl(key * 0x9E37'79B9'7F4A'7C15, 29);
    return count_in(level, key, 1, upper_threshold);
  });
}

FlowCache::Flow* FlowCache::add(std::uint64_t key, float cost) {
  total_ += cost;
  std::uint8_t& place = place_of(key);
  if (place == 0) {
    // While few flows are known, any may come in.
    if ((size_ >= flows_kept && !climb(key, cost)) || size_ == table_size) return nullptr;
    table_[size_] = {.key = key};
    place = static_cast<std::uint8_t>(++size_);
  }
  Flow& flow = table_[place - 1];
  flow.weight += cost;
  flow.recent += cost;
  return &flow;
}

void FlowCache::end_period() {
  total_ *= decay;
  fade(costs_, decay * decay);
  for (auto& level : counts_) fade(level, decay * decay);
  for (Flow& flow : flows()) {
    reweigh(flow);
    fade(flow.by_use, decay);
    fade({&flow.on_link, 1}, decay);
  }
  std::ranges::sort(flows(), std::greater(), &Flow::weight);
  while (size_ > 0 && table_[size_ - 1].weight < 1) --size_;
  // A newcomer is judged only once it has been counted for a whole period.
  const auto rest = flows().subspan(std::min(size_, flows_kept));
  const auto dropped =
      std::ranges::remove_if(rest, [](const Flow& flow) { return flow.periods > 1; });
  size_ = std::min(size_ - dropped.size(), flows_kept + newcomers_kept);
  index_.fill(0);
  for (std::size_t at = 0; at < size_; ++at)
    place_of(table_[at].key) = static_cast<std::uint8_t>(at + 1);
}

std::vector<const FlowCache::Flow*> FlowCache::ranked() const {
  std::vector<const Flow*> flows(size_);
  std::iota(flows.begin(), flows.end(), table_.data());
  std::ranges::stable_sort(flows, std::greater(), &Flow::weight);
  return flows;
}

}  // namespace plait::qos
