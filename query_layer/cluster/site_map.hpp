// What a planner knows of the network: all of it comes from the link-state database's graph.
#pragma once

#include "query_layer/placement/planner.hpp"
#include "routing/paths/distances.hpp"

namespace plait::query_layer {

/// `sites` are brokers of the graph, ordered by id.
inline placement::Map map_of(std::vector<placement::Map::Site> sites, const overlay::Graph& graph) {
  std::vector<overlay::Vertex> vertices;
  vertices.reserve(sites.size());
  for (const placement::Map::Site& site : sites) vertices.push_back(graph.vertices.at(site.id));
  const auto distances = std::make_shared<routing::Distances>(graph);
  return {std::move(sites),
          [=](std::size_t from, std::size_t to) {
            return distances->between(vertices[from], vertices[to]);
          },
          [=](std::size_t from, std::size_t a, std::size_t b) {
            return distances->shared(vertices[from], vertices[a], vertices[b]);
          }};
}

}  // namespace plait::query_layer
