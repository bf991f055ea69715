#include "query_layer/placement/parts.hpp"

#include <cmath>

namespace plait::query_layer::placement {
namespace {

/// A unit goes only where this share of its budget is enough, if there is such a place, so that
/// jitter does not drive it out again.
constexpr double budget_margin = 0.9;

}  // namespace

Parts::Parts(const Atlas& atlas, std::span<const Sites> children) : atlas_(atlas) {
  for (std::size_t index = 0; index < children.size(); ++index) {
    Sites sites = atlas.processors(children[index]);
    if (sites.empty()) continue;
    inner_.push_back(0);
    for (const Site site : sites) {
      parts_[atlas[site].id] = size();
      double closest = INFINITY;
      for (const Site other : sites)
        if (other != site) closest = std::min(closest, atlas.distance(other, site));
      if (sites.size() > 1) inner_.back() += closest / 2;
    }
    interior_ += inner_.back();
    processors_.push_back(std::move(sites));
    children_.push_back(index);
  }
  if (!parts_.empty()) interior_ /= static_cast<double>(parts_.size());
}

Part Parts::part_of(BrokerId broker) const {
  const auto found = parts_.find(broker);
  return found == parts_.end() ? no_part : found->second;
}

double Parts::mean_processors() const {
  return static_cast<double>(parts_.size()) / size();
}

const Fan& Parts::fan(BrokerId source) {
  const std::optional<Site> from = atlas_.find(source);
  const auto [entry, added] = fans_.try_emplace(from ? source : BrokerId{});
  Fan& fan = entry->second;
  if (!added) return fan;

  Sites gates(size());
  for (Part part = 0; part < size(); ++part) {
    if (from) gates[part] = atlas_.nearest(*from, processors_[part]);
    const double depth = from ? atlas_.distance(*from, gates[part]) : 0;
    fan.leaves.push_back({part, static_cast<float>(depth), 0});
  }
  // Always taking the leaf that shares most with those taken finishes a subtree before leaving it.
  fan.places.resize(size());
  for (auto leaf = fan.leaves.begin(); leaf != fan.leaves.end(); ++leaf) {
    std::iter_swap(leaf, std::ranges::max_element(leaf, fan.leaves.end(), {}, &Fan::Leaf::joint));
    fan.places[leaf->part] = static_cast<std::uint32_t>(leaf - fan.leaves.begin());
    for (auto other = leaf + 1; from && other != fan.leaves.end(); ++other) {
      const auto common =
          static_cast<float>(atlas_.shared(*from, gates[leaf->part], gates[other->part]));
      other->joint = std::max(other->joint, std::min({common, leaf->depth, other->depth}));
    }
  }
  return fan;
}

void Parts::add_results(const Vertex& vertex, std::span<float> costs) {
  for (const Usage::Output& output : vertex.outputs) {
    const std::optional<Site> sink = atlas_.find(output.sink);
    if (!sink) continue;
    std::vector<float>& distances = to_sinks_[output.sink];
    while (distances.size() < size()) {
      const Site gate = atlas_.nearest(*sink, processors_[distances.size()]);
      distances.push_back(static_cast<float>(atlas_.distance(gate, *sink)));
    }
    const auto rate = static_cast<float>(output.rate);
    for (Part part = 0; part < size(); ++part) costs[part] += rate * distances[part];
  }
}

std::vector<bool> Parts::within_budget(const Vertex& vertex) const {
  std::vector<bool> allowed(size(), true);
  if (vertex.budget == Duration{}) return allowed;
  std::vector<double> reaches(size(), INFINITY);
  for (Part part = 0; part < size(); ++part)
    for (const Site site : processors_[part])
      reaches[part] = std::min(reaches[part], atlas_.reach(site, vertex.outputs));
  const double budget = seconds_of(vertex.budget);
  const double least = std::ranges::min(reaches);
  if (least > budget) return allowed;
  const double bound = least <= budget_margin * budget ? budget_margin * budget : budget;
  const Part home = part_of(vertex.home);
  for (Part part = 0; part < size(); ++part)
    allowed[part] = reaches[part] <= (part == home ? budget : bound);
  return allowed;
}

}  // namespace plait::query_layer::placement
