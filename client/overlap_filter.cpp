#include "client/overlap_filter.hpp"

#include <algorithm>

namespace plait::client {

std::size_t OverlapFilter::check(LaneId lane, const protocol::Batch& batch) {
  if (batch.present().empty()) return 0;
  const std::uint64_t first = batch.provenance().first_sequence();
  Progress& progress = progress_of({batch.provenance().publisher(), lane});
  if (std::exchange(progress.session, session_) != session_) {
    progress.before_session = progress.so_far;
  }
  progress.so_far = std::max(progress.so_far, first + batch.present().end());
  return std::max(first, progress.before_session) - first;
}

OverlapFilter::Progress& OverlapFilter::progress_of(Key key) {
  if (const auto found = young_.find(key); found != young_.end()) return found->second;
  const auto found = old_.find(key);
  const Progress progress = found == old_.end() ? Progress{} : found->second;
  if (young_.size() >= max_streams) old_ = std::exchange(young_, {});
  return young_[key] = progress;
}

}  // namespace plait::client
