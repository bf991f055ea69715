// Makes a graph smaller by merging the ends of its heaviest edges. Edges are found through each
// substream's list of readers, a few neighbours at a time, so the work grows with the interests and
// not with the pairs of vertices.
#pragma once

#include "query_layer/placement/graph.hpp"

namespace plait::query_layer::placement {

struct Coarser {
  /// Over the same substreams.
  std::vector<Vertex> vertices;
  /// For each finer vertex, the one that holds it.
  std::vector<std::uint32_t> holders;
};

/// One step, which at best halves the vertices; nothing if it would hardly shrink them. Vertices
/// merge only if they overlap, have equal `kinds` (which may be empty), are pinned or loose alike,
/// answer to the same budget, and together weigh no more than `heaviest`.
std::optional<Coarser> coarsen(std::span<const Substream> substreams,
                               std::span<const Vertex> vertices,
                               std::span<const std::uint32_t> kinds, double heaviest);

}  // namespace plait::query_layer::placement
