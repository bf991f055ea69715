#include "broker/core/absent_members.hpp"

namespace plait::broker {
namespace {

constexpr Duration absence_review = 250ms;

}  // namespace

void AbsentMembers::handle_presence(const Session& session) {
  if (session.presence == Presence::connected || session.memberships.empty()) {
    absent_.erase(session.publisher);
  } else {
    absent_.try_emplace(session.publisher);
  }
}

AbsentMembers::Company AbsentMembers::present_members() const {
  std::set<std::pair<GroupId, routing::ShareId>> shares;
  for (const auto& [share, slots] : subscriptions_.shares()) {
    const auto is_there = [&](routing::MatchIndex::Id slot) {
      return subscriptions_[slot].session->presence == Presence::connected &&
             !subscriptions_[slot].away;
    };
    if (std::ranges::any_of(slots, is_there))
      shares.emplace(subscriptions_[*slots.begin()].group, share);
  }
  for (const auto& [broker, held] : summaries_.all()) {
    if (!link_state_.reachable(broker)) continue;
    for (const auto& [share, id] : held.shares) {
      if (const auto& owner = summaries_.owner(id); !owner.away)
        shares.emplace(owner.group, owner.share);
    }
  }
  Company company;
  for (const auto& [group, share] : shares) company[group] += static_cast<std::uint64_t>(share);
  return company;
}

void AbsentMembers::advance(Instant now) {
  if (now < next_deadline()) return;
  review_at_ = now + absence_review;
  std::optional<Company> present;
  std::erase_if(absent_, [&](const auto& entry) { return !subscriptions_.session(entry.first); });
  for (auto& [publisher, offered] : absent_) {
    Session& session = *subscriptions_.session(publisher);
    if (session.outbox.slots().empty() || session.parked) continue;
    if (!present) present = present_members();
    relieve(session, offered, *present, now);
  }
}

/// A message that no other member's filter wants comes back. It is offered again only when those
/// filters have changed.
void AbsentMembers::relieve(Session& session, Offered& offered, const Company& present,
                            Instant now) {
  Company company;
  std::set<GroupId> changed;
  for (const SubscriptionId id : session.memberships) {
    const auto there = present.find(subscriptions_.find(session, id)->group);
    if (there == present.end()) continue;
    company.insert(*there);
    if (offered.company[there->first] != there->second) changed.insert(there->first);
  }
  const std::uint64_t last = session.outbox.last_number();
  offered.company = company;
  if (std::exchange(offered.number, last) == last && changed.empty()) return;

  for (const GroupId group : changed) session.listener->handle_relieved(session, group);
  const auto group_of = [&](const QueuedDelivery& queued) {
    const Subscription* member =
        subscriptions_.find(session, queued.targets.front().subscription());
    return member != nullptr && queued.tries == 0 ? member->group : GroupId::none;
  };
  const auto goes = [&](const QueuedDelivery& queued) {
    const GroupId group = group_of(queued);
    return changed.contains(group) ||
           (company.contains(group) &&
            queued.arrival.batch->provenance().publisher() != handing_back_);
  };
  for (QueuedDelivery& queued : session.outbox.withdraw(goes, now))
    intake_.hand_back(std::move(queued.arrival), group_of(queued));
}

}  // namespace plait::broker
