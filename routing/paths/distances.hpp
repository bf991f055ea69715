// The settled latencies between all brokers. Dijkstra's algorithm fills each row on first use.
#pragma once

#include <algorithm>
#include <queue>

#include "overlay/graph.hpp"

namespace plait::routing {

class Distances {
 public:
  explicit Distances(const overlay::Graph& graph)
      : edges_(graph.edges), transit_(graph.transit), rows_(edges_.size()) {}

  /// Duration::max() if there is no path, as when only a broker without transit joins the two.
  Duration between(overlay::Vertex from, overlay::Vertex to) { return row_of(from)[to].distance; }
  bool reaches_all(overlay::Vertex from) {
    return std::ranges::count(row_of(from), Duration::max(), &Reached::distance) == 0;
  }
  /// The length of the stretch that the shortest paths to two brokers have in common, which a
  /// message for both crosses once.
  Duration shared(overlay::Vertex from, overlay::Vertex a, overlay::Vertex b) {
    const Row& row = row_of(from);
    if (std::max(row[a].distance, row[b].distance) == Duration::max()) return 0s;
    while (a != b) {
      overlay::Vertex& deeper = row[a].hops > row[b].hops ? a : b;
      deeper = row[deeper].parent;
    }
    return row[a].distance;
  }

 private:
  struct Reached {
    Duration distance = Duration::max();
    overlay::Vertex parent = 0;
    std::uint16_t hops = 0;
  };
  using Row = std::vector<Reached>;

  const Row& row_of(overlay::Vertex from) {
    Row& row = rows_[from];
    if (!row.empty()) return row;
    row.resize(edges_.size());
    row[from] = {0s, from};
    using Entry = std::pair<Duration, overlay::Vertex>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> open;
    for (open.emplace(0s, from); !open.empty();) {
      const auto [distance, vertex] = open.top();
      open.pop();
      if (distance > row[vertex].distance || (vertex != from && !transit_[vertex])) continue;
      for (const overlay::Edge& edge : edges_[vertex]) {
        if (distance + edge.settled >= row[edge.to].distance) continue;
        row[edge.to] = {distance + edge.settled, vertex,
                        static_cast<std::uint16_t>(row[vertex].hops + 1)};
        open.emplace(distance + edge.settled, edge.to);
      }
    }
    return row;
  }

  std::vector<std::vector<overlay::Edge>> edges_;
  std::vector<bool> transit_;
  std::vector<Row> rows_;
};

}  // namespace plait::routing
