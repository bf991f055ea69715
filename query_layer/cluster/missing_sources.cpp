#include "query_layer/cluster/missing_sources.hpp"

namespace plait::query_layer {
namespace {

/// A broker that is back has sent what it kept, or a gap, by then.
constexpr Duration settling_time = 5s;

}  // namespace

bool MissingSources::review(std::map<Source, Instant>& sources, bool current, Instant now) {
  const auto& members = link_state_.members();
  for (auto& [source, heard] : sources) {
    const auto member = members.find(source.origin);
    if (member == members.end() || !member->second.record.forgotten || member->second.record.left)
      continue;
    missing_.try_emplace(source.origin, Absence{now});
    heard = now;
  }
  bool lost = false;
  for (auto& [origin, absence] : missing_)
    absence.back = link_state_.reachable(origin) ? std::min(absence.back, now) : never;
  std::erase_if(missing_, [&](const auto& entry) {
    const auto& [origin, absence] = entry;
    if (absence.back != never) return current && now - absence.back >= settling_time;
    const auto member = members.find(origin);
    if (member != members.end() && !member->second.retired &&
        now - absence.since <= time_.corrections + time_.idle)
      return false;
    std::erase_if(sources, [&](const auto& each) { return each.first.origin == entry.first; });
    lost = true;
    return true;
  });
  return lost;
}

}  // namespace plait::query_layer
