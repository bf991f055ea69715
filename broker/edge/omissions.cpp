#include "broker/edge/omissions.hpp"

#include "protocol/pattern_set.hpp"
#include "protocol/topic.hpp"

namespace plait::broker::edge {

void Omissions::handle_advertised(std::span<const std::string> patterns) {
  for (const auto& [old, taken] : std::exchange(taken_, {})) {
    const auto covering = std::ranges::find_if(
        patterns, [&part = old](const std::string& each) { return protocol::covers(each, part); });
    Taken& merged = taken_[covering != patterns.end() ? *covering : old];
    merged = {std::max(merged.last, taken.last), std::max(merged.unsent, taken.unsent)};
  }
}

std::vector<std::string> Omissions::taken_after(Instant time) const {
  std::vector<std::string> patterns;
  for (const auto& [pattern, taken] : taken_) {
    if (taken.last > time) patterns.push_back(pattern);
  }
  return patterns;
}

std::vector<std::string> Omissions::handle_added(std::span<const wire::InterestT> added,
                                                 const ViewEntries& known, Instant time) {
  protocol::PatternSet omitted(advertised_patterns);
  for (const wire::InterestT& wanted : added) {
    if (wanted.budget_us != 0 || !wanted.clock.empty()) continue;
    for (auto& [pattern, taken] : taken_) {
      if (!protocol::overlap(pattern, wanted.pattern)) continue;
      if (taken.last <= time) {
        taken.unsent = taken.last;
        continue;
      }
      const std::string part = protocol::intersection(pattern, wanted.pattern);
      // A hub gives a group whatever the edge has sent it.
      const auto has_sent = [&](const ViewEntry& entry) {
        return entry.budget_us == 0 && entry.clock.empty() &&
               (entry.filter.empty() || entry.filter == wanted.filter) &&
               (entry.group == GroupId::none || entry.group == wanted.group) &&
               protocol::covers(entry.pattern, part);
      };
      if (taken.unsent > time || std::ranges::none_of(known, has_sent)) omitted.add(part);
    }
  }
  return omitted.patterns();
}

}  // namespace plait::broker::edge
