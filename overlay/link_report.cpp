#include "overlay/link_report.hpp"

#include <cmath>

namespace plait::overlay {
namespace {

/// What a link that was down seems to cost until it has proved itself.
constexpr Duration unproven_latency = 1s;

/// Takes over `measured` if it is off by more than `least` and by that share of the greater one.
bool follow(double& told, double measured, double least, double share) {
  if (std::abs(measured - told) <= std::max(least, share * std::max(told, measured)) &&
      (measured > 0 || told == 0))
    return false;
  told = measured;
  return true;
}

}  // namespace

LinkReport::News LinkReport::update(const Measurement& measured, Instant now) {
  if (!measured.round_trip.known()) return follow_health(wire::LinkHealth::down, false, now);
  return std::max(
      {follow_health(measured.suspect ? wire::LinkHealth::suspect : wire::LinkHealth::up,
                     measured.excused, now),
       follow_latency(measured.round_trip, now), follow_traffic(measured)});
}

LinkReport::News LinkReport::follow_health(wire::LinkHealth health, bool excused, Instant now) {
  using enum wire::LinkHealth;
  const wire::LinkHealth before = std::exchange(health_, health);
  if (health == before) {
    if (now < released_at_) return News::none;
    held_down_ = false;
    released_at_ = never;
    return News::better;
  }
  if (before == up) {
    held_before_ = held_down_;
    troubled_at_ = now;
  }
  const bool stall = before == suspect && health == up && excused;
  if (before != down && health != suspect && !stall) note_flap(troubled_at_);
  held_down_ = health != up || (stall ? held_before_ : held_down_);
  released_at_ = health == up && held_down_ ? now + flaps_.hold_down() : never;
  if (health == down) {
    ever_down_ = true;
    settled_ = latency_ + unproven_latency;
    settles_at_ = never;
  }
  return health > before ? News::worse : News::better;
}

LinkReport::News LinkReport::follow_latency(const RoundTrip& round_trip, Instant now) {
  const Duration old_latency = latency_;
  const Duration old_settled = settled_;
  const Duration latency = round_trip.estimate() / 2;
  const Duration threshold = std::max({Duration(1ms), latency / 20, round_trip.deviation()});
  const bool first_guess = !round_trip.mature();
  if (latency_ == 0ns ||
      std::chrono::abs(latency - latency_) > (first_guess ? threshold / 4 : threshold))
    latency_ = std::max<Duration>(latency, 1us);

  if (latency_ >= settled_ || (first_guess && !ever_down_) || now >= settles_at_) {
    if (!first_guess && latency_ > settled_ + 4 * threshold) note_flap(now);
    settled_ = latency_;
    settles_at_ = never;
  } else if (settles_at_ == never) {
    settles_at_ = now + flaps_.hold_down();
  }
  const Duration change =
      std::max(std::chrono::abs(latency_ - old_latency), std::chrono::abs(settled_ - old_settled));
  if (change == 0s) return News::none;
  return first_guess || change > 2 * threshold ? News::major : News::minor;
}

LinkReport::News LinkReport::follow_traffic(const Measurement& measured) {
  News news = News::none;
  if (follow(repair_share_, measured.repair_share, 0.1, 0.5)) news = News::minor;
  if (follow(bandwidth_, measured.bandwidth, 0, 0.4)) news = News::minor;
  if (std::exchange(datagrams_, measured.datagrams) != measured.datagrams) news = News::minor;
  return follow(loss_, measured.loss, 0.003, 0.4) ? News::major : news;
}

void LinkReport::note_flap(Instant now) {
  // Suspicion, a rise in latency and a closed socket often are one event.
  if (now >= flaps_.tripped_at() + damping.hold_down.first) flaps_.trip(now);
}

wire::AdjacencyT LinkReport::to_wire(BrokerId peer) const {
  return {.peer = peer,
          .latency_us = protocol::to_micros(latency_),
          .settled_us = protocol::to_micros(settled_),
          .health = health_,
          .held_down = held_down_,
          .loss = static_cast<float>(loss_),
          .repair_share = static_cast<float>(repair_share_),
          .bandwidth = static_cast<float>(bandwidth_),
          .datagrams = datagrams_};
}

}  // namespace plait::overlay
