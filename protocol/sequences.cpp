#include "protocol/sequences.hpp"

#include <algorithm>

namespace plait::protocol {

void SequenceSet::add(std::uint64_t first, std::uint64_t end, std::uint64_t hole_end) {
  const auto next = first >= this->end()
                        ? ranges_.end()
                        : std::ranges::upper_bound(ranges_, first, {}, &SequenceRange::first);
  if (next != ranges_.end()) end = std::min(end, next->first);
  if (next != ranges_.begin() && std::min(first, hole_end) <= std::prev(next)->end) {
    std::prev(next)->end = std::max(std::prev(next)->end, end);
    return;
  }
  ranges_.insert(next, {first, end});
  if (ranges_.size() > max_ranges) ranges_.erase(ranges_.begin());
}

Selection SequenceSet::among(const Selection& messages, std::uint64_t base) const {
  if (messages.empty() || end() <= base + messages.first()) return {};
  Selection covered;
  for (auto at = std::ranges::upper_bound(ranges_, base, {}, &SequenceRange::end);
       at != ranges_.end() && at->first < base + messages.end(); ++at) {
    covered = covered.united(at->among(messages, base));
  }
  return covered;
}

}  // namespace plait::protocol
