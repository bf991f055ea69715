#include "broker/core/sessions/subscriptions.hpp"

#include <ranges>

#include "protocol/refusal.hpp"
#include "routing/match/prefetch.hpp"

namespace plait::broker {
namespace {

constexpr std::size_t swept_per_turn = 96;
constexpr std::size_t confirmed_per_turn = 1024;

}  // namespace

Subscription& Subscriptions::add(Session& session, SubscriptionId id, Wanted wanted) {
  if (sweeping()) sweep_one();
  Subscription* const old = find(session, id);
  if (size() >= limit_ && old == nullptr) {
    throw protocol::Refusal(wire::RefusalCause::limit,
                            fmt::format("the broker has its limit of {} subscriptions", limit_));
  }
  if (memory_.full() && old == nullptr && !wanted.restored) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("the broker has its limit of {} MiB of memory", memory_.limit() / MiB));
  }
  if (!session.cell) session.cell = std::make_unique<Session*>(&session);
  Subscription subscription{.session = SessionLink(*session.cell),
                            .id = id,
                            .no_local = wanted.no_local,
                            .at_most_once = wanted.at_most_once,
                            .latest = wanted.latest,
                            .started = wanted.restored,
                            .restored = wanted.restored,
                            .away = wanted.away,
                            .edge = wanted.edge,
                            .budget = wanted.budget,
                            .pattern = wanted.interest.pattern};
  const auto& [pattern, filter] = wanted.interest;
  protocol::check_pattern(pattern);
  if (!wanted.group.empty()) {
    if (wanted.replay && !wanted.replay->name.empty())
      throw protocol::InputError("a member of a group cannot have a name");
    if (wanted.latest) throw protocol::InputError("a member of a group cannot skip to the latest");
    wanted.members = protocol::group_id(wanted.group, pattern);
  }
  subscription.group = wanted.members;
  if (subscription.group != GroupId::none)
    summary_.shares().check_room({subscription.group, wanted.interest});
  screen(subscription);
  if (!filter.empty()) subscription.filter = protocol::Filter::compile(filter);
  count_budget(subscription, 1);

  if (subscription.group == GroupId::none) summary_.interests().add(subscription.announced());
  count_member(subscription, 1);
  std::optional<std::uint64_t> owed_after;
  if (wanted.owed_unmatched) owed_after = 0;
  // The old one goes second, so that the summary never lacks what both want.
  if (old != nullptr) {
    subscription.retained_at = old->retained_at;
    subscription.recalled_at = old->recalled_at;
    subscription.started = old->started;
    subscription.restored = old->restored;
    subscription.confirmed_at = old->confirmed_at;
    subscription.reader = old->reader;
    if (old->own && session.outbox.unmatched_bytes() > 0)
      owed_after = session.filters->after[*old->own];
    remove(*old);
  }
  if (wanted.replay && wanted.group.empty()) {
    const bool replaying =
        !wanted.replay->resumed || !wanted.replay->from.approximate || !wanted.replay->name.empty();
    subscription.reader = std::make_shared<durable::LogReader>(
        durable::LogReader{subscription.session, id, std::move(*wanted.replay), replaying});
  }
  const routing::MatchIndex::Id slot = added_.emplace_back(index(subscription, owed_after));
  if (session.subscriptions.empty()) {
    sessions_[session.publisher] = &session;
    session.outbox.set_audience(session.subscriptions);
  }
  session.subscriptions.emplace(id, slot);
  if (subscription.group != GroupId::none) {
    session.memberships.insert(id);
    members_[subscription.share()].insert(slot);
  }

  session.latest += subscription.latest ? 1 : 0;
  subscription.ledger = field_checks_.open(subscription, wanted.reads);
  return slots_[slot] = std::move(subscription);
}

