// A flat hash map keeps its largest size for ever unless it is told otherwise.
#pragma once

namespace plait::routing {

/// Call after an erase. The slack makes the cost constant per erase, amortised.
template <class FlatMap>
void shrink_if_sparse(FlatMap& map) {
  if (map.bucket_count() > 8 * (map.size() + 8)) map.rehash(0);
}

}  // namespace plait::routing
