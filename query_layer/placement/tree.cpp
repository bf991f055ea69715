#include "query_layer/placement/tree.hpp"

#include <cmath>

namespace plait::query_layer::placement {
namespace {

constexpr std::size_t cluster_size = 64;
constexpr std::size_t most_clusters = 16;

/// Merges the closest clusters by mean distance until `wanted` are left. Large clusters count as
/// farther apart, which keeps the tree shallow when all latencies are alike.
std::vector<Sites> agglomerate(const Atlas& atlas, const Sites& sites, std::size_t wanted) {
  const std::size_t count = sites.size();
  std::vector<Sites> clusters;
  std::vector<double> mean(count * count);
  for (std::size_t a = 0; a < count; ++a) {
    clusters.push_back({sites[a]});
    for (std::size_t b = 0; b < a; ++b)
      mean[(a * count) + b] = mean[(b * count) + a] = atlas.distance(sites[b], sites[a]);
  }
  const auto size = [&](std::size_t a) { return static_cast<double>(clusters[a].size()); };
  using Partner = std::pair<double, std::size_t>;
  constexpr Partner nobody(INFINITY, 0);
  const auto partner_of = [&](std::size_t a) {
    Partner best = nobody;
    for (std::size_t b = 0; b < count && !clusters[a].empty(); ++b) {
      if (b == a || clusters[b].empty()) continue;
      if (3 * (clusters[a].size() + clusters[b].size()) > 2 * count) continue;
      const double apart = mean[(a * count) + b];
      best = std::min(best, {apart * apart * size(a) * size(b) / (size(a) + size(b)), b});
    }
    return best;
  };
  std::vector<Partner> partners(count);
  for (std::size_t a = 0; a < count; ++a) partners[a] = partner_of(a);

  for (std::size_t left = count; left > wanted; --left) {
    const auto a = static_cast<std::size_t>(std::ranges::min_element(partners) - partners.begin());
    const std::size_t b = partners[a].second;
    for (std::size_t other = 0; other < count; ++other)
      mean[(a * count) + other] = mean[(other * count) + a] =
          ((size(a) * mean[(a * count) + other]) + (size(b) * mean[(b * count) + other])) /
          (size(a) + size(b));
    clusters[a].insert(clusters[a].end(), clusters[b].begin(), clusters[b].end());
    clusters[b].clear();
    partners[b] = nobody;
    for (std::size_t other = 0; other < count; ++other)
      if (partners[other].second == a || partners[other].second == b)
        partners[other] = partner_of(other);
  }
  std::erase(clusters, Sites{});
  return clusters;
}

/// The sum over all sites of the mean distance to those of their cluster.
double spread(const Atlas& atlas, const Branches& branches) {
  double sum = 0;
  for (const Sites& child : branches.children)
    for (const Site a : child)
      for (const Site b : child) sum += atlas.distance(a, b) / static_cast<double>(child.size());
  return sum;
}

}  // namespace

bool still_serves(const Atlas& atlas, const Branches& old, const Branches& fresh) {
  constexpr double tolerance = 1.5;
  return spread(atlas, old) <= tolerance * spread(atlas, fresh);
}

Branches split(const Atlas& atlas, const Sites& members) {
  const Sites processors = atlas.processors(members);
  Branches branches;
  if (processors.size() <= most_processors) {
    for (const Site site : members) branches.children.push_back({site});
    return branches;
  }
  branches.bottom = false;
  const std::size_t wanted = std::min(most_clusters, ((processors.size() - 1) / cluster_size) + 1);
  branches.children = agglomerate(atlas, processors, wanted);
  for (const Site site : members) {
    if (atlas.hosts(site)) continue;
    const Site host = atlas.nearest(site, processors);
    for (Sites& child : branches.children)
      if (std::ranges::find(child, host) != child.end()) child.push_back(site);
  }
  for (Sites& child : branches.children) std::ranges::sort(child);
  return branches;
}

Site coordinator_of(const Atlas& atlas, const Sites& members) {
  const auto found = std::ranges::find_if(members, [&](Site site) { return atlas.hosts(site); });
  return found == members.end() ? members.front() : *found;
}

Sites coordinators_above(const Atlas& atlas, Site site) {
  Sites chain;
  if (!atlas.root()) return chain;
  for (Sites members = atlas.all();;) {
    chain.insert(chain.begin(), coordinator_of(atlas, members));
    const Branches branches = split(atlas, members);
    if (branches.bottom) return chain;
    for (const Sites& child : branches.children)
      if (std::ranges::binary_search(child, site)) members = child;
  }
}

}  // namespace plait::query_layer::placement
