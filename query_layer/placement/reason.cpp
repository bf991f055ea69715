#include "query_layer/placement/reason.hpp"

#include <cmath>
#include <map>

#include "query_layer/placement/graph.hpp"

namespace plait::query_layer::placement {
namespace {

/// A smaller saving is not what moved the unit.
constexpr double telling_saving = 0.1;

/// The rate between a unit and each site.
struct Flows {
  void add(const Atlas& atlas, BrokerId broker, double rate) {
    const std::optional<Site> site = atlas.find(broker);
    if (!site) return;
    rates[*site] += sane(rate);
    total += sane(rate);
  }

  [[nodiscard]] double cost_at(const Atlas& atlas, Site place) const {
    double cost = 0;
    for (const auto& [site, rate] : rates) cost += rate * atlas.distance(site, place);
    return cost;
  }

  std::map<Site, double> rates;
  double total = 0;
};

std::string percent(double share) {
  return std::to_string(std::lround(100 * share)) + "%";
}

std::string main_flow(const Atlas& atlas, const Flows& inputs, const Flows& outputs) {
  const bool reads = inputs.total >= outputs.total;
  const Flows& flows = reads ? inputs : outputs;
  const auto [site, rate] =
      *std::ranges::max_element(flows.rates, {}, [](const auto& flow) { return flow.second; });
  return percent(rate / flows.total) +
         (reads ? " of its input comes from " : " of its results go to ") + atlas[site].name;
}

}  // namespace

std::string reason_for(const Atlas& atlas, const Usage& unit, Site home, Site to, bool evicted) {
  if (!atlas.hosts(home)) return atlas[home].name + " hosts no queries";
  const double budget = seconds_of(unit.budget);
  if (budget > 0 && atlas.reach(home, unit.outputs) > budget &&
      atlas.reach(to, unit.outputs) <= budget)
    return "its results would miss their budget from " + atlas[home].name;

  Flows inputs;
  Flows outputs;
  for (const Usage::Input& input : unit.inputs) inputs.add(atlas, input.source, input.rate);
  for (const Usage::Output& output : unit.outputs) outputs.add(atlas, output.sink, output.rate);
  const double before = inputs.cost_at(atlas, home) + outputs.cost_at(atlas, home);
  const double after = inputs.cost_at(atlas, to) + outputs.cost_at(atlas, to);
  if (to == home) {
    if (inputs.total + outputs.total == 0) return "it has no traffic that a move would save";
    return main_flow(atlas, inputs, outputs) + ", and no move is worth its cost";
  }
  if (after < before * (1 - telling_saving))
    return main_flow(atlas, inputs, outputs) + ", and running on " + atlas[to].name +
           " cuts its traffic cost by " + percent(1 - (after / before));
  if (evicted) return atlas[home].name + " has more than its share of the load";
  return "its traffic costs less beside the queries on " + atlas[to].name;
}

}  // namespace plait::query_layer::placement
