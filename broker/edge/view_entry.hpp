// One thing that the core wants of an edge: messages, perhaps for a group, a budget, or the time.
#pragma once

#include <set>
#include <string>

#include <wire_generated.h>

namespace plait::broker::edge {

/// An edge advertises so many patterns, and up to as many again that cannot be merged.
inline constexpr std::size_t advertised_patterns = 32;

struct ViewEntry {
  std::string pattern;
  std::string filter{};
  GroupId group{};
  bool away = false;
  std::uint32_t budget_us = 0;
  /// As in routing::Watch.
  std::string clock{};

  auto operator<=>(const ViewEntry&) const = default;

  /// From its form on the wire or in the store.
  template <class Interest>
  static ViewEntry of(const Interest& interest) {
    return {interest.pattern, interest.filter,    interest.group,
            interest.away,    interest.budget_us, interest.clock};
  }
  template <class Interest>
  [[nodiscard]] Interest as() const {
    Interest interest;
    interest.pattern = pattern;
    interest.filter = filter;
    interest.group = group;
    interest.away = away;
    interest.budget_us = budget_us;
    interest.clock = clock;
    return interest;
  }
};

using ViewEntries = std::set<ViewEntry>;

/// Fills the `added` and `removed` of an update with what turns one set into the other.
template <class Update>
void note_changes(const ViewEntries& before, const ViewEntries& after, Update& update) {
  for (const ViewEntry& entry : before) {
    if (!after.contains(entry)) update.removed.push_back(entry.as<wire::InterestT>());
  }
  for (const ViewEntry& entry : after) {
    if (!before.contains(entry)) update.added.push_back(entry.as<wire::InterestT>());
  }
}

}  // namespace plait::broker::edge
