#include "broker/core/deliver/groups.hpp"

#include "broker/core/deliver/holds.hpp"

namespace plait::broker {
namespace {

/// The messages that the group has had at the edge where they were published.
protocol::Selection served(const qos::Arrival& arrival, GroupId group) {
  if (!arrival.claims || !arrival.claims->served) return {};
  const auto found = arrival.claims->groups.find(group);
  return found != arrival.claims->groups.end() ? found->second : protocol::Selection();
}

}  // namespace

Groups::Fitness Groups::fitness_of(const Subscription& member) {
  const Session& session = *member.session;
  if (session.presence != Presence::connected || member.away || session.outbox.full())
    return {State::away, 0};
  if (Holds::waits_for(session)) return {State::blocked, 0};
  const qos::Backlog& backlog = session.outbox.backlog();
  return backlog.half_full() || member.busy ? Fitness(State::busy, backlog.bytes())
                                            : Fitness(State::ready, 0);
}

Groups::Assigned Groups::assign(LaneId lane, const qos::Arrival& arrival,
                                std::span<const routing::Hit> local,
                                std::span<const routing::Hit> remote) {
  if (arrival.batch->durable()) return {};
  const bool for_any = !arrival.for_groups_only();
  const auto concerned = [&](GroupId group) {
    return group != GroupId::none && (for_any || arrival.claims->groups.contains(group));
  };
  // What each broker would take for each group, in the order of preference.
  std::map<std::tuple<GroupId, Fitness, Duration, BrokerId>, protocol::Selection> offers;
  for (const routing::Hit& hit : local) {
    const Subscription& member = subscriptions_[hit.id];
    if (concerned(member.group)) offers[{member.group, fitness_of(member), 0s, self_}].add(hit.run);
  }
  std::map<BrokerId, std::pair<Fitness, Duration>> reach;
  for (const routing::Hit& hit : remote) {
    const auto& [broker, group, away, latest, share] = summaries_.owner(hit.id);
    if (!concerned(group)) continue;
    const auto [known, fresh] = reach.try_emplace(broker, Fitness(State::unreachable, 0), 0s);
    auto& [fitness, latency] = known->second;
    if (const routing::Path path = fresh ? router_.steered(broker) : routing::Path();
        !path.empty()) {
      const routing::PathMeasure measure = router_.measure(path);
      const std::size_t behind = outbound_.busy_with(broker);
      fitness = {measure.suspect || behind > 0 ? State::busy : State::ready, behind};
      if (outbound_.holds(lane, broker)) fitness = {State::blocked, 0};
      latency = measure.latency + 1ns;
    }
    Fitness members(away ? State::away : State::ready, 0);
    if (const auto credit = holds_.credit({broker, static_cast<std::uint64_t>(share)});
        credit && !away) {
      members = *credit == 0 ? Fitness(State::blocked, 0)
                             : Fitness(State::busy, qos::RemoteHolds::ample -
                                                        std::min(*credit, qos::RemoteHolds::ample));
    }
    offers[{group, std::max(fitness, members), latency, broker}].add(hit.run);
  }

  Assigned assigned;
  GroupId current{};
  protocol::Selection taken;
  for (const auto& [key, offered] : offers) {
    const auto& [group, fitness, latency, broker] = key;
    if (std::exchange(current, group) != group) taken = served(arrival, group);
    const protocol::Selection open = offered.without(taken);
    if (open.empty()) continue;
    taken = taken.united(open);
    if (fitness.first == State::blocked) assigned.blocked = assigned.blocked.united(open);
    qos::Claims& theirs = assigned.claims[broker];
    theirs.exclusive = arrival.for_groups_only();
    theirs.groups[group] = theirs.groups[group].united(open);
  }
  return assigned;
}

std::vector<routing::Hit> Groups::pick(std::span<const routing::Hit> members,
                                       const protocol::Selection& messages) {
  std::vector<routing::Hit> picked;
  std::vector<routing::MatchIndex::Id> queue;
  // Hits come in blocks: all who want one run of messages.
  while (!members.empty()) {
    const wire::Run run = members.front().run;
    Fitness best(State::unreachable, 0);
    queue.clear();
    for (; !members.empty() && members.front().run.first() == run.first();
         members = members.subspan(1)) {
      const Fitness fitness = fitness_of(subscriptions_[members.front().id]);
      if (fitness < best) queue.clear();
      best = std::min(best, fitness);
      if (fitness == best) queue.push_back(members.front().id);
    }
    std::ranges::stable_sort(queue, {}, [&](auto slot) { return subscriptions_[slot].last_turn; });
    std::size_t next = 0;
    messages.within(run.first(), protocol::end_of(run)).for_each([&](std::size_t index) {
      const routing::MatchIndex::Id slot = queue[next++ % queue.size()];
      subscriptions_[slot].last_turn = ++turns_;
      picked.push_back({slot, protocol::run_of(index)});
    });
  }
  return picked;
}

}  // namespace plait::broker
