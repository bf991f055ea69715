#include "query_layer/placement/traffic.hpp"

#include <array>
#include <cmath>

namespace plait::query_layer::placement {

Traffic::Traffic(std::span<const Substream> substreams, Parts& parts)
    : width_(parts.size()),
      cells_(substreams.size() * width_),
      prices_(cells_.size()),
      joints_(width_) {
  const double missed = 1 - (1 / parts.mean_processors());
  double length = parts.interior();
  while (length > parts.interior() / 1000) {
    interior_.push_back(static_cast<float>(length));
    length *= missed;
  }
  interior_.push_back(0);

  for (std::uint32_t substream = 0; substream < substreams.size(); ++substream) {
    rates_.push_back(static_cast<float>(substreams[substream].rate));
    fans_.push_back(&parts.fan(substreams[substream].source));
    for (const Fan::Leaf& leaf : fans_.back()->leaves) {
      Cell& cell = cells_[at(substream, leaf.part)];
      cell.branch = rates_.back() * leaf.depth;
      prices_[at(substream, leaf.part)] = price(substream, cell, 0);
    }
  }
}

float Traffic::price(std::uint32_t substream, Cell cell, std::uint32_t readers) const {
  return (readers == 0 ? cell.branch : 0) +
         (rates_[substream] * interior_[std::min<std::size_t>(readers, interior_.size() - 1)]);
}

void Traffic::add(const Interest& interest, Part part) {
  interest.for_each([&](std::uint32_t substream) {
    Cell& cell = cells_[at(substream, part)];
    total_ += prices_[at(substream, part)];
    ++cell.readers;
    prices_[at(substream, part)] = price(substream, cell, cell.readers);
    if (cell.readers == 1) rebranch(substream, part);
  });
}

void Traffic::remove(const Interest& interest, Part part) {
  interest.for_each([&](std::uint32_t substream) {
    Cell& cell = cells_[at(substream, part)];
    --cell.readers;
    prices_[at(substream, part)] = price(substream, cell, cell.readers);
    total_ -= prices_[at(substream, part)];
    if (cell.readers == 0) rebranch(substream, part);
  });
}

// A leaf's branch leaves the tree where it parts from the nearest reading leaf on either side. So
// a change is felt only as far as the next reading leaves.
void Traffic::rebranch(std::uint32_t substream, Part part) {
  const std::vector<Fan::Leaf>& leaves = fans_[substream]->leaves;
  Cell* const row = &cells_[at(substream, 0)];
  const auto reads = [&](std::size_t place) { return row[leaves[place].part].readers > 0; };
  const auto before = [&](std::size_t place) {
    while (place > 0 && !reads(--place)) continue;
    return place;
  };
  const auto after = [&](std::size_t place) {
    while (place + 1 < width_ && !reads(++place)) continue;
    return place;
  };
  const std::size_t first = before(fans_[substream]->places[part]);
  const std::size_t last = after(fans_[substream]->places[part]);

  float common = 0;
  for (std::size_t place = before(first); place <= last; ++place) {
    joints_[place] = common = std::min(common, leaves[place].joint);
    if (reads(place)) common = INFINITY;
  }
  common = 0;
  for (std::size_t place = after(last) + 1; place-- > first;) {
    const Fan::Leaf& leaf = leaves[place];
    if (place <= last) {
      Cell& cell = row[leaf.part];
      cell.branch = rates_[substream] * (leaf.depth - std::max(common, joints_[place]));
      prices_[at(substream, leaf.part)] = price(substream, cell, cell.readers);
    }
    common = reads(place) ? leaf.joint : std::min(common, leaf.joint);
  }
}

void Traffic::quote(const Interest& interest, std::span<float> costs) const {
  interest.for_each([&](std::uint32_t substream) {
    const float* const row = &prices_[at(substream, 0)];
    std::size_t part = 0;
    // Four at a time through a copy, which the compiler turns into one vector addition.
    for (; part + 4 <= width_; part += 4) {
      std::array<float, 4> sums{};
      for (std::size_t lane = 0; lane < 4; ++lane)
        sums[lane] = costs[part + lane] + row[part + lane];
      std::memcpy(&costs[part], sums.data(), sizeof sums);
    }
    for (; part < width_; ++part) costs[part] += row[part];
  });
}

float Traffic::saving(const Interest& interest, Part part) const {
  float sum = 0;
  interest.for_each([&](std::uint32_t substream) {
    const Cell cell = cells_[at(substream, part)];
    sum += price(substream, cell, cell.readers - 1);
  });
  return sum;
}

float Traffic::share(const Interest& interest, Part part) const {
  float sum = 0;
  interest.for_each([&](std::uint32_t substream) {
    const Cell cell = cells_[at(substream, part)];
    sum +=
        (cell.branch / static_cast<float>(cell.readers)) + price(substream, {}, cell.readers - 1);
  });
  return sum;
}

}  // namespace plait::query_layer::placement
