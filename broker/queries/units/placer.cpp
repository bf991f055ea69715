#include "broker/queries/units/placer.hpp"

#include "routing/distances.hpp"

namespace plait::broker::queries {
namespace {

namespace placement = query_layer::placement;

constexpr Duration look_interval = 1s;

/// `of` is a power of two and `index` is below it, so their sum differs for all parts of a query.
placement::UnitId unit_id(const Key& key) {
  return placement::UnitId{key.query() + key.of() + key.index()};
}

}  // namespace

Placer::Placer(Context& context, std::function<void(const Visit&)> for_each_owner)
    : context_(context),
      for_each_owner_(std::move(for_each_owner)),
      planner_(context.liveness.self().broker(), context.services.options.queries.rebalance,
               [this] { return census(); }) {}

void Placer::handle(BrokerId from, const letters::PlanT& plan, Instant now) {
  now_ = now;
  planner_.handle_letter(from, plan.content, now);
}

placement::Usage Placer::measure(const Key& key, Owner& owner, Instant now) const {
  Runner& runner = owner.runner();
  placement::Usage usage{.id = unit_id(key),
                         .load = context_.host.load(runner.id(), now),
                         .state_bytes = context_.host.dataflow().figures(runner.id()).state_bytes,
                         .pinned = !owner.movable(now)};
  for (const Feed* feed : runner.feeds()) {
    feed->meter().for_each(now, [&](const Feed::Substream& substream, double rate) {
      usage.inputs.push_back({substream.first, substream.second, rate});
    });
  }
  const qos::LaneSpec& lane = context_.services.lanes.lane_of(runner.definition().into);
  runner.outlet().meter().for_each(now, [&](BrokerId sink, double rate) {
    usage.outputs.push_back({sink, rate});
    if (const qos::Terms terms = lane.terms_for(sink); terms.budgeted())
      usage.budget = usage.budget == 0s ? terms.budget : std::min(usage.budget, terms.budget);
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
  overlay::Roster& roster = context_.services.overlay.roster();
  const overlay::Graph& graph = roster.graph();
  drawn_ = roster.version();
  std::vector<BrokerId> brokers = active ? graph.brokers : std::vector<BrokerId>();
  std::ranges::sort(brokers);
  placement::Map map;
  std::vector<overlay::Vertex> vertices;
  for (const BrokerId broker : brokers) {
    const wire::LinkStateT& record = *roster.find(broker);
    map.sites.push_back(
        {broker, record.name, record.load.reserve() ? 0 : std::max(record.capacity, 0.0F)});
    vertices.push_back(graph.vertices.at(broker));
  }
  map.latency = [vertices, distances = std::make_shared<routing::Distances>(graph)](
                    std::size_t from, std::size_t to) {
    return distances->between(vertices[from], vertices[to]);
  };
  planner_.set_map(std::move(map));
}

std::vector<Key> Placer::advance(bool active, bool brokers_changed, Instant now) {
  now_ = now;
  const overlay::Roster& roster = context_.services.overlay.roster();
  active = active && context_.services.options.queries.rebalance > 0s;
  const bool looks = now >= look_at_;
  if (std::exchange(active_, active) != active ||
      (active && (brokers_changed || (looks && drawn_ != roster.version()))))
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
  for (placement::Letter& letter : planner_.take_letters()) {
    if (const wire::LinkStateT* record = roster.find(letter.to))
      context_.post.send({letter.to, record->incarnation},
                         letters::PlanT{.content = std::move(letter.content)});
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

}  // namespace plait::broker::queries
