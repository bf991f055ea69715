#include "broker/core/deliver/holds.hpp"

#include "protocol/base/text.hpp"
#include "protocol/topic.hpp"
#include "qos/lanes/remote_holds.hpp"

namespace plait::broker {
namespace {

constexpr Duration least_note_interval = 5ms;
/// Nobody tells this class when a member of a group has caught up.
constexpr Duration share_interval = 50ms;
/// Between two log lines about one client.
constexpr Duration log_interval = 1min;

std::string describe(const Session& session, const Holdup& holdup) {
  return fmt::format("{}{}{}{}", session.internal ? "" : "client ", session.name,
                     holdup.address.empty() ? "" : " at ", holdup.address);
}

}  // namespace

void Holds::add(Session& session, qos::LaneKey lane, const qos::Arrival& arrival, Instant now) {
  const BrokerId from = overlay_.link_state().stand_in(arrival.batch->provenance().origin());
  const bool remote = lane.origin != overlay_.self().incarnation;
  SubscriptionId last{};
  for (const wire::Target& target : session.draft) {
    const SubscriptionId id = target.subscription();
    if (std::exchange(last, id) == id && id != SubscriptionId::none) continue;
    const Subscription* subscription = subscriptions_.find(session, id);
    if (subscription != nullptr ? subscription->latest
                                : session.filters->slowing == 0 || !session.outbox.matching_lags())
      continue;
    const bool member = subscription != nullptr && subscription->group != GroupId::none;
    if (member && remote) {
      Origin& origin = origins_[from];
      origin.shares.insert(subscription->share());
      origin.stale = true;
    }
    if (!slows(session)) continue;

    Hold& hold = holds_[session.publisher];
    const std::string_view topic = arrival.batch->message(target.run().first()).topic;
    announce(session, hold, topic, now);
    if (subscription != nullptr && hold.fed.size() < max_patterns) hold.fed.insert(id);
    const PublisherId publisher = arrival.batch->provenance().publisher();
    if (!remote) {
      if (subscription == nullptr || !subscription->own) return;
      hold.local.add_filtered(subscription->pattern, publisher);
      continue;
    }
    origins_[from].stale = true;
    Flows& flows = hold.origins[from];
    flows.incarnation = lane.origin;
    flows.lanes.insert(lane.lane);
    if (member) continue;
    const bool plain = subscription != nullptr && !subscription->filter &&
                       !subscription->screened && session.relay == nullptr;
    if (plain && flows.plain.patterns().size() < max_patterns) {
      flows.plain.add(subscription->pattern);
    } else {
      flows.add_filtered(subscription != nullptr ? subscription->pattern : topic, publisher);
    }
  }
}

void Holds::handle_edge(BrokerId edge, std::vector<wire::HoldT> holds, std::set<BrokerId> origins,
                        Instant now) {
  EdgeHolds& held = edges_[edge];
  for (const std::set<BrokerId>* brokers : {&held.origins, &origins}) {
    for (const BrokerId broker : *brokers) origins_[broker].stale = true;
  }
  held = {std::move(holds), std::move(origins), now + qos::RemoteHolds::lease};
}

protocol::Selection Holds::likely_owed(const Session& session, const protocol::Batch& batch,
                                       const protocol::Selection& messages) const {
  if (session.outbox.matching_lags()) return messages;
  protocol::Selection owed;
  const auto hold = holds_.find(session.publisher);
  if (hold == holds_.end()) return owed;
  const Flows& flows = hold->second.local;
  if (flows.publishers.size() <= max_publishers &&
      !flows.publishers.contains(batch.provenance().publisher()))
    return owed;
  messages.for_each([&](std::size_t index) {
    const auto matches = [&](const std::string& pattern) {
      return protocol::matches(pattern, batch.message(index).topic);
    };
    if (std::ranges::any_of(flows.filtered.patterns(), matches)) owed.add(protocol::run_of(index));
  });
  return owed;
}

void Holds::announce(Session& session, Hold& hold, std::string_view topic, Instant now) {
  if (hold.holdup || session.presence == Presence::away ||
      !session.outbox.backlog().slows_publishers())
    return;
  hold.holdup = {std::string(session.label()), protocol::printable(topic), now};
  if (const overlay::Connection* connection = overlay_.connections().find(session.connection))
    hold.holdup->address = connection->remote;
  if (now < session.quiet_until) return;
  session.quiet_until = now + log_interval;
  overlay_.effects().log(overlay::Severity::warning,
                         "{} is {} KiB behind, and holds back the publishers of {}",
                         describe(session, *hold.holdup), session.outbox.backlog().bytes() / KiB,
                         protocol::quote(topic));
}

void Holds::tell_if_stuck(const Session& session, const Hold& hold) {
  if (!hold.holdup || !session.outbox.backlog().stuck()) return;
  overlay_.effects().log(overlay::Severity::warning,
                         "{} is stuck: its publishers go on, and it gets gaps",
                         describe(session, *hold.holdup));
}

std::vector<Holdup> Holds::holdups() const {
  std::vector<Holdup> all;
  for (const auto& [id, hold] : holds_) {
    const Session* session = subscriptions_.session(id);
    if (session != nullptr && hold.holdup)
      all.emplace_back(*hold.holdup).bytes = session->outbox.backlog().bytes();
  }
  return all;
}

void Holds::advance(Instant now) {
  std::erase_if(edges_, [&](const auto& entry) { return now >= entry.second.ends; });
  lanes_.clear();
  for (auto at = holds_.begin(); at != holds_.end();) {
    Session* session = subscriptions_.session(at->first);
    Hold& hold = at->second;
    if (session != nullptr) {
      session->outbox.advance(now);
      tell_if_stuck(*session, hold);
    }
    const bool over = session == nullptr || !slows(*session);
    const bool outdated = over || std::ranges::any_of(hold.fed, [&](SubscriptionId id) {
                            return !session->subscriptions.contains(id);
                          });
    for (const auto& [broker, flows] : hold.origins) {
      if (outdated || session->outbox.room() != hold.room) origins_[broker].stale = true;
      if (outdated || !memory_.full() || !waits_for(*session)) continue;
      for (const LaneId lane : flows.lanes) lanes_.insert({flows.incarnation, lane});
    }
    if (outdated) hold = {.holdup = std::move(hold.holdup)};
    at = over ? holds_.erase(at) : std::next(at);
  }
}

Instant Holds::due_at(BrokerId broker, const Origin& origin) const {
  // Credit that is granted again before the last could be used would be used twice.
  if (origin.stale)
    return origin.sent_at + std::max(least_note_interval, router_.latency_to(broker));
  return origin.sent_at + (origin.shares.empty() ? qos::RemoteHolds::lease / 4 : share_interval);
}

Instant Holds::next_deadline() const {
  Instant deadline = never;
  for (const auto& [id, hold] : holds_) {
    const Session* session = subscriptions_.session(id);
    if (session == nullptr || !slows(*session)) return {};
    deadline = std::min(deadline, session->outbox.backlog().next_deadline());
    if (session->outbox.room() == hold.room) continue;
    for (const auto& [broker, flows] : hold.origins) {
      if (const auto origin = origins_.find(broker);
          origin == origins_.end() || !origin->second.stale)
        return {};
    }
  }
  for (const auto& [broker, origin] : origins_)
    deadline = std::min(deadline, due_at(broker, origin));
  return deadline;
}

std::optional<std::size_t> Holds::room_of(routing::ShareId share) const {
  std::optional<std::size_t> most;
  const auto* members = subscriptions_.members(share);
  if (members == nullptr) return most;
  for (const routing::MatchIndex::Id slot : *members) {
    const Session& session = *subscriptions_[slot].session;
    if (session.presence != Presence::connected) continue;
    if (!session.outbox.backlog().half_full()) return std::nullopt;
    const std::size_t ample = qos::RemoteHolds::ample - session.outbox.backlog().bytes();
    most = std::max(most.value_or(0), std::min(session.outbox.room(), ample));
  }
  return most;
}

Holds::Note Holds::note_for(BrokerId broker, Origin& origin) {
  Note note;
  const auto ask = [&](const std::string& pattern, std::size_t credit,
                       const std::set<PublisherId>* publishers) {
    const auto [at, fresh] =
        note.try_emplace({pattern, {}}, wire::HoldT{.pattern = pattern, .credit = credit});
    wire::HoldT& hold = at->second;
    hold.credit = std::min<std::uint64_t>(hold.credit, credit);
    if (publishers == nullptr || hold.publishers.size() + publishers->size() > max_publishers) {
      hold.publishers.clear();
    } else if (fresh || !hold.publishers.empty()) {
      std::vector<PublisherId> both;
      std::ranges::set_union(hold.publishers, *publishers, std::back_inserter(both));
      hold.publishers = std::move(both);
    }
  };
  for (auto& [id, hold] : holds_) {
    const auto found = hold.origins.find(broker);
    const Session* session = subscriptions_.session(id);
    if (found == hold.origins.end() || session == nullptr || !slows(*session)) continue;
    const Flows& flows = found->second;
    hold.room = session->outbox.room();
    const std::size_t parts =
        hold.origins.size() * (flows.plain.patterns().size() + flows.filtered.patterns().size());
    const std::size_t credit = parts == 0 ? 0 : (hold.room + parts - 1) / parts;
    for (const std::string& pattern : flows.plain.patterns()) ask(pattern, credit, nullptr);
    for (const std::string& pattern : flows.filtered.patterns())
      ask(pattern, credit, &flows.publishers);
  }
  for (const auto& [edge, held] : edges_) {
    if (!held.origins.contains(broker)) continue;
    for (const wire::HoldT& hold : held.holds) {
      const std::set<PublisherId> publishers(hold.publishers.begin(), hold.publishers.end());
      ask(hold.pattern, hold.credit, publishers.empty() ? nullptr : &publishers);
    }
  }
  std::erase_if(origin.shares, [&](routing::ShareId share) {
    const std::optional<std::size_t> room = room_of(share);
    if (room) note[{"", share}] = {.share = static_cast<std::uint64_t>(share), .credit = *room};
    return !room;
  });
  return note;
}

void Holds::send_notes(Instant now) {
  for (auto at = origins_.begin(); at != origins_.end();) {
    auto& [broker, origin] = *at;
    if (now < due_at(broker, origin)) {
      ++at;
      continue;
    }
    wire::HoldsT note{.number = ++notes_};
    for (auto& [key, hold] : note_for(broker, origin)) {
      if (note.holds.size() < qos::RemoteHolds::max_holds) note.holds.push_back(std::move(hold));
    }
    const bool over = note.holds.empty();
    overlay_.links().send_note(router_.note_path(broker), std::move(note));
    origin.stale = false;
    origin.sent_at = now;
    at = over ? origins_.erase(at) : std::next(at);
  }
}

}  // namespace plait::broker
