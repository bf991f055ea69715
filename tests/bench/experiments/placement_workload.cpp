#include "placement_workload.hpp"

#include <bitset>
#include <cmath>
#include <numeric>

#include "query_layer/cluster/site_map.hpp"

namespace plait::experiments {
namespace {

constexpr std::uint32_t substream_count = 20'000;
constexpr std::size_t query_groups = 20;
constexpr double zipf_skew = 0.8;
constexpr std::size_t fewest_reads = 100;
constexpr std::size_t most_reads = 200;
constexpr double result_share = 0.01;

std::vector<std::uint32_t> permutation(std::uint32_t first, std::uint32_t end,
                                       protocol::Random& random) {
  std::vector<std::uint32_t> numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  for (std::size_t left = numbers.size(); left > 1; --left)
    std::swap(numbers[left - 1], numbers[random.below(left)]);
  return numbers;
}

}  // namespace

PlacementWorkload::PlacementWorkload(std::size_t query_count, std::uint64_t seed) {
  protocol::Random random(seed);
  const TransitStub network(random);
  nodes_ = permutation(TransitStub::transit_nodes, TransitStub::nodes, random);
  nodes_.resize(processors + sources);
  for (const TransitStub::Node node : nodes_) routes_.push_back(network.routes_from(node));
  graph_ = network.graph([&](TransitStub::Node node) {
    const auto found = std::ranges::find(nodes_, node);
    return broker(static_cast<std::size_t>(found - nodes_.begin()) +
                  (found == nodes_.end() ? node : 0));
  });

  std::vector<double> popularity;
  double sum = 0;
  for (std::uint32_t index = 0; index < substream_count; ++index) {
    substreams_.push_back(
        {index, broker(processors + random.below(sources)), 1 + (9 * random.fraction())});
    popularity.push_back(sum += std::pow(index + 1, -zipf_skew));
  }
  std::vector<std::vector<std::uint32_t>> rankings(query_groups);
  for (auto& ranking : rankings) ranking = permutation(0, substream_count, random);

  double all_input = 0;
  for (std::uint64_t index = 0; index < query_count; ++index) {
    auto& query = queries_.emplace_back();
    query.id = query_layer::placement::UnitId{index};
    query.fresh = true;
    const std::vector<std::uint32_t>& ranking = rankings[random.below(query_groups)];
    const std::size_t reads = fewest_reads + random.below(most_reads - fewest_reads + 1);
    query.inputs.reserve(reads);
    std::bitset<substream_count> taken;
    while (query.inputs.size() < reads) {
      const auto rank = std::ranges::lower_bound(popularity, sum * random.fraction());
      const std::uint32_t substream = ranking[rank - popularity.begin()];
      if (taken[substream]) continue;
      taken[substream] = true;
      query.inputs.push_back(substreams_[substream]);
      query.load += substreams_[substream].rate;
    }
    query.outputs = {{broker(random.below(processors)), result_share * query.load}};
    all_input += query.load;
  }
  for (auto& query : queries_) query.load *= utilisation * processors / all_input;
}

query_layer::placement::Map PlacementWorkload::map() const {
  std::vector<query_layer::placement::Map::Site> sites;
  sites.reserve(nodes_.size());
  for (std::size_t index = 0; index < nodes_.size(); ++index)
    sites.push_back({broker(index), std::to_string(index), index < processors ? 1.0 : 0.0});
  return query_layer::map_of(std::move(sites), graph_);
}

Hosts PlacementWorkload::users() const {
  Hosts hosts;
  for (const auto& query : queries_) hosts.push_back(site(query.outputs.front().sink));
  return hosts;
}

double PlacementWorkload::cost(const Hosts& hosts) const {
  double cost = 0;
  std::vector<std::bitset<processors>> readers(substream_count);
  for (std::size_t index = 0; index < queries_.size(); ++index) {
    for (const auto& input : queries_[index].inputs) readers[input.substream].set(hosts[index]);
    for (const auto& output : queries_[index].outputs)
      cost += output.rate * routes_[hosts[index]].latency[nodes_[site(output.sink)]];
  }
  for (const auto& [substream, source, rate] : substreams_) {
    const TransitStub::Routes& routes = routes_[site(source)];
    std::bitset<TransitStub::nodes> reached;
    for (std::size_t reader = 0; reader < processors; ++reader) {
      if (!readers[substream][reader]) continue;
      for (TransitStub::Node node = nodes_[reader]; !reached[node]; node = routes.parent[node]) {
        reached[node] = true;
        cost += rate * (routes.latency[node] - routes.latency[routes.parent[node]]);
      }
    }
  }
  return cost;
}

double PlacementWorkload::max_load(const Hosts& hosts) const {
  std::vector<double> loads(processors);
  for (std::size_t index = 0; index < queries_.size(); ++index)
    loads[hosts[index]] += queries_[index].load;
  return std::ranges::max(loads) / utilisation;
}

}  // namespace plait::experiments
