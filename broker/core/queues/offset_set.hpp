// A set of offsets in one log, as ranges.
#pragma once

#include <map>

#include "protocol/selection.hpp"

namespace plait::broker::queues {

/// The end of each range by its first offset. No two touch.
using OffsetSet = std::map<std::uint64_t, std::uint64_t>;

void add_offsets(OffsetSet& set, std::uint64_t first, std::uint64_t count);
/// The first range that ends after that offset.
OffsetSet::const_iterator first_after(const OffsetSet& set, std::uint64_t offset);
/// Those of `messages` that are in the set. `base` is their batch's first offset.
protocol::Selection offsets_among(const OffsetSet& set, std::uint64_t base,
                                  const protocol::Selection& messages);

}  // namespace plait::broker::queues
