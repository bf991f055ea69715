#include "routing/paths/path_tree.hpp"

#include <doctest/doctest.h>

#include "picks.hpp"

namespace plait::routing {
namespace {

using overlay::Graph;
using overlay::Vertex;

Graph unlinked(std::size_t brokers) {
  Graph graph;
  for (std::size_t i = 0; i < brokers; ++i) graph.add(BrokerId{100 - i});
  return graph;
}

void add_link(Graph& graph, Vertex a, Vertex b, Duration latency) {
  graph.edges[a].push_back({b, latency, latency});
  graph.edges[b].push_back({a, latency, latency});
}

Graph some_graph(Vertex brokers) {
  Graph graph = unlinked(brokers);
  for (Vertex a = 0; a < brokers; ++a) {
    graph.transit[a] = !testing::one_in(4);
    for (Vertex b = 0; b < a; ++b) {
      if (testing::one_in(2)) add_link(graph, a, b, testing::pick_between(0, 20) * 1ms);
    }
  }
  return graph;
}

Graph triangle(Duration direct) {
  Graph graph = unlinked(3);
  add_link(graph, 0, 1, 10ms);
  add_link(graph, 1, 2, 10ms);
  add_link(graph, 0, 2, direct);
  return graph;
}

PathTree tree_of(const Graph& graph, const PathTree& earlier = {}, PathTree::Margin margin = {}) {
  return {graph, [](Vertex, const overlay::Edge& edge) { return edge.latency; }, earlier, margin};
}

/// Tries every path that visits no broker twice. `visited` has a bit for each vertex.
std::optional<Duration> least_latency(const Graph& graph, Vertex from, Vertex to,
                                      unsigned visited = 1) {
  if (from == to) return 0s;
  if (from != 0 && !graph.transit[from]) return std::nullopt;
  std::optional<Duration> least;
  for (const overlay::Edge& edge : graph.edges[from]) {
    if ((visited >> edge.to & 1U) != 0) continue;
    if (const auto rest = least_latency(graph, edge.to, to, visited | 1U << edge.to)) {
      least = std::min(least.value_or(Duration::max()), edge.latency + *rest);
    }
  }
  return least;
}

Duration latency_along(const Graph& graph, const Path& path) {
  Duration total = 0s;
  BrokerId at = graph.brokers[0];
  for (const BrokerId next : path) {
    const overlay::Edge* edge = graph.hop(std::exchange(at, next), next);
    RC_ASSERT(edge != nullptr);
    total += edge->latency;
  }
  return total;
}

}  // namespace

TEST_CASE("with no margin, paths are as fast as exhaustive search finds, whatever came before") {
  CHECK(rc::check([] {
    const Vertex brokers = testing::pick_between(2, 8);
    const Graph graph = some_graph(brokers);
    const PathTree tree = tree_of(graph, tree_of(some_graph(brokers)));
    for (Vertex to = 1; to < brokers; ++to) {
      const Path path = tree.path_to(graph.brokers[to]);
      const auto least = least_latency(graph, 0, to);
      RC_ASSERT(path.empty() == !least);
      if (!least) continue;
      RC_ASSERT(graph.find(path.back()).value() == to);
      RC_ASSERT(latency_along(graph, path).count() == least->count());
    }
  }));
}

TEST_CASE("a path changes only for a gain beyond the margin") {
  const PathTree::Margin margin{1ms, 10};
  const BrokerId far = triangle(0s).brokers[2];
  const PathTree direct = tree_of(triangle(15ms));
  CHECK(tree_of(triangle(23ms), direct, margin).path_to(far).size() == 1);
  const PathTree detour = tree_of(triangle(24ms), direct, margin);
  CHECK(detour.path_to(far).size() == 2);
  CHECK(tree_of(triangle(18ms), detour, margin).path_to(far).size() == 2);
  CHECK(tree_of(triangle(17ms), detour, margin).path_to(far).size() == 1);
}

TEST_CASE("a tree spans a graph until it loses a link or a relay that the tree uses") {
  Graph line = unlinked(3);
  add_link(line, 0, 1, 10ms);
  add_link(line, 1, 2, 10ms);
  CHECK(tree_of(triangle(50ms)).spans(line));
  CHECK_FALSE(tree_of(triangle(5ms)).spans(line));
  line.transit = {false, true, false};
  CHECK(tree_of(triangle(50ms)).spans(line));
  line.transit[1] = false;
  CHECK_FALSE(tree_of(triangle(50ms)).spans(line));
}

}  // namespace plait::routing
