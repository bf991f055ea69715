// The cost of bringing substreams to the parts that read them: rate times the length of each one's
// multicast tree. It keeps what one more reader would cost in every part, so that pricing a vertex
// is a sum of rows.
//
// A cluster hides a tree of its own. Its readers are taken to fall on its processors at random, so
// that each further one costs less; this is what draws like queries into one cluster.
#pragma once

#include "query_layer/placement/parts.hpp"

namespace plait::query_layer::placement {

class Traffic {
 public:
  Traffic(std::span<const Substream> substreams, Parts& parts);

  void add(const Interest& interest, Part part);
  void remove(const Interest& interest, Part part);

  /// Adds what one more reader of these substreams would cost in each part.
  void quote(const Interest& interest, std::span<float> costs) const;
  /// What removing it would save.
  [[nodiscard]] float saving(const Interest& interest, Part part) const;
  /// The same if the readers in that part divided its cost among them.
  [[nodiscard]] float share(const Interest& interest, Part part) const;
  [[nodiscard]] double total() const { return total_; }

 private:
  struct Cell {
    std::uint32_t readers = 0;
    /// The cost of this part's branch, given the other parts that read.
    float branch = 0;
  };

  [[nodiscard]] std::size_t at(std::uint32_t substream, Part part) const {
    return (substream * width_) + part;
  }
  /// Of one more reader after so many.
  [[nodiscard]] float price(std::uint32_t substream, Cell cell, std::uint32_t readers) const;
  void rebranch(std::uint32_t substream, Part part);

  std::size_t width_;
  std::vector<float> rates_;
  std::vector<const Fan*> fans_;
  std::vector<Cell> cells_;
  std::vector<float> prices_;
  std::vector<float> interior_;
  std::vector<float> joints_;
  double total_ = 0;
};

}  // namespace plait::query_layer::placement
