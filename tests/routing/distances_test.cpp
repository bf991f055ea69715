#include "routing/paths/distances.hpp"

#include <doctest/doctest.h>

namespace plait::routing {
namespace {

void add_two_ways(overlay::Graph& graph, overlay::Vertex a, overlay::Vertex b, Duration latency) {
  graph.edges[a].push_back({b, latency, latency});
  graph.edges[b].push_back({a, latency, latency});
}

}  // namespace

TEST_CASE("two paths share the stretch up to the broker where they part") {
  overlay::Graph graph;
  for (std::uint64_t broker = 1; broker <= 6; ++broker) graph.add(BrokerId{broker});
  add_two_ways(graph, 0, 1, 50ms);
  add_two_ways(graph, 1, 2, 5ms);
  add_two_ways(graph, 1, 3, 0ms);
  add_two_ways(graph, 0, 3, 60ms);
  add_two_ways(graph, 0, 4, 20ms);
  Distances distances(graph);
  CHECK(distances.between(0, 3) == 50ms);
  CHECK(distances.shared(0, 2, 3) == 50ms);
  CHECK(distances.shared(0, 2, 2) == 55ms);
  CHECK(distances.shared(0, 2, 4) == 0ms);
  CHECK(distances.shared(2, 3, 4) == 5ms);
  CHECK(distances.shared(0, 2, 5) == 0ms);
}

TEST_CASE("a path begins or ends at a broker without transit, and never passes it") {
  overlay::Graph graph;
  for (std::uint64_t broker = 1; broker <= 4; ++broker) graph.add(BrokerId{broker}, broker != 1);
  add_two_ways(graph, 0, 1, 5ms);
  add_two_ways(graph, 0, 2, 5ms);
  add_two_ways(graph, 1, 2, 50ms);
  add_two_ways(graph, 0, 3, 5ms);
  Distances distances(graph);
  CHECK(distances.between(0, 2) == 5ms);
  CHECK(distances.between(2, 0) == 5ms);
  CHECK(distances.between(1, 2) == 50ms);
  CHECK(distances.between(1, 3) == Duration::max());
  CHECK(distances.reaches_all(0));
  CHECK_FALSE(distances.reaches_all(1));
}

}  // namespace plait::routing
