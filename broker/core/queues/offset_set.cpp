#include "broker/core/queues/offset_set.hpp"

namespace plait::broker::queues {

void add_offsets(OffsetSet& set, std::uint64_t first, std::uint64_t count) {
  auto range = set.upper_bound(first);
  if (range != set.begin() && std::prev(range)->second >= first) {
    --range;
  } else {
    range = set.emplace_hint(range, first, first);
  }
  range->second = std::max(range->second, first + count);
  for (auto next = std::next(range); next != set.end() && next->first <= range->second;
       next = set.erase(next))
    range->second = std::max(range->second, next->second);
}

OffsetSet::const_iterator first_after(const OffsetSet& set, std::uint64_t offset) {
  const auto next = set.upper_bound(offset);
  return next != set.begin() && std::prev(next)->second > offset ? std::prev(next) : next;
}

protocol::Selection offsets_among(const OffsetSet& set, std::uint64_t base,
                                  const protocol::Selection& messages) {
  if (messages.empty()) return {};
  const std::uint64_t end = base + messages.end();
  protocol::Selection found;
  for (auto at = first_after(set, base); at != set.end() && at->first < end; ++at) {
    found.add(
        protocol::run_between(std::max(base, at->first) - base, std::min(end, at->second) - base));
  }
  return found.shared_with(messages);
}

}  // namespace plait::broker::queues
