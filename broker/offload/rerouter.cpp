#include "broker/offload/rerouter.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration asking_interval = 5s;

}  // namespace

std::string Rerouter::name_of(Resource hot) const {
  std::string broker = overlay_.link_state().name_of(hot.broker);
  if (hot.peer == BrokerId::none) return broker;
  return fmt::format("the link from {} to {}", broker, overlay_.link_state().name_of(hot.peer));
}

void Rerouter::observe(Duration elapsed, Instant now) {
  std::erase_if(links_, [&](const auto& entry) {
    return overlay_.connections().find(entry.second.connection) == nullptr;
  });
  const double seconds = protocol::to_seconds(elapsed);
  for (const auto& [peer, each] : overlay_.links().all()) {
    if (overlay_.connections().find(each.connection) == nullptr || !each.terms.ceiling.limited())
      continue;
    const double capacity = static_cast<double>(each.terms.ceiling.bits_per_second) / 8;
    Link& link =
        links_.try_emplace(peer, Link{each.connection, each.transport.pacer().bytes(), capacity})
            .first->second;
    const std::uint64_t sent = each.transport.pacer().bytes() -
                               std::exchange(link.bytes_sent, each.transport.pacer().bytes());
    link.used += std::min(4 * seconds, 1.0) * ((static_cast<double>(sent) / seconds) - link.used);
    link.strain.observe(link.used > LoadGauge::full * capacity, elapsed, now);
  }
  if (links_.empty()) return;
  // Flows are counted on one link at a time, and hot links take turns.
  auto& [peer, link] = *std::ranges::max_element(links_, {}, [&](const auto& entry) {
    const Link& each = entry.second;
    return std::tuple(each.strain.felt(), each.strain.felt() ? now - each.relieved : 0s,
                      each.strain.felt() ? 0 : each.used / each.capacity);
  });
  if (std::exchange(watched_, peer) != peer) watched_since_ = now;
  load_.meter.watch_link(peer);
  if (link.strain.urgent() && now >= watched_since_ + qos::FlowCache::period)
    relieve(peer, link, now);
}

void Rerouter::relieve(BrokerId peer, Link& link, Instant now) {
  link.strain.forgive();
  link.relieved = now;
  std::map<qos::LaneKey, double> by_lane;
  double sum = 0;
  std::vector<const qos::FlowCache::Flow*> flows = load_.meter.cache().ranked();
  std::erase_if(flows, [](const auto* flow) { return flow->on_link == 0; });
  for (const auto* flow : flows) {
    by_lane[flow->lane] += flow->on_link;
    sum += flow->on_link;
  }
  std::ranges::stable_sort(flows, std::greater(),
                           [&](const auto* flow) { return by_lane[flow->lane]; });
  double excess = link.used - (LoadGauge::relieved * link.capacity);
  for (const auto* flow : flows) {
    if (excess > 0 && ask(*flow, peer, now)) excess -= by_lane[flow->lane] / sum * link.used;
  }
}

std::vector<wire::LinkLoad> Rerouter::link_loads() const {
  std::vector<wire::LinkLoad> loads;
  loads.reserve(links_.size());
  for (const auto& [peer, link] : links_)
    loads.emplace_back(peer, static_cast<float>(link.capacity), static_cast<float>(link.used));
  return loads;
}

bool Rerouter::ask(const qos::FlowCache::Flow& flow, BrokerId peer, Instant now) {
  const std::string subject = fmt::format("the lane of {} from {}", protocol::quote(flow.topic()),
                                          overlay_.link_state().name_of(flow.origin));
  if (!asked_.try_emplace({flow.origin, flow.lane.lane, peer}, Request{subject, now}).second)
    return false;
  tell(flow.origin, {.state = wire::DetourState::asked, .lane = flow.lane.lane, .peer = peer}, now);
  return true;
}

void Rerouter::tell(BrokerId to, const wire::DetourT& detour, Instant now) {
  if (to == overlay_.self().id) return handle(to, detour, now);
  overlay_.links().send_note(router_.note_path(to), detour);
}

void Rerouter::handle(BrokerId from, const wire::DetourT& detour, Instant now) {
  if (detour.state == wire::DetourState::asked) {
    if (options_.offload.enabled && detours_.take(detour.lane, {from, detour.peer}, now))
      tell(from, {.state = wire::DetourState::taken, .lane = detour.lane, .peer = detour.peer},
           now);
    return;
  }
  const Key key(from, detour.lane, detour.peer);
  const std::string hot = name_of({overlay_.self().id, detour.peer});
  Move move{.kind = Move::Kind::route, .at = now};
  if (detour.state == wire::DetourState::taken && asked_.contains(key)) {
    move.subject = taken_[key] = asked_.at(key).subject;
    move.to = "round " + hot;
    move.reason = detour.peer == BrokerId::none ? hot + " is overloaded"
                                                : "that link is over 70% of its bandwidth";
  } else if (detour.state == wire::DetourState::ended && taken_.contains(key)) {
    move.subject = taken_.extract(key).mapped();
    move.to = "back through " + hot;
    move.reason = "that has room again";
  } else {
    return;
  }
  moves_.add(std::make_shared<Move>(std::move(move)));
}

void Rerouter::review(Instant now) {
  std::erase_if(asked_,
                [&](const auto& entry) { return now >= entry.second.at + asking_interval; });
  std::erase_if(taken_, [&](const auto& entry) {
    return overlay_.link_state().find(std::get<0>(entry.first)) == nullptr;
  });
  for (const auto& [lane, hot] : detours_.review(now))
    tell(hot.broker, {.state = wire::DetourState::ended, .lane = lane, .peer = hot.peer}, now);
}

}  // namespace plait::broker::offload