routing::MatchIndex::Id Subscriptions::index(Subscription& subscription,
                                             std::optional<std::uint64_t> owed_after) {
  const auto make_slot = [&](routing::MatchIndex::Id slot) {
    if (slot >= slots_.size()) slots_.resize(slot + 1);
    return slot;
  };
  // An origin has to know which members want a message.
  if ((!subscription.filter && !owed_after) || subscription.group != GroupId::none)
    return make_slot(index_.add(subscription.pattern, subscription.filter));
  Session& session = *subscription.session;
  if (!session.filters) session.filters = std::make_unique<OwnFilters>();
  OwnFilters& filters = *session.filters;
  OwnFilters::Pattern& pattern = filters.patterns[protocol::stable_hash(subscription.pattern)];
  const std::size_t weight = subscription.weight();
  if (!owed_after && (pattern.shared_weight + weight <= OwnFilters::max_shared_weight ||
                      session.internal || session.relay != nullptr)) {
    pattern.shared_weight += weight;
    return make_slot(index_.add(subscription.pattern, subscription.filter));
  }
  if (pattern.own++ == 0) {
    pattern.proxy = make_slot(index_.add(subscription.pattern, nullptr));
    proxies_[pattern.proxy] = subscription.session;
  }
  routing::MatchIndex& own = filters.index ? *filters.index : filters.index.emplace();
  const auto id = subscription.own.emplace(own.add(subscription.pattern, subscription.filter));
  if (id >= filters.slots.size()) {
    filters.slots.resize(id + 1);
    filters.after.resize(id + 1);
  }
  filters.after[id] = owed_after.value_or(session.outbox.last_number());

  filters.slowing += subscription.latest ? 0 : 1;
  return filters.slots[id] = make_slot(index_.reserve());
}

void Subscriptions::unindex(const Subscription& subscription, routing::MatchIndex::Id slot,
                            OwnFilters* filters) {
  index_.remove(slot);
  if ((!subscription.filter && !subscription.own) || subscription.group != GroupId::none) return;
  const auto found = filters->patterns.find(protocol::stable_hash(subscription.pattern));
  OwnFilters::Pattern& pattern = found->second;
  if (!subscription.own) {
    pattern.shared_weight -= subscription.weight();
  } else {
    filters->index.value().remove(*subscription.own);

    filters->slowing -= subscription.latest ? 0 : 1;
    if (--pattern.own == 0) {
      index_.remove(pattern.proxy);
      proxies_.erase(pattern.proxy);
    }
  }
  if (pattern.shared_weight == 0 && pattern.own == 0) filters->patterns.erase(found);
}

void Subscriptions::count_budget(const Subscription& subscription, int change) {
  if (!subscription.budget) return;
  Session& session = *subscription.session;
  const routing::RequestedBudget requested{subscription.pattern, *subscription.budget};
  auto counted = session.budgets.find(requested);
  if (counted == session.budgets.end()) {
    const bool steers = session.presence == Presence::connected;
    if (steers) summary_.add(requested);
    counted = session.budgets.emplace(requested, Session::Budget{.steers = steers}).first;
  }
  counted->second.subscriptions += change;
  if (counted->second.subscriptions > 0) return;
  if (counted->second.steers) summary_.remove(requested);
  session.budgets.erase(counted);
}

/// A budget for which the summary has no room any more stays out until the client next connects.
void Subscriptions::steer(Session& session, bool on) {
  for (auto& [requested, budget] : session.budgets) {
    if (budget.steers == on) continue;
    if (!on) summary_.remove(requested);
    budget.steers = on && summary_.try_add(requested);
  }
}

/// A member of a group would swallow the messages that it may not see, and a budget would steer
/// them, so those two need the right to the whole pattern.
void Subscriptions::screen(Subscription& subscription) {
  const Rights& rights = *subscription.session->rights;
  const std::string& pattern = subscription.pattern;
  subscription.screened = !rights.allows(Action::subscribe, pattern);
  if (subscription.screened && (subscription.group != GroupId::none || subscription.budget ||
                                !rights.allows_part(Action::subscribe, pattern))) {
    rights.require(Action::subscribe, pattern);
  }
}

