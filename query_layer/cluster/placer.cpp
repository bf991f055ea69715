#include "query_layer/cluster/placer.hpp"

#include "query_layer/cluster/site_map.hpp"

namespace plait::query_layer {
namespace {

constexpr Duration look_interval = 1s;

/// `of` is a power of two and `index` is below it, so their sum differs for all parts of a query.
placement::UnitId unit_id(const Key& key) {
  return placement::UnitId{key.resource() + key.of() + key.index()};
}

}  // namespace

Placer::Placer(Host& host, const qos::Membership& membership, qos::ControlStream& stream,
               qos::LaneTable& lanes, std::function<void(const Visit&)> for_each_owner)
    : host_(host),
      membership_(membership),
      stream_(stream),
      lanes_(lanes),
      for_each_owner_(std::move(for_each_owner)),
      planner_(membership.self().broker(), host.options().rebalance, [this] { return census(); }) {}

void Placer::handle(BrokerId from, const control::PlanT& plan, Instant now) {
  now_ = now;
  planner_.handle_message(from, plan.content, now);
}

placement::Usage Placer::measure(const Key& key, Owner& owner, Instant now) const {
  Runner& runner = owner.runner();
  placement::Usage usage{.id = unit_id(key),
                         .load = host_.load(runner.id(), now),
                         .state_bytes = host_.dataflow().figures(runner.id()).state_bytes,
                         .pinned = !owner.movable(now)};
  for (const Feed* feed : runner.feeds()) {
    feed->meter().for_each(now, [&](const Feed::Substream& substream, double rate) {
      usage.inputs.push_back({substream.first, substream.second, rate});
    });
  }
  const qos::LaneSpec& lane = lanes_.lane_of(runner.definition().into);
  runner.output().meter().for_each(now, [&](BrokerId sink, double rate) {
    usage.outputs.push_back({sink, rate});
    if (const qos::Terms terms = lane.terms_for(sink); terms.budgeted())
      usage.budget = usage.budget == 0s ? terms.aim() : std::min(usage.budget, terms.aim());
  });
  return usage;
}

std::vector<placement::Usage> Placer::census() {
  std::vector<placement::Usage> units;
  for_each_owner_([&](const Key& key, Owner& owner) {
    if (owner.runner().failure().empty()) units.push_back(measure(key, owner, now_));
  });
  return units;
}

void Placer::draw_map(bool active) {
  overlay::LinkStateDatabase& link_state = membership_.link_state();
  const overlay::Graph& graph = link_state.graph();
  drawn_ = link_state.version();
  std::vector<BrokerId> brokers = active ? link_state.fellows() : std::vector<BrokerId>();
  std::ranges::sort(brokers);
  std::vector<placement::Map::Site> sites;
  for (const BrokerId broker : brokers) {
    const wire::LinkStateT& record = *link_state.find(broker);
    sites.push_back(
        {broker, record.name, record.load.reserve() ? 0 : std::max(record.capacity, 0.0F)});
  }
  planner_.set_map(map_of(std::move(sites), graph));
}

std::vector<Key> Placer::advance(bool active, bool brokers_changed, Instant now) {
  now_ = now;
  const overlay::LinkStateDatabase& link_state = membership_.link_state();
  active = active && host_.options().rebalance > 0s;
  const bool looks = now >= look_at_;
  if (std::exchange(active_, active) != active ||
      (active && (brokers_changed || (looks && drawn_ != link_state.version()))))
    draw_map(active);
  if (looks || look_at_ == never) look_at_ = active ? now + look_interval : never;
  if (looks && !unplaced_.empty()) {
    std::set<Key> waiting;
    for_each_owner_([&](const Key& key, Owner& owner) {
      if (!unplaced_.contains(key) || !owner.runner().failure().empty()) return;
      const placement::Usage usage = measure(key, owner, now_);
      if (usage.pinned || usage.inputs.empty()) {
        waiting.insert(key);
      } else {
        planner_.place(usage, now);
      }
    });
    unplaced_ = std::move(waiting);
  }

  planner_.advance(now);
  for (placement::Message& message : planner_.take_messages()) {
    if (const wire::LinkStateT* record = link_state.find(message.to))
      stream_.send({message.to, record->incarnation},
                   control::PlanT{.content = std::move(message.content)});
  }
  std::map<placement::UnitId, placement::Advice> advice;
  for (placement::Advice& each : planner_.take_advice())
    advice.insert_or_assign(each.unit, std::move(each));
  std::vector<Key> advised;
  if (advice.empty()) return advised;
  for_each_owner_([&](const Key& key, Owner& owner) {
    const auto found = advice.find(unit_id(key));
    if (found == advice.end()) return;
    owner.follow(found->second, now);
    advised.push_back(key);
  });
  return advised;
}

}  // namespace plait::query_layer
