#include "query_layer/placement/traffic.hpp"

#include <array>
#include <cmath>

namespace plait::query_layer::placement {

namespace {

/// The model of a cluster's own tree: how many processors share a branch, and its length over that
/// of the last stretch to one of them.
constexpr double processors_per_branch = 10;
constexpr double interior_weight = 1.5;

}  // namespace

Traffic::Traffic(std::span<const Substream> substreams, Parts& parts)
    : width_(parts.size()), readers_(substreams.size() * width_), prices_(readers_.size()) {
  const double missed = 1 - (1 / std::max(2.0, parts.mean_processors() / processors_per_branch));
  double length = parts.interior() * interior_weight;
  while (length > parts.interior() / 1000) {
    interior_.push_back(static_cast<float>(length));
    length *= missed;
  }
  interior_.push_back(0);

  for (const Substream& substream : substreams) {
    const Fan& fan = parts.fan(substream.source);
    const auto rate = static_cast<float>(substream.rate);
    for (const Fan::Leaf& leaf : fan.leaves)
      prices_[(rows_.size() * width_) + leaf.part] = rate * (leaf.depth + interior(0));
    rows_.push_back({fan.leaves.data(), fan.places.data(), rate});
  }
}

float Traffic::fork(std::uint32_t substream, std::size_t place) const {
  const Fan::Leaf* const leaves = rows_[substream].leaves;
  const std::uint32_t* const readers = &readers_[substream * width_];
  float found = 0;
  float common = INFINITY;
  for (std::size_t other = place; other > 0 && common > found; --other) {
    common = std::min(common, leaves[other].joint);
    if (readers[other - 1] > 0) found = common;
  }
  common = INFINITY;
  for (std::size_t other = place + 1; other < width_ && common > found; ++other) {
    common = std::min(common, leaves[other].joint);
    if (readers[other] > 0) found = std::max(found, common);
  }
  return found;
}

template <class Visit>
void Traffic::for_each_follower(const Row& row, std::size_t place, float fork, Visit visit) const {
  float common = INFINITY;
  for (std::size_t other = place; other > 0 && row.leaves[other].joint > fork; --other) {
    common = std::min(common, row.leaves[other].joint);
    visit(row.leaves[other - 1], common);
  }
  common = INFINITY;
  for (std::size_t other = place + 1; other < width_ && row.leaves[other].joint > fork; ++other) {
    common = std::min(common, row.leaves[other].joint);
    visit(row.leaves[other], common);
  }
}

void Traffic::add(const Interest& interest, Part part) {
  interest.for_each([&](std::uint32_t substream) {
    const Row& row = rows_[substream];
    float* const prices = &prices_[substream * width_];
    const std::size_t place = row.places[part];
    const std::uint32_t readers = ++readers_[(substream * width_) + place];
    total_ += prices[part];
    prices[part] = row.rate * interior(readers);
    if (readers > 1) return;
    for_each_follower(row, place, fork(substream, place), [&](const Fan::Leaf& leaf, float common) {
      prices[leaf.part] = row.rate * (leaf.depth - common + interior(0));
    });
  });
}

void Traffic::remove(const Interest& interest, Part part) {
  interest.for_each([&](std::uint32_t substream) {
    const Row& row = rows_[substream];
    float* const prices = &prices_[substream * width_];
    const std::size_t place = row.places[part];
    const std::uint32_t readers = --readers_[(substream * width_) + place];
    if (readers > 0) {
      prices[part] = row.rate * interior(readers);
    } else {
      const float from = fork(substream, place);
      const auto reprice = [&](const Fan::Leaf& leaf, float) {
        prices[leaf.part] = row.rate * (leaf.depth - from + interior(0));
      };
      reprice(row.leaves[place], 0);
      for_each_follower(row, place, from, reprice);
    }
    total_ -= prices[part];
  });
}

void Traffic::quote(const Interest& interest, Part present, std::span<float> costs) const {
  interest.for_each([&](std::uint32_t substream) {
    const float* const prices = &prices_[substream * width_];
    std::size_t part = 0;
    // Four at a time through a copy, which the compiler turns into one vector addition.
    for (; part + 4 <= width_; part += 4) {
      std::array<float, 4> sums{};
      for (std::size_t lane = 0; lane < 4; ++lane)
        sums[lane] = costs[part + lane] + prices[part + lane];
      std::memcpy(&costs[part], sums.data(), sizeof sums);
    }
    for (; part < width_; ++part) costs[part] += prices[part];
    if (present == no_part) return;

    const Row& row = rows_[substream];
    const std::size_t place = row.places[present];
    const std::uint32_t readers = readers_[(substream * width_) + place];
    costs[present] += row.rate * (interior(readers - 1) - interior(readers));
    if (readers > 1) return;
    const float from = fork(substream, place);
    costs[present] += row.rate * (row.leaves[place].depth - from);
    for_each_follower(row, place, from, [&](const Fan::Leaf& leaf, float common) {
      costs[leaf.part] += row.rate * (common - from);
    });
  });
}

std::vector<float> Traffic::premiums(Part part, std::span<const Part> rivals) const {
  std::vector<float> result(rows_.size());
  for (std::size_t substream = 0; substream < rows_.size(); ++substream) {
    const float* const prices = &prices_[substream * width_];
    float elsewhere = 0;
    for (const Part rival : rivals) elsewhere += prices[rival];
    result[substream] = prices[part] - (elsewhere / static_cast<float>(rivals.size()));
  }
  return result;
}

float Traffic::share(const Interest& interest, Part part) const {
  float sum = 0;
  interest.for_each([&](std::uint32_t substream) {
    const Row& row = rows_[substream];
    const std::size_t place = row.places[part];
    const std::uint32_t readers = readers_[(substream * width_) + place];
    const float branch = row.leaves[place].depth - fork(substream, place);
    sum += row.rate * ((branch / static_cast<float>(readers)) + interior(readers - 1));
  });
  return sum;
}

}  // namespace plait::query_layer::placement
