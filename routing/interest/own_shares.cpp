#include "routing/interest/own_shares.hpp"

#include <fmt/format.h>

#include "protocol/refusal.hpp"

namespace plait::routing {
namespace {

std::size_t size_of_share(const Share& share) {
  return share.interest.pattern.size() + share.interest.filter.size();
}

}  // namespace

void OwnShares::check_room(const Share& share) const {
  if (shares_.contains(share)) return;
  if (shares_.size() >= limits_.entries || bytes_ + size_of_share(share) > limits_.bytes) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("the broker has its limit of {} shared groups, or {} of their patterns and "
                    "filters",
                    limits_.entries,
                    limits_.bytes < MiB ? fmt::format("{} KiB", limits_.bytes / KiB)
                                        : fmt::format("{} MiB", limits_.bytes / MiB)));
  }
}

void OwnShares::count(const Share& share, int members, int present) {
  const auto [at, fresh] = shares_.try_emplace(share);
  if (fresh) bytes_ += size_of_share(share);
  at->second.all += members;
  at->second.present += present;
  if (at->second.all == 0) {
    bytes_ -= size_of_share(share);
    shares_.erase(at);
  }
  touched_.insert(share);
}

void OwnShares::take_changes(wire::SummaryT& update) {
  for (const Share& share : std::exchange(touched_, {})) {
    const auto held = shares_.find(share);
    if (held == shares_.end()) {
      if (announced_.erase(share) > 0) update.removed.push_back(to_wire(share, false));
      continue;
    }
    const bool away = held->second.present == 0;
    const auto [told, fresh] = announced_.try_emplace(share, away);
    if (std::exchange(told->second, away) != away || fresh) {
      update.added.push_back(to_wire(share, away));
    }
  }
}

void OwnShares::list_announced(wire::SummaryT& whole) const {
  for (const auto& [share, away] : announced_) whole.added.push_back(to_wire(share, away));
}

}  // namespace plait::routing
