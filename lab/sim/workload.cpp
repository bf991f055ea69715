#include "lab/sim/workload.hpp"

#include <cmath>
#include <set>

#include "lab/sim/oracle.hpp"
#include "protocol/base/random.hpp"

namespace plait::lab::sim {

std::vector<Site> audience_of(const Topology& topology, const Topology::Flow& flow) {
  std::set<std::string_view> names;
  for (const Topology::Flow& other : topology.flows) {
    if (other.topic == flow.topic) names.insert(other.to.begin(), other.to.end());
  }
  names.erase(flow.from);
  std::vector<Site> sites;
  sites.reserve(names.size());
  for (const std::string_view name : names) sites.push_back(site_of(topology, name));
  return sites;
}

std::size_t message_count(const Topology::Flow& flow, Duration duration) {
  return std::max(1LL, std::llround(flow.rate * protocol::to_seconds(duration)));
}

std::vector<Stream> make_streams(const Trial& trial, const Timeline& timeline) {
  const Duration client_link = Channel{}.shape.delay;
  const Oracle oracle(timeline);
  protocol::Random random(~trial.seed);
  std::vector<Stream> streams;
  for (const Topology::Flow& flow : trial.topology.flows) {
    Stream stream{site_of(trial.topology, flow.from), audience_of(trial.topology, flow)};
    const auto count = static_cast<Duration::rep>(message_count(flow, trial.duration));
    const Duration slot = trial.duration / count;
    for (Duration::rep message = 0; message < count; ++message) {
      const Duration time = stream.times.emplace_back(message * slot + random.between(0s, slot));
      const std::vector<Oracle::Best> best = oracle.from(stream.from, time + client_link);
      for (const Site site : stream.to) {
        stream.least.push_back(best[site].latency);
        if (stream.least.back()) *stream.least.back() += 2 * client_link;
      }
    }
    streams.push_back(std::move(stream));
  }
  return streams;
}

}  // namespace plait::lab::sim
