// The overlay as this broker knows it, in the form that path searches want.
#pragma once

#include <optional>
#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>

#include "protocol/base/ids.hpp"
#include "protocol/base/time.hpp"

namespace plait::overlay {

/// An index into one Graph; it means nothing in the next.
using Vertex = std::uint32_t;

/// One direction of a link that both ends report. Each figure is the worse of their two.
struct Edge {
  Vertex to;
  Duration latency;
  /// The latency, not counting an improvement that is still held down.
  Duration settled;
  bool suspect = false;
  bool held_down = false;
  /// The share of packets lost.
  float loss = 0;
};

struct Graph {
  /// This broker is vertex 0.
  std::vector<BrokerId> brokers;
  std::vector<std::vector<Edge>> edges;
  /// A path may begin or end at any broker, but passes only through those that have this set.
  std::vector<bool> transit;
  boost::unordered_flat_map<BrokerId, Vertex> vertices;

  Vertex add(BrokerId broker, bool relays = true) {
    const auto vertex = static_cast<Vertex>(brokers.size());
    brokers.push_back(broker);
    edges.emplace_back();
    transit.push_back(relays);
    vertices[broker] = vertex;
    return vertex;
  }

  [[nodiscard]] std::optional<Vertex> find(BrokerId broker) const {
    const auto found = vertices.find(broker);
    return found == vertices.end() ? std::nullopt : std::optional(found->second);
  }

  [[nodiscard]] const Edge* edge(BrokerId from, BrokerId to) const {
    const auto vertex = find(from);
    if (!vertex) return nullptr;
    for (const Edge& candidate : edges[*vertex]) {
      if (brokers[candidate.to] == to) return &candidate;
    }
    return nullptr;
  }

  /// The edge, if a path from this broker may take it.
  [[nodiscard]] const Edge* hop(BrokerId from, BrokerId to) const {
    const auto vertex = find(from);
    return vertex && (*vertex == 0 || transit[*vertex]) ? edge(from, to) : nullptr;
  }
};

}  // namespace plait::overlay
