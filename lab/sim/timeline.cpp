#include "lab/sim/timeline.hpp"

#include <numeric>

namespace plait::lab::sim {
namespace {

std::vector<std::size_t> tracks_touched(const Timeline& timeline, const Topology& topology,
                                        const Step& step) {
  std::vector<std::size_t> touched;
  touched.reserve(step.ways.size());
  for (const Way& way : step.ways) touched.push_back(2 * way.link + (way.forward ? 0 : 1));
  if (!touched.empty()) return touched;
  touched.resize(timeline.tracks.size());
  std::iota(touched.begin(), touched.end(), 0);
  if (step.site.empty()) return touched;
  std::erase_if(touched, [&, site = site_of(topology, step.site)](std::size_t track) {
    return timeline.tracks[track].from != site && timeline.tracks[track].to != site;
  });
  return touched;
}

}  // namespace

Site site_of(const Topology& topology, std::string_view name) {
  return std::ranges::find(topology.sites, name) - topology.sites.begin();
}

Timeline::Timeline(const Topology& topology, const Scenario& scenario)
    : sites(topology.sites.size()) {
  for (const std::string& site : topology.sites) roles.push_back(topology.role_of(site));
  for (const Topology::Link& link : topology.links) {
    const Site from = site_of(topology, link.from);
    const Site to = site_of(topology, link.to);
    tracks.push_back({from, to});
    tracks.push_back({to, from});
  }

  Topology current = topology;
  std::vector<bool> failed(tracks.size());
  std::vector<bool> dead(sites);
  const auto begin_phase = [&](std::size_t index, Duration start) {
    Track& track = tracks[index];
    const Topology::Link& link = current.links[index / 2];
    const Shape& shape = index % 2 == 0 ? link.forward : link.backward;
    if (!track.phases.empty() && track.phases.back().start == start) track.phases.pop_back();
    track.phases.push_back(
        {start, shape, failed[index] || shape.loss >= 1, dead[track.from] || dead[track.to]});
  };
  for (std::size_t track = 0; track < tracks.size(); ++track) begin_phase(track, Duration::min());

  for (const Step& step : scenario.steps) {
    if (step.action == Step::Action::set) apply_change(step, current);
    if (!step.site.empty()) dead[site_of(topology, step.site)] = step.action == Step::Action::kill;
    for (const std::size_t track : tracks_touched(*this, topology, step)) {
      if (step.action == Step::Action::fail) failed[track] = true;
      if (step.action == Step::Action::heal) failed[track] = false;
      begin_phase(track, step.at);
    }
  }
}

}  // namespace plait::lab::sim
