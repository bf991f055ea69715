// A simulated spill file, on a disk of a set size.
#pragma once

#include "query_layer/operators/spill.hpp"

namespace plait::lab::sim {

class Spill final : public query_layer::SpillFile {
 public:
  explicit Spill(std::size_t capacity) : capacity_(capacity) {}

  void append(ByteView bytes) override {
    if (content_.size() + bytes.size() > capacity_)
      throw query_layer::SpillError("its rows cannot be sorted: the disk is full");
    content_ += bytes;
  }
  void read(std::uint64_t offset, std::size_t size, Bytes& out) override {
    out.append(content_, offset, size);
  }

 private:
  std::size_t capacity_;
  Bytes content_;
};

}  // namespace plait::lab::sim
