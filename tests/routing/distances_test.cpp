#include "routing/paths/distances.hpp"

#include <doctest/doctest.h>

namespace plait::routing {

TEST_CASE("two paths share the stretch up to the broker where they part") {
  overlay::Graph graph;
  for (std::uint64_t broker = 1; broker <= 6; ++broker) graph.add(BrokerId{broker});
  const auto link = [&](overlay::Vertex a, overlay::Vertex b, Duration latency) {
    graph.edges[a].push_back({b, latency, latency});
    graph.edges[b].push_back({a, latency, latency});
  };
  link(0, 1, 50ms);
  link(1, 2, 5ms);
  link(1, 3, 0ms);
  link(0, 3, 60ms);
  link(0, 4, 20ms);
  Distances distances(graph);
  CHECK(distances.between(0, 3) == 50ms);
  CHECK(distances.shared(0, 2, 3) == 50ms);
  CHECK(distances.shared(0, 2, 2) == 55ms);
  CHECK(distances.shared(0, 2, 4) == 0ms);
  CHECK(distances.shared(2, 3, 4) == 5ms);
  CHECK(distances.shared(0, 2, 5) == 0ms);
}

}  // namespace plait::routing
