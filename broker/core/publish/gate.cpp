#include "broker/core/publish/gate.hpp"

#include "protocol/base/text.hpp"

namespace plait::broker {
namespace {

using Kind = Gate::Holder::Kind;

/// A site that has held nothing for this long is news again.
constexpr Duration forgiven_after = 1min;

/// About what the messages will count in a backlog.
std::size_t cost_of(const protocol::Batch& batch, const protocol::Selection& messages) {
  return messages.empty() ? 0 : batch.footprint() * messages.size() / batch.present().size();
}

/// A client holds back no topic that it may not read.
protocol::Selection readable(const Session& session, const protocol::Batch& batch,
                             const protocol::Selection& messages) {
  if (session.rights->unrestricted()) return messages;
  protocol::Selection allowed;
  for (const wire::Run run : messages.runs()) {
    for (std::size_t index = run.first(); index < protocol::end_of(run); ++index) {
      if (session.rights->allows(Action::subscribe, batch.message(index).topic))
        allowed.add(protocol::run_of(index));
    }
  }
  return allowed;
}

Gate::Holder client(const Session& session) {
  return {Kind::client, static_cast<std::uint64_t>(session.publisher), 0};
}

Gate::Holder site(BrokerId broker, LaneId lane) {
  return {Kind::site, static_cast<std::uint64_t>(broker), static_cast<std::uint64_t>(lane)};
}

Gate::Holder remote_hold(const qos::RemoteHolds::Key& key) {
  return {Kind::remote_hold, static_cast<std::uint64_t>(key.first), key.second};
}

qos::RemoteHolds::Key key_of(const routing::RemoteSummaries::Owner& owner) {
  return {owner.broker, static_cast<std::uint64_t>(owner.share)};
}

}  // namespace

std::optional<Gate::Held> Gate::check(LaneId lane, const qos::Arrival& part, const Routed& routed,
                                      Instant now) {
  if (!routed.groups.blocked.empty()) return held_by_groups(lane, routed);
  const protocol::Batch& batch = *part.batch;
  if (!part.for_groups_only()) {
    if (auto held = holds_.empty() ? std::nullopt : check_clients(lane, batch, routed.local))
      return held;
    if (auto held = outbound_.slowed() ? check_sites(lane, part, routed, now) : std::nullopt)
      return held;
  }
  if (remote_.empty()) return std::nullopt;
  if (!part.for_groups_only()) {
    std::vector<qos::RemoteHolds::Held> covered = remote_.match(batch, routed.local.messages);
    for (auto& [key, messages] : covered) {
      if (remote_.exhausted(key)) return Held{std::move(messages), {remote_hold(key)}};
    }
    for (const auto& [key, messages] : covered) remote_.spend(key, cost_of(batch, messages));
  }
  spend_shares(batch, routed);
  return std::nullopt;
}

std::optional<Gate::Held> Gate::check_clients(LaneId lane, const protocol::Batch& batch,
                                              const Matched& matched) const {
  const Session* holder = nullptr;
  protocol::Selection messages;
  for (const routing::Hit& hit : matched.hits) {
    const Subscription& subscription = subscriptions_[hit.id];
    if (subscription.latest || subscription.group != GroupId::none) continue;
    const Session& session = *subscription.session;
    if ((holder != nullptr ? &session != holder : !Holds::waits_for(session)) ||
        (subscription.no_local && session.has_published(batch)) ||
        (session.relay != nullptr && !session.relay->is_behind(lane, batch)))
      continue;
    if (subscription.screened) {
      messages = messages.united(readable(session, batch, protocol::Selection(hit.run)));
    } else {
      messages.add(hit.run);
    }
    if (!messages.empty()) holder = &session;
  }
  if (holder != nullptr) return Held{std::move(messages), {client(*holder)}};
  for (const auto& [session, unmatched] : matched.unmatched) {
    if (session->filters->slowing == 0 || !Holds::waits_for(*session)) continue;
    messages = readable(*session, batch, holds_.likely_owed(*session, batch, unmatched));
    if (!messages.empty()) return Held{std::move(messages), {client(*session)}};
  }
  return std::nullopt;
}

std::optional<Gate::Held> Gate::check_sites(LaneId lane, const qos::Arrival& part,
                                            const Routed& routed, Instant now) {
  BrokerId holder{};
  protocol::Selection messages;
  for (const routing::Hit& hit : routed.remote) {
    const auto& owner = summaries_.owner(hit.id);
    if (owner.latest || owner.group != GroupId::none) continue;
    if (holder == BrokerId::none && outbound_.holds(lane, owner.broker)) holder = owner.broker;
    if (owner.broker == holder) messages.add(hit.run);
  }
  if (holder == BrokerId::none) return std::nullopt;

  // It may only be the store that is slow.
  if (outbound_.slow_backlog(holder) == nullptr)
    return Held{std::move(messages), {site(holder, lane)}};

  const auto [known, fresh] = sites_.try_emplace(holder);
  if (fresh || now >= known->second.last_held + forgiven_after) {
    const std::string_view topic = part.batch->message(messages.first()).topic;
    known->second.holdup = {overlay_.link_state().name_of(holder), protocol::printable(topic), now};
    overlay_.effects().log(overlay::Severity::warning,
                           "broker {} is {} KiB behind, and holds back the publishers of {}",
                           known->second.holdup.name, outbound_.slow_backlog(holder)->bytes() / KiB,
                           protocol::quote(topic));
  }
  known->second.last_held = now;
  return Held{std::move(messages), {site(holder, lane)}};
}

Gate::Held Gate::held_by_groups(LaneId lane, const Routed& routed) const {
  std::set<Holder> holders;
  const auto consider = [&](const Holder& holder) {
    if (holds(holder)) holders.insert(holder);
  };
  for (const routing::Hit& hit : routed.local.hits) {
    const Subscription& member = subscriptions_[hit.id];
    if (member.group != GroupId::none) consider(client(*member.session));
  }
  for (const routing::Hit& hit : routed.remote) {
    const auto& owner = summaries_.owner(hit.id);
    if (owner.group == GroupId::none) continue;
    consider(site(owner.broker, lane));
    consider(remote_hold(key_of(owner)));
  }
  return {routed.groups.blocked, {holders.begin(), holders.end()}};
}

void Gate::spend_shares(const protocol::Batch& batch, const Routed& routed) {
  for (const routing::Hit& hit : routed.remote) {
    const auto& owner = summaries_.owner(hit.id);
    const auto claims = routed.groups.claims.find(owner.broker);
    if (claims == routed.groups.claims.end() || !claims->second.groups.contains(owner.group))
      continue;
    const protocol::Selection& claimed = claims->second.groups.at(owner.group);
    remote_.spend(key_of(owner),
                  cost_of(batch, claimed.within(hit.run.first(), protocol::end_of(hit.run))));
  }
}

bool Gate::holds(const Holder& holder) const {
  if (holder.kind == Kind::site) return outbound_.holds(LaneId{holder.what}, BrokerId{holder.who});
  if (holder.kind == Kind::remote_hold)
    return remote_.exhausted({BrokerId{holder.who}, holder.what});
  const Session* session = subscriptions_.session(PublisherId{holder.who});
  return session != nullptr && Holds::waits_for(*session);
}

bool Gate::open(const Holders& holders) const {
  return !std::ranges::all_of(holders, std::bind_front(&Gate::holds, this));
}

std::vector<Holdup> Gate::holdups() const {
  std::vector<Holdup> all;
  for (const auto& [broker, known] : sites_) {
    if (const qos::Backlog* backlog = outbound_.slow_backlog(broker))
      all.emplace_back(known.holdup).bytes = backlog->bytes();
  }
  return all;
}

}  // namespace plait::broker
