// A client pays for its own filters. Its first few on a pattern are in the broker's index. The rest
// are in an index of its own, and the broker's has only a proxy for their pattern, so their
// messages enter the client's outbox unmatched (deliver/screening.hpp).
#pragma once

#include <map>

#include "routing/match/match_index.hpp"

namespace plait::broker {

struct OwnFilters {
  using Slot = routing::MatchIndex::Id;

  /// See Filter::weight().
  static constexpr std::size_t max_shared_weight = 32;

  struct Pattern {
    std::size_t shared_weight = 0;
    std::size_t own = 0;
    /// In the broker's index, while it has own filters.
    Slot proxy = 0;
  };

  /// By their hashes.
  std::map<std::uint64_t, Pattern> patterns;
  /// Made with its first own filter.
  std::optional<routing::MatchIndex> index;
  /// The subscription for each id of that index.
  std::vector<Slot> slots;
  /// For each id: the outbox's items up to this number came before that subscription.
  std::vector<std::uint64_t> after;
  /// The number of own filters that are not `latest`.
  std::size_t slowing = 0;
  /// Durable messages have been left out, for their logs to give again.
  bool overrun = false;
};

}  // namespace plait::broker
