// Room outside memory for a query with an end. The shell provides it, and tasks use it on their own
// threads.
#pragma once

#include <functional>
#include <memory>
#include <stdexcept>

#include "protocol/base/bytes.hpp"

namespace plait::query_layer {

/// Its text says why a query cannot use the disk.
struct SpillError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Its content goes when it is destroyed. Both calls throw SpillError.
class SpillFile {
 public:
  SpillFile() = default;
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  virtual ~SpillFile() = default;

  virtual void append(ByteView bytes) = 0;
  /// Appends that stretch of the file to `out`.
  virtual void read(std::uint64_t offset, std::size_t size, Bytes& out) = 0;
};

/// Throws SpillError. It may be called on several threads at once.
using OpenSpill = std::function<std::unique_ptr<SpillFile>()>;

}  // namespace plait::query_layer
