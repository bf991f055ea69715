// What a graph is mapped onto: a coordinator's children, each a processor or a cluster of them. A
// cluster is as far from a source or a sink as its nearest processor is.
#pragma once

#include <map>

#include "query_layer/placement/atlas.hpp"
#include "query_layer/placement/graph.hpp"

namespace plait::query_layer::placement {

using Part = std::uint32_t;
inline constexpr Part no_part = ~Part{0};

/// The multicast tree from one source to all parts, as its leaves in depth-first order. Two leaves
/// have in common the least `joint` after the first, up to and including the second.
struct Fan {
  struct Leaf {
    Part part;
    float depth;
    /// The length of route in common with the leaf before.
    float joint;
  };
  std::vector<Leaf> leaves;
  /// Each part's place among the leaves.
  std::vector<std::uint32_t> places;
};

/// Must not outlive the atlas, or its map.
class Parts {
 public:
  /// Children with no processor get no part.
  Parts(const Atlas& atlas, std::span<const Sites> children);

  [[nodiscard]] Part size() const { return static_cast<Part>(processors_.size()); }
  [[nodiscard]] const Sites& processors(Part part) const { return processors_[part]; }
  [[nodiscard]] std::size_t child(Part part) const { return children_[part]; }
  [[nodiscard]] double capacity(Part part) const { return atlas_.capacity(processors_[part]); }
  /// `no_part` unless that broker is one of the processors.
  [[nodiscard]] Part part_of(BrokerId broker) const;

  /// A broker that is not on the map is at no distance from any part.
  const Fan& fan(BrokerId source);
  /// Adds the cost of sending the results from each part.
  void add_results(const Vertex& vertex, std::span<float> costs);
  /// Which parts keep the vertex within its budget; all of them if none does.
  [[nodiscard]] std::vector<bool> within_budget(const Vertex& vertex) const;

  /// The mean length of the last stretch to a processor inside a cluster; zero if none is a
  /// cluster.
  [[nodiscard]] double interior() const { return interior_; }
  /// The sum of those stretches in one part.
  [[nodiscard]] double inner(Part part) const { return inner_[part]; }
  [[nodiscard]] double mean_processors() const;

 private:
  const Atlas& atlas_;
  std::vector<Sites> processors_;
  std::vector<std::size_t> children_;
  std::map<BrokerId, Part> parts_;
  std::map<BrokerId, Fan> fans_;
  std::map<BrokerId, std::vector<float>> to_sinks_;
  std::vector<double> inner_;
  double interior_ = 0;
};

}  // namespace plait::query_layer::placement
