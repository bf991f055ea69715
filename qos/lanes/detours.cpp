#include "qos/lanes/detours.hpp"

#include "qos/load/load_gauge.hpp"

namespace plait::qos {
namespace {

using Resource = Headroom::Resource;

constexpr Duration shortest_detour = 5s;

/// The links and relays of a path.
std::set<Resource> resources_on(BrokerId from, const routing::Path& path) {
  std::set<Resource> resources;
  for (const BrokerId to : path) {
    resources.insert({std::exchange(from, to), to});
    if (to != path.back()) resources.insert({to});
  }
  return resources;
}

double need_of(const Outbound::Traffic& traffic, Resource resource) {
  return resource.peer == BrokerId::none ? traffic.load : traffic.bytes;
}

}  // namespace

bool Detours::take(LaneId lane, Resource hot, Instant now) {
  const BrokerId self = overlay_.self().id;
  const Outbound::Traffic traffic = outbound_.traffic_of(lane);
  // A message crosses a link once, so what one destination uses is free for the next.
  std::set<Resource> in_use;
  for (const auto& [destination, plan] : traffic.plans)
    in_use.merge(resources_on(self, plan->path(0)));
  const auto is_barred = [&](Resource resource) {
    return resource == hot || detours_.contains({lane, resource}) ||
           (!in_use.contains(resource) &&
            headroom_.of(resource, LoadGauge::full) < need_of(traffic, resource));
  };

  bool taken = false;
  for (const auto& [to, plan] : traffic.plans) {
    if (!resources_on(self, plan->path(0)).contains(hot)) continue;
    const routing::Path path = router_.avoiding(to, [&, end = to](BrokerId from, BrokerId next) {
      return is_barred({from, next}) || (next != end && is_barred({next}));
    });
    const Duration budget = plan->terms.budgeted() ? plan->terms.aim() : Duration::max();
    if (path.empty() || !router_.measure(path).fits(budget)) continue;
    for (const Resource resource : resources_on(self, path)) {
      if (in_use.insert(resource).second) headroom_.book(resource, need_of(traffic, resource), now);
    }
    outbound_.set_detour(lane, to, path);
    Detour& detour = detours_[{lane, hot}];
    detour.destinations.insert(to);
    detour.since = now;
    taken = true;
  }
  return taken;
}

std::vector<std::pair<LaneId, Resource>> Detours::review(Instant now) {
  std::vector<std::pair<LaneId, Resource>> ended;
  std::erase_if(detours_, [&](const auto& entry) {
    const auto [lane, hot] = entry.first;
    if (now < entry.second.since + shortest_detour) return false;
    const double need = need_of(outbound_.traffic_of(lane), hot);
    if (overlay_.link_state().reachable(hot.broker) && headroom_.for_return(hot) <= need)
      return false;
    headroom_.book(hot, need, now);
    for (const BrokerId destination : entry.second.destinations)
      outbound_.set_detour(lane, destination, {});
    ended.push_back(entry.first);
    return true;
  });
  return ended;
}

}  // namespace plait::qos