void Subscriptions::remove(Subscription& subscription) {
  Session& session = *subscription.session;
  const routing::MatchIndex::Id slot = session.subscriptions.extract(subscription.id).mapped();
  count_budget(subscription, -1);
  count_member(subscription, -1);
  if (session.memberships.erase(subscription.id) > 0) {
    const auto share = members_.find(subscription.share());
    share->second.erase(slot);
    if (share->second.empty()) members_.erase(share);
  }

  session.latest -= subscription.latest ? 1 : 0;
  free(slot, session.filters.get());
}

void Subscriptions::free(routing::MatchIndex::Id slot, OwnFilters* filters) {
  Subscription& subscription = slots_[slot];
  if (subscription.group == GroupId::none) summary_.interests().remove(subscription.announced());
  field_checks_.close(subscription.ledger);
  unindex(subscription, slot, filters);
  subscription = {};
}

void Subscriptions::abandon(Session& session) {
  if (sessions_.erase(session.publisher) == 0) return;
  steer(session, false);
  session.outbox.give_up(deferred_free_);
  if (session.subscriptions.empty()) return;
  *session.cell = nullptr;
  abandoned_count_ += session.subscriptions.size();
  abandoned_.push_back({std::exchange(session.subscriptions, {}), std::move(session.filters),
                        std::move(session.cell)});
}

void Subscriptions::sweep() {
  deferred_free_.advance();
  for (std::size_t count = 0; count < swept_per_turn && sweeping(); ++count) sweep_one();
}

void Subscriptions::sweep_one() {
  auto& [subscriptions, filters, cell] = abandoned_.front();
  free(subscriptions.extract(subscriptions.begin()).mapped(), filters.get());
  --abandoned_count_;
  if (subscriptions.empty()) abandoned_.pop_front();
}

Matched Subscriptions::match(const protocol::Batch& batch, const protocol::Selection& messages,
                             routing::Matches* remote, routing::Steps limit,
                             routing::Steps& steps) {
  const auto [end, taken] = remote != nullptr
                                ? matcher_.match(batch, messages, {&matches_, remote}, limit)
                                : matcher_.match(batch, messages, {&matches_}, limit);
  steps += taken;
  Matched matched{end < messages.end() ? messages.within(0, end) : messages, {}};
  if (!matcher_.unreadable().empty()) matched.unreadable = matcher_.unreadable();
  for (const routing::Hit& hit : matches_.hits()) routing::prefetch(&slots_[hit.id]);
  if (!proxies_.empty()) {
    for (const routing::Hit& hit : matches_.hits()) {
      const auto proxy = proxies_.find(hit.id);
      if (proxy == proxies_.end() || proxy->second == nullptr) continue;
      auto& unmatched = matched.unmatched;
      auto own = std::ranges::find(unmatched, &*proxy->second,
                                   [](const auto& each) { return each.first; });
      if (own == unmatched.end()) own = unmatched.insert(own, {proxy->second, {}});
      own->second.add(hit.run);
    }
  }
  if (sweeping() || !proxies_.empty())
    matches_.discard([&](auto slot) { return slots_[slot].session == nullptr; });
  matched.hits = matches_.hits();
  return matched;
}

Matched Subscriptions::match(const protocol::Batch& batch, const protocol::Selection& messages,
                             qos::Slice& slice, routing::Matches* remote) {
  routing::Steps steps = qos::Slice::per_batch;

  Matched matched = match(batch, messages, remote, qos::Slice::length, steps);

  slice.spend(steps);
  return matched;
}

std::span<const routing::Hit> Subscriptions::match_all(const protocol::Batch& batch,
                                                       const protocol::Selection& messages) {
  routing::Steps steps = 0;
  const Matched matched = match(batch, messages, nullptr, SIZE_MAX, steps);
  if (matched.unmatched.empty()) return matched.hits;
  completed_.assign(matched.hits.begin(), matched.hits.end());
  for (const auto& [session, unmatched] : matched.unmatched) {
    routing::Matches own(session->filters->index.value());
    matcher_.match(batch, unmatched, {&own});
    for (const routing::Hit& hit : own.hits())
      completed_.push_back({session->filters->slots[hit.id], hit.run});
  }
  std::ranges::stable_sort(completed_, {}, [](const routing::Hit& hit) { return hit.run.first(); });
  return completed_;
}

