// Joins this broker's planner to the overlay: it gives it the map and the measurements, and carries
// its letters.
#pragma once

#include "broker/queries/units/owner.hpp"

namespace plait::broker::queries {

class Placer {
 public:
  using Visit = std::function<void(const Key&, Owner&)>;

  /// `for_each_owner` calls its argument with each unit that this broker holds.
  Placer(Context& context, std::function<void(const Visit&)> for_each_owner);

  /// Throws WireError.
  void handle(BrokerId from, const letters::PlanT& plan, Instant now);
  /// A new query is placed as soon as it has been measured, without waiting for a round.
  void expect(const Key& key) { unplaced_.insert(key); }
  /// `active`: the overlay has queries. Returns the units that have been given advice.
  std::vector<Key> advance(bool active, bool brokers_changed, Instant now);
  [[nodiscard]] Instant next_deadline() const {
    return std::min(planner_.next_deadline(), look_at_);
  }
  query_layer::placement::Usage measure(const Key& key, Owner& owner, Instant now) const;

 private:
  std::vector<query_layer::placement::Usage> census();
  void draw_map(bool active);

  Context& context_;
  std::function<void(const Visit&)> for_each_owner_;
  query_layer::placement::Planner planner_;
  std::set<Key> unplaced_;
  bool active_ = false;
  std::uint64_t drawn_ = 0;
  Instant look_at_ = never;
  Instant now_;
};

}  // namespace plait::broker::queries
