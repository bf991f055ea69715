#include "lab/sim/oracle.hpp"

#include <utility>

namespace plait::lab::sim {
namespace {

using Phases = std::vector<Timeline::Phase>;

Phases::const_iterator phase_at(const Phases& phases, Duration time) {
  return std::ranges::upper_bound(phases, time, {}, &Timeline::Phase::start) - 1;
}

bool carries(const Timeline::Phase& phase) {
  return !phase.silent && !phase.orphaned;
}

/// Gives `to_beat` if the track cannot do better.
Duration earliest_arrival(const Phases& phases, Duration ready, Duration to_beat) {
  for (auto phase = phase_at(phases, ready); phase != phases.end() && phase->start < to_beat;
       ++phase) {
    const Duration arrival = std::max(ready, phase->start) + phase->shape.delay;
    if (carries(*phase) && carries(*phase_at(phases, arrival))) {
      to_beat = std::min(to_beat, arrival);
    }
  }
  return to_beat;
}

}  // namespace

Oracle::Oracle(const Timeline& timeline) : roles_(timeline.roles), leaving_(timeline.sites) {
  for (const Timeline::Track& track : timeline.tracks) leaving_[track.from].push_back(&track);
}

bool Oracle::passes(Site before, Site here, Site next) const {
  // A hub carries the messages of its own edges, with or without transit.
  return !roles_[here].edge && (roles_[here].transit || roles_[before].edge || roles_[next].edge);
}

std::vector<Oracle::Best> Oracle::from(Site origin, Duration time) const {
  std::vector<Best> best(leaving_.size());
  std::vector<Duration> offers(leaving_.size(), Duration::max());
  offers[origin] = time;
  for (auto next = offers.begin() + origin; *next != Duration::max();
       next = std::ranges::min_element(offers)) {
    const Site here = next - offers.begin();
    const Duration arrived = std::exchange(*next, Duration::max());
    best[here].latency = arrived - time;
    for (const Timeline::Track* track : leaving_[here]) {
      if (best[track->to].latency) continue;
      if (here != origin && !passes(best[here].via, here, track->to)) continue;
      const Duration arrival = earliest_arrival(track->phases, arrived, offers[track->to]);
      if (std::exchange(offers[track->to], arrival) != arrival) best[track->to].via = here;
    }
  }
  return best;
}

}  // namespace plait::lab::sim
