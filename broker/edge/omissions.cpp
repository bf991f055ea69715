#include "broker/edge/omissions.hpp"

#include "protocol/pattern_set.hpp"
#include "protocol/topic.hpp"

namespace plait::broker::edge {

void Omissions::handle_advertised(std::span<const std::string> patterns) {
  for (const auto& [old, time] : std::exchange(taken_, {})) {
    const auto covering = std::ranges::find_if(
        patterns, [&part = old](const std::string& each) { return protocol::covers(each, part); });
    Instant& newest =
        taken_.try_emplace(covering != patterns.end() ? *covering : old, time).first->second;
    newest = std::max(newest, time);
  }
}

std::vector<std::string> Omissions::taken_after(Instant time) const {
  std::vector<std::string> patterns;
  for (const auto& [pattern, newest] : taken_) {
    if (newest > time) patterns.push_back(pattern);
  }
  return patterns;
}

std::vector<std::string> Omissions::find(std::span<const wire::InterestT> added,
                                         const ViewEntries& known, Instant time) const {
  const std::vector<std::string> used = taken_after(time);
  protocol::PatternSet omitted(advertised_patterns);
  for (const wire::InterestT& wanted : added) {
    if (wanted.budget_us != 0 || !wanted.clock.empty()) continue;
    for (const std::string& pattern : used) {
      if (!protocol::overlap(pattern, wanted.pattern)) continue;
      const std::string part = protocol::intersection(pattern, wanted.pattern);
      // A hub gives a group whatever the edge has sent it.
      const auto has_sent = [&](const ViewEntry& entry) {
        return entry.budget_us == 0 && entry.clock.empty() &&
               (entry.filter.empty() || entry.filter == wanted.filter) &&
               (entry.group == GroupId::none || entry.group == wanted.group) &&
               protocol::covers(entry.pattern, part);
      };
      if (std::ranges::none_of(known, has_sent)) omitted.add(part);
    }
  }
  return omitted.patterns();
}

}  // namespace plait::broker::edge
