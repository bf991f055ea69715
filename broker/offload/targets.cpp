#include "broker/offload/targets.hpp"

namespace plait::broker::offload {
namespace {

/// Distances within this are alike.
constexpr Duration nearness = 5ms;

overlay::Graph calm_graph(overlay::Graph graph, const CalmLatencies& calm) {
  for (overlay::Vertex from = 0; from < graph.edges.size(); ++from) {
    for (overlay::Edge& edge : graph.edges[from]) {
      edge.settled = edge.latency;
      if (from != 0 && edge.to != 0) continue;
      const auto known = calm.find(graph.brokers[std::max(from, edge.to)]);
      if (known != calm.end()) edge.settled = std::min(edge.latency, known->second);
    }
  }
  return graph;
}

}  // namespace

Targets::Targets(overlay::Overlay& overlay, const CalmLatencies& calm)
    : graph_(calm_graph(overlay.link_state().graph(), calm)), distances_(graph_) {
  const std::string& site = overlay.announcer().record().site;
  for (overlay::Vertex vertex = 1; vertex < graph_.brokers.size(); ++vertex) {
    // Without transit here, work that moved could be cut off from a broker that it needs.
    if (!graph_.transit[0] && !distances_.reaches_all(vertex)) continue;
    const wire::LinkStateT* record = overlay.link_state().find(graph_.brokers[vertex]);
    targets_.push_back({graph_.brokers[vertex], record, !site.empty() && record->site == site,
                        distances_.between(0, vertex)});
  }
  std::ranges::stable_sort(targets_, {}, &Target::rank);
}

std::tuple<bool, std::int64_t, bool> Targets::Target::rank() const {
  return {!same_site, same_site ? 0 : distance / nearness, !record->load.reserve()};
}

bool Targets::meets(const Target& target, BrokerId other, Duration budget, bool for_client) {
  const std::optional<overlay::Vertex> vertex = graph_.find(other);
  if (!vertex) return true;
  const Duration back = for_client && !target.same_site ? target.distance : 0s;
  // A budget that is missed from here too is no reason to stay.
  return distances_.between(*vertex, graph_.vertices.at(target.id)) + back <=
         std::max(budget, distances_.between(0, *vertex) + nearness);
}

}  // namespace plait::broker::offload
