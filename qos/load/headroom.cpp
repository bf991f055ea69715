#include "qos/load/headroom.hpp"

#include "qos/load/load_gauge.hpp"

namespace plait::qos {
namespace {

/// For the work to begin, be measured and be announced.
constexpr Duration booking_time = 1500ms;

}  // namespace

double Headroom::of(Resource resource, double share) const {
  const wire::LinkStateT* record = link_state_.find(resource.broker);
  if (record == nullptr) return 0;
  const auto booked = booked_.find(resource);
  const auto left = [&](double capacity, double used) {
    return (share * capacity) - used - (booked == booked_.end() ? 0 : booked->second);
  };
  if (resource.peer != BrokerId::none) {
    const auto link = std::ranges::find(record->link_loads, resource.peer, &wire::LinkLoad::peer);
    return link == record->link_loads.end() ? std::numeric_limits<double>::infinity()
                                            : left(link->capacity(), link->used());
  }
  const wire::Load& load = record->load;
  if (load.overloaded() || load.closed()) return 0;
  return resource.workers ? left(record->capacity, load.workers())
                          : left(load.capacity(), load.used());
}

double Headroom::believed(BrokerId broker, double known) const {
  const wire::LinkStateT* record = link_state_.find(broker);
  if (record == nullptr || record->load.capacity() <= 0) return 0;
  if (known <= 0) return of({broker}, LoadGauge::full);
  const double limit = std::max<double>(LoadGauge::full * known, 1.5 * record->load.used());
  return of({broker}, std::min(LoadGauge::full, limit / record->load.capacity()));
}

double Headroom::for_return(Resource resource) const {
  const wire::LinkStateT* record = link_state_.find(resource.broker);
  const bool calm = record != nullptr && (resource.peer != BrokerId::none || record->load.calm());
  return calm ? of(resource, LoadGauge::roomy) : 0;
}

void Headroom::book(Resource resource, double amount, Instant now) {
  bookings_.push_back({resource, amount, now + booking_time});
  booked_[resource] += amount;
}

void Headroom::advance(Instant now) {
  for (; !bookings_.empty() && bookings_.front().until <= now; bookings_.pop_front())
    booked_[bookings_.front().resource] -= bookings_.front().amount;
  if (bookings_.empty()) booked_.clear();
}

}  // namespace plait::qos
