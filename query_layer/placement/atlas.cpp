#include "query_layer/placement/atlas.hpp"

#include <numeric>

namespace plait::query_layer::placement {

std::optional<Site> Atlas::find(BrokerId id) const {
  const auto found = std::ranges::lower_bound(map_.sites, id, {}, &Map::Site::id);
  if (found == map_.sites.end() || found->id != id) return std::nullopt;
  return static_cast<Site>(found - map_.sites.begin());
}

Sites Atlas::find(std::span<const BrokerId> ids) const {
  Sites sites;
  for (const BrokerId id : ids)
    if (const std::optional<Site> site = find(id)) sites.push_back(*site);
  std::ranges::sort(sites);
  sites.erase(std::unique(sites.begin(), sites.end()), sites.end());
  return sites;
}

std::vector<BrokerId> Atlas::ids(const Sites& sites) const {
  std::vector<BrokerId> result;
  result.reserve(sites.size());
  for (const Site site : sites) result.push_back(map_.sites[site].id);
  return result;
}

Sites Atlas::all() const {
  Sites sites(map_.sites.size());
  std::iota(sites.begin(), sites.end(), 0);
  return sites;
}

Sites Atlas::processors(Sites among) const {
  std::erase_if(among, [&](Site site) { return !hosts(site); });
  return among;
}

double Atlas::capacity(const Sites& sites) const {
  double sum = 0;
  for (const Site site : sites)
    if (hosts(site)) sum += map_.sites[site].capacity;
  return sum;
}

std::optional<Site> Atlas::root() const {
  for (Site site = 0; site < map_.sites.size(); ++site)
    if (hosts(site)) return site;
  return std::nullopt;
}

double Atlas::latency(Site from, Site to) const {
  if (from == to) return 0;
  return seconds_of(std::clamp<Duration>(map_.latency(from, to), 0s, 1h));
}

double Atlas::distance(Site from, Site to) const {
  return from == to ? 0 : latency(from, to) + crossing;
}

double Atlas::shared(Site source, Site a, Site b) const {
  if (source == a || source == b || !map_.shared) return 0;
  return seconds_of(map_.shared(source, a, b));
}

Site Atlas::nearest(Site from, const Sites& among) const {
  std::pair best(distance(from, among.front()), among.front());
  for (const Site site : among) best = std::min(best, std::pair(distance(from, site), site));
  return best.second;
}

double Atlas::reach(Site from, std::span<const Usage::Output> outputs) const {
  double farthest = 0;
  for (const Usage::Output& output : outputs)
    if (const std::optional<Site> sink = find(output.sink))
      farthest = std::max(farthest, latency(from, *sink));
  return farthest;
}

}  // namespace plait::query_layer::placement
