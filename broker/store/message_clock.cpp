#include "broker/store/message_clock.hpp"

namespace plait::broker::store {
namespace {

/// A lease is renewed early enough for its commit to end before the old one runs out.
constexpr Duration lease_length = 3s;
constexpr Duration lease_renewal = 1s;
/// A smaller step forward needs no save, as any restart takes longer.
constexpr Duration least_saved_step = 10ms;
/// Batches of one turn are ahead of the wall clock by their counts, which is no spell of leading.
constexpr Duration least_lead = 1ms;

Duration slowed(Duration time) {
  return time - time / 10;
}

}  // namespace

WallTime MessageClock::paced(Instant now) const {
  return next_ == WallTime() ? next_ : next_ + slowed(std::max(0ns, now - taken_at_));
}

void MessageClock::observe(WallTime reading, Now now) {
  if (reading - now.wall < least_lead) {
    lead_.over = true;
  } else {
    lead_ = {lead_.over ? taken_at_ : lead_.from, now.steady, reading, false};
  }
}

WallTime MessageClock::take(std::size_t count, Now now, WallTime at_least) {
  const WallTime time = std::max(read(now), at_least);
  next_ = time + Duration(count);
  observe(next_, now);
  taken_at_ = std::max(taken_at_, now.steady);
  if (next_ + lease_renewal > saved_.lease) {
    saved_.lease = next_ + lease_length;
    needs_saving_ = true;
  }
  if (next_ > saved_.reading + (now.steady - saved_at_) + least_saved_step) needs_saving_ = true;
  return time;
}

WallTime MessageClock::bound_for(WallTime moment, Now now) {
  observe(read(now), now);
  if (lead_.from == never) return moment;
  const Duration age = now.wall - moment;
  if (age > now.steady - lead_.from) return moment;
  const Duration before_reading = std::max(age, 0ns) - (now.steady - lead_.at);
  return std::max(moment, lead_.time - slowed(std::max(before_reading, 0ns)));
}

MessageClock::Saved MessageClock::save(Now now) {
  needs_saving_ = false;
  saved_at_ = now.steady;
  // A wall clock that has stepped forward counts only once a message has had its time.
  saved_.reading =
      next_ == WallTime() ? next_ : std::min(read(now), next_ + (now.steady - taken_at_));
  return {saved_.reading, std::max(saved_.lease, saved_.reading)};
}

}  // namespace plait::broker::store