const std::set<routing::MatchIndex::Id>* Subscriptions::members(routing::ShareId share) const {
  const auto found = members_.find(share);
  return found == members_.end() ? nullptr : &found->second;
}

std::vector<routing::MatchIndex::Id> Subscriptions::take_added() {
  std::erase_if(added_, [&](routing::MatchIndex::Id slot) {
    return !std::exchange(slots_[slot].fresh, false);
  });
  return std::exchange(added_, {});
}

Subscription* Subscriptions::find(const Session& session, SubscriptionId id) {
  const auto held = session.subscriptions.find(id);
  return held == session.subscriptions.end() ? nullptr : &slots_[held->second];
}

void Subscriptions::summarise_stored(routing::OwnSummary& summary, bool queries) const {
  for (const Subscription& subscription : slots_) {
    const Session* session = subscription.session;
    if (session == nullptr || !(session->stored || (queries && session->internal)) ||
        subscription.at_most_once)
      continue;
    if (subscription.group == GroupId::none) {
      summary.interests().add(subscription.announced());
    } else {
      summary.shares().count({subscription.group, subscription.interest()}, 1, 0);
    }
  }
}

void Subscriptions::count_member(const Subscription& subscription, int members) {
  if (subscription.group == GroupId::none) return;
  const bool present = subscription.session->presence == Presence::connected && !subscription.away;
  summary_.shares().count({subscription.group, subscription.interest()}, members,
                          present ? members : 0);
}

void Subscriptions::set_presence(Session& session, Presence presence) {
  for (const SubscriptionId id : session.memberships) count_member(*find(session, id), -1);
  session.presence = presence;
  if (session.stored) sessions_[session.publisher] = &session;
  session.outbox.set_away(presence == Presence::away);
  steer(session, presence == Presence::connected);
  for (const SubscriptionId id : session.memberships) count_member(*find(session, id), 1);
}

void Subscriptions::request_confirmation(Subscription& subscription) {
  if (subscription.request_id != 0) return;
  subscription.request_id = ++last_request_id_;
  unconfirmed_.push_back(
      {subscription.session->subscriptions.at(subscription.id), subscription.request_id, 0});
  // While confirmations are held up, a client that comes and goes must not grow the queue.
  if (unconfirmed_.size() > 2 * size() + 1024) {
    std::erase_if(unconfirmed_, [&](const Unconfirmed& entry) { return obsolete(entry); });
  }
}

bool Subscriptions::obsolete(const Unconfirmed& entry) const {
  return slots_[entry.slot].request_id != entry.request_id || slots_[entry.slot].session == nullptr;
}

void Subscriptions::confirm(Instant now) {
  for (Unconfirmed& entry : std::views::reverse(unconfirmed_)) {
    if (entry.request_id <= versioned_) break;
    entry.version = summary_.version();
  }
  versioned_ = last_request_id_;

  const std::uint64_t known = unconfirmed_.empty() ? 0 : confirmations_.confirm(now);
  std::optional<std::vector<std::string>> unreachable;
  const auto is_due = [&] {
    return !unconfirmed_.empty() && unconfirmed_.front().version <= known;
  };
  for (std::size_t count = 0; count < confirmed_per_turn && is_due();
       ++count, unconfirmed_.pop_front()) {
    if (obsolete(unconfirmed_.front())) continue;
    Subscription& subscription = slots_[unconfirmed_.front().slot];
    subscription.request_id = 0;
    // Each of these asks for confirmation again once it has started.
    if ((subscription.reader && subscription.reader->starting) || subscription.recalling ||
        subscription.queueing == Queueing::undecided)
      continue;
    subscription.started = true;
    subscription.confirmed_at = std::min(subscription.confirmed_at, now);
    if (!unreachable) unreachable = confirmations_.unreachable();
    Session& session = *subscription.session;
    session.listener->handle_confirmed(session, subscription.id, *unreachable);
  }
  confirming_ = is_due();
  if (unconfirmed_.empty()) confirmations_.stop();
}

}  // namespace plait::broker
