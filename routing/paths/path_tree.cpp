#include "routing/paths/path_tree.hpp"

#include <queue>

#include "protocol/base/limits.hpp"

namespace plait::routing {

PathTree::PathTree(const overlay::Graph& graph, const Cost& cost, const PathTree& earlier,
                   Margin margin) {
  struct Offer {
    /// The cost with the margin, which orders offers but is not passed on to children.
    Duration rank;
    Duration cost;
    /// Breaks ties the same way in every version of the graph.
    BrokerId parent;
    overlay::Vertex vertex;

    auto operator<=>(const Offer&) const = default;
  };
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
  std::vector<Duration> best_rank(graph.brokers.size(), Duration::max());
  std::vector<bool> done(graph.brokers.size());
  offers.push({});

  while (!offers.empty()) {
    const Offer offer = offers.top();
    offers.pop();
    if (done[offer.vertex]) continue;
    done[offer.vertex] = true;
    const BrokerId here = graph.brokers[offer.vertex];
    if (offer.vertex != 0) parents_[here] = offer.parent;
    if (offer.vertex != 0 && !graph.transit[offer.vertex]) continue;

    for (const overlay::Edge& edge : graph.edges[offer.vertex]) {
      if (done[edge.to]) continue;
      const Duration total = offer.cost + cost(offer.vertex, edge);
      const auto old = earlier.parents_.find(graph.brokers[edge.to]);
      const bool kept = old != earlier.parents_.end() && old->second == here;
      const Duration rank =
          kept ? total : total + margin.fixed + total / 100 * margin.percent + 1ns;
      if (rank > best_rank[edge.to]) continue;
      best_rank[edge.to] = rank;
      offers.push({rank, total, here, edge.to});
    }
  }
}

Path PathTree::path_to(BrokerId destination) const {
  Path path;
  for (auto at = parents_.find(destination); at != parents_.end(); at = parents_.find(at->second)) {
    path.push_back(at->first);
  }
  if (path.size() > protocol::max_path_hops) return {};
  std::ranges::reverse(path);
  return path;
}

bool PathTree::spans(const overlay::Graph& graph) const {
  return parents_.size() + 1 == graph.brokers.size() &&
         std::ranges::all_of(parents_, [&](const auto& entry) {
           return graph.hop(entry.second, entry.first) != nullptr;
         });
}

}  // namespace plait::routing
