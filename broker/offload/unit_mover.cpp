#include "broker/offload/unit_mover.hpp"

namespace plait::broker::offload {
namespace {

constexpr double busy_workers = 0.9;
constexpr Duration long_lag = 100ms;
constexpr double greatest_correction = 3;

}  // namespace

std::vector<UnitMover::Unit> UnitMover::census(Instant now) {
  std::vector<Unit> units;
  double sum = 0;
  residents_.for_each_owner([&](const letters::Key& key, queries::Owner& owner) {
    if (!owner.runner().failure().empty()) return;
    units.push_back(
        {key, &owner, shared_.layers.queries.context().host.load(owner.runner().id(), now)});
    sum += units.back().load;
  });
  // A query's load is measured over seconds, and so trails a rise.
  const double correction = sum > 0 ? std::clamp(workers_ / sum, 1.0, greatest_correction) : 1;
  for (Unit& unit : units) unit.load *= correction;
  std::ranges::stable_sort(units, std::greater(), &Unit::load);
  return units;
}

void UnitMover::observe(Duration busy, Duration elapsed, Instant now) {
  const double seconds = protocol::to_seconds(elapsed);
  const auto limit = static_cast<double>(shared_.layers.options.queries.workers);
  const double workers = std::min(protocol::to_seconds(busy) / seconds, limit);
  workers_ += std::min(2 * seconds, 1.0) * (workers - workers_);
  bool lagging = false;
  for (const Unit& unit : busy > 0s ? census(now) : std::vector<Unit>()) {
    lagging = lagging || unit.owner->runner().lag(now) >= long_lag;
    shared_.layers.meter.charge_query(shared_.self, residents_.name_of(unit.key),
                                      std::chrono::round<Duration>(unit.load * elapsed));
  }
  strain_.observe(lagging && std::max(workers, workers_) >= busy_workers * limit, elapsed, now);
}

bool UnitMover::send(const Unit& unit, BrokerId to, BrokerId home, const std::string& reason,
                     Instant now) {
  if (!residents_.evict(unit.key, to, home, reason, now)) return false;
  shared_.headroom.book({.broker = to, .workers = true}, unit.load, now);
  shared_.moves.add(std::make_shared<Move>(Move{Move::Kind::query, residents_.name_of(unit.key),
                                                shared_.roster.name_of(to), reason, now}));
  return true;
}

bool UnitMover::relieve(std::string_view name, Standbys& standbys, const std::string& reason,
                        double& excess, Instant now) {
  bool moved = false;
  for (const Unit& unit : census(now)) {
    // One that is nearly idle would bring no relief.
    if (excess <= 0 || unit.load < excess / 100) break;
    if (!name.empty() && residents_.name_of(unit.key) != name) continue;
    const auto usage = residents_.placer().measure(unit.key, *unit.owner, now);
    const auto will_do = [&](const Standbys::Standby& standby) {
      const auto is_met = [&](const auto& output) {
        return standbys.meets(standby, output.sink, usage.budget, false);
      };
      return shared_.headroom.of({.broker = standby.id, .workers = true}, LoadGauge::full) >
                 unit.load &&
             (usage.budget == 0s || std::ranges::all_of(usage.outputs, is_met));
    };
    const auto standby = std::ranges::find_if(standbys.all(), will_do);
    const BrokerId home = unit.owner->home() != BrokerId::none ? unit.owner->home() : shared_.self;
    if (standby == standbys.all().end() || !send(unit, standby->id, home, reason, now)) continue;
    excess -= unit.load;
    moved = true;
  }
  return moved;
}

void UnitMover::send_guests_home(Instant now) {
  for (const Unit& unit : census(now)) {
    const BrokerId home = unit.owner->home();
    // One at a time, as a unit's load at another broker is only a guess.
    if (home != BrokerId::none &&
        shared_.headroom.for_return({.broker = home, .workers = true}) > unit.load &&
        send(unit, home, home, shared_.roster.name_of(home) + " has room for it again", now))
      return;
  }
}

}  // namespace plait::broker::offload
