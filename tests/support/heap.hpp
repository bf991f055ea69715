// How much memory the program's own objects take, to measure what a part of it adds.
#pragma once

#include <malloc.h>

namespace plait::testing {

/// With the allocator's overhead for each block.
inline std::size_t heap_in_use() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

}  // namespace plait::testing
