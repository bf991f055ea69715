#include "transit_stub.hpp"

#include <cmath>
#include <queue>

namespace plait::experiments {

// Coordinates are seconds of latency.
TransitStub::TransitStub(protocol::Random& random) : links_(nodes) {
  constexpr Node domain_size = 16;
  constexpr Node stub_size = 21;
  for (Node first = 0; first < transit_nodes; first += domain_size) {
    add_domain(domain_size, near({0, 0}, 0.050, random), 0.010, 0.3, random);
    for (Node other = 0; other < first; other += domain_size) {
      const auto ours = static_cast<Node>(random.below(domain_size));
      link(first + ours, other + static_cast<Node>(random.below(domain_size)));
    }
  }
  for (Node transit = 0; points_.size() < nodes; transit = (transit + 1) % transit_nodes)
    link(transit, add_domain(stub_size, near(points_[transit], 0.005, random), 0.002, 0.1, random));
}

TransitStub::Point TransitStub::near(Point centre, double radius, protocol::Random& random) {
  return {centre.x + (radius * ((2 * random.fraction()) - 1)),
          centre.y + (radius * ((2 * random.fraction()) - 1))};
}

TransitStub::Node TransitStub::add_domain(Node size, Point centre, double radius, double density,
                                          protocol::Random& random) {
  const auto first = static_cast<Node>(points_.size());
  for (Node index = 0; index < size; ++index) {
    points_.push_back(near(centre, radius, random));
    const auto anchor = static_cast<Node>(random.below(std::max<Node>(index, 1)));
    for (Node other = 0; other < index; ++other)
      if (other == anchor || random.chance(density)) link(first + index, first + other);
  }
  return first;
}

void TransitStub::link(Node a, Node b) {
  constexpr double switching = 0.0001;
  const double latency =
      switching + std::hypot(points_[a].x - points_[b].x, points_[a].y - points_[b].y);
  links_[a].emplace_back(b, latency);
  links_[b].emplace_back(a, latency);
}

TransitStub::Routes TransitStub::routes_from(Node origin) const {
  Routes routes{std::vector(nodes, origin), std::vector<double>(nodes, INFINITY)};
  using Reached = std::pair<double, Node>;
  std::priority_queue<Reached, std::vector<Reached>, std::greater<>> frontier;
  routes.latency[origin] = 0;
  for (frontier.emplace(0, origin); !frontier.empty();) {
    const auto [latency, node] = frontier.top();
    frontier.pop();
    if (latency > routes.latency[node]) continue;
    for (const auto& [next, length] : links_[node]) {
      if (latency + length >= routes.latency[next]) continue;
      routes.latency[next] = latency + length;
      routes.parent[next] = node;
      frontier.emplace(latency + length, next);
    }
  }
  return routes;
}

overlay::Graph TransitStub::graph(const std::function<BrokerId(Node)>& broker_at) const {
  overlay::Graph graph;
  for (Node node = 0; node < nodes; ++node) {
    graph.add(broker_at(node));
    for (const auto& [next, length] : links_[node]) {
      const Duration latency(std::llround(length * 1e9));
      graph.edges[node].push_back({next, latency, latency});
    }
  }
  return graph;
}

}  // namespace plait::experiments
