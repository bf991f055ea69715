#include "broker/clients/dispatcher.hpp"

#include "protocol/topic.hpp"

namespace plait::broker {
namespace {

/// Keeps a Deliver header far below its limit.
constexpr std::size_t max_targets = 100'000;
/// A remote batch's time of birth is an estimate, off by half the asymmetry of its path.
constexpr Duration birth_error = 1s;

}  // namespace

void Dispatcher::deliver(qos::LaneKey lane, const qos::Arrival& arrival, Instant now) {
  matcher_.match(*arrival.batch, arrival.wanted, {&matches_});
  hand_out(lane, arrival, now);
}

bool Dispatcher::deliver(qos::LaneKey lane, const qos::Arrival& arrival, routing::Matches& remote,
                         Instant now) {
  matcher_.match(*arrival.batch, arrival.wanted, {&matches_, &remote});
  hand_out(lane, arrival, now);
  return !matches_.hits().empty();
}

void Dispatcher::hand_out(qos::LaneKey lane, const qos::Arrival& arrival, Instant now) {
  if (matches_.hits().empty()) return;
  const qos::RetryFilter::Result sorted = retries_.check(lane, arrival);
  counters_.duplicates += arrival.wanted.size() - sorted.fresh.size() - sorted.overtaken.size();
  give_up(arrival, sorted.overtaken, wire::GapCause::publisher_moved, now);
  if (sorted.fresh.empty()) return;
  if (sorted.warned != nullptr) warn_of_move(*sorted.warned, arrival, now);
  tell_of_budget(lane, arrival, now);
  if (now > arrival.expiry()) {
    counters_.expired += sorted.fresh.size();
    give_up(arrival, sorted.fresh, wire::GapCause::expired, now);
    return;
  }
  for (Session* session : draft_targets(arrival, sorted.fresh)) {
    consign(*session, arrival, now);
    if (!arrival.terms.timely && session->outbox.backlog().holds_publishers()) {
      Hold& hold = holds_.try_emplace(session->publisher, Hold{session, {}}).first->second;
      if (hold.lanes.insert(lane).second) ++holders_[lane];
    }
  }
}

void Dispatcher::give_up(const qos::Arrival& arrival, const protocol::Selection& messages,
                         wire::GapCause cause, Instant now) {
  for (Session* session : draft_targets(arrival, messages)) {
    session->outbox.add_gaps(session->draft, cause, arrival.trail->front(), now);
    session->draft.clear();
  }
}

/// The old origin may have died with messages that it had acknowledged. That can take minutes to
/// establish, so a subscriber is told before the publisher's stream goes on over the hole.
void Dispatcher::warn_of_move(qos::RetryFilter::Warned& warned, const qos::Arrival& arrival,
                              Instant now) {
  const Instant moved = arrival.born - arrival.stay.age;
  for (const routing::Hit& hit : matches_.hits()) {
    const Subscription& subscription = subscriptions_[hit.id];
    if (subscription.confirmed_at > moved + birth_error) continue;
    if (!warned.emplace(subscription.session->publisher, subscription.id).second) continue;
    subscription.session->outbox.add(
        wire::GapT{.subscription = subscription.id, .cause = wire::GapCause::publisher_moved}, now);
    connections_.wake(subscription.session->connection);
  }
}

std::span<Session* const> Dispatcher::draft_targets(const qos::Arrival& arrival,
                                                    const protocol::Selection& messages) {
  drafted_.clear();
  if (messages.size() == arrival.wanted.size()) {
    for (const routing::Hit& hit : matches_.hits()) draft(subscriptions_[hit.id], hit.run);
    return drafted_;
  }
  for (const wire::Run run : messages.runs()) {
    for (const routing::Hit& hit : matches_.hits()) {
      const std::size_t first = std::max(run.first(), hit.run.first());
      const std::size_t end = std::min(protocol::end_of(run), protocol::end_of(hit.run));
      if (first < end) draft(subscriptions_[hit.id], protocol::run_between(first, end));
    }
  }
  return drafted_;
}

void Dispatcher::draft(Subscription& subscription, wire::Run run) {
  subscription.started = true;
  std::vector<wire::Target>& targets = subscription.session->draft;
  if (targets.empty()) {
    drafted_.push_back(subscription.session);
    connections_.wake(subscription.session->connection);
  }
  // A filter hits message by message, and neighbours make one run.
  if (subscription.last_target < targets.size()) {
    wire::Target& last = targets[subscription.last_target];
    if (last.subscription() == subscription.id && protocol::end_of(last.run()) == run.first()) {
      last = {subscription.id, protocol::run_between(last.run().first(), protocol::end_of(run))};
      return;
    }
  }
  subscription.last_target = targets.size();
  targets.emplace_back(subscription.id, run);
}

void Dispatcher::consign(Session& session, const qos::Arrival& arrival, Instant now) {
  for (std::span<const wire::Target> rest = session.draft; !rest.empty();) {
    const auto targets = rest.first(std::min(rest.size(), max_targets));
    rest = rest.subspan(targets.size());

    protocol::Selection wanted;
    std::uint64_t deliveries = 0;
    for (const wire::Target& target : targets) {
      wanted.add(target.run());
      deliveries += target.run().count();
    }
    protocol::BatchPtr batch = protocol::Batch::trimmed(arrival.batch, wanted);
    const bool kept = session.outbox.add({{std::move(batch), std::move(wanted), arrival.born,
                                           arrival.trail, arrival.stay, arrival.terms},
                                          {targets.begin(), targets.end()}},
                                         now);
    (kept ? counters_.delivered : counters_.dropped_for_client) += deliveries;
  }
  session.draft.clear();
}

/// A subscriber that asked for a looser budget, which can be met, hears nothing.
void Dispatcher::tell_of_budget(qos::LaneKey lane, const qos::Arrival& arrival, Instant now) {
  const qos::Terms& terms = arrival.terms;
  const protocol::Batch& batch = *arrival.batch;
  for (const routing::Hit& hit : matches_.hits()) {
    Subscription& subscription = subscriptions_[hit.id];
    const bool met = terms.fastest <= subscription.budget.value_or(0s);
    BudgetNews& news = subscription.budget_news;
    if (met && news.all_met()) continue;
    Outbox& outbox = subscription.session->outbox;
    if (outbox.full() || !news.is_news(batch.provenance().origin(), lane.lane,
                                       batch.message(hit.run.first()).topic, met)) {
      continue;
    }
    outbox.add(wire::BudgetNoticeT{.subscription = subscription.id,
                                   .origin = arrival.trail->front(),
                                   .met = met,
                                   .budget_us = protocol::to_micros(terms.budget),
                                   .fastest_us = protocol::to_micros(terms.fastest)},
               now);
  }
}

void Dispatcher::report(const qos::Loss& loss, Instant now) {
  wire::GapT gap{.cause = loss.cause, .count = loss.count, .origin = std::string(loss.origin)};
  for (const Subscription& subscription : subscriptions_.slots()) {
    if (!subscription.started ||
        (!loss.pattern.empty() &&
         !protocol::overlap(loss.pattern, subscription.interest.pattern))) {
      continue;
    }
    gap.subscription = subscription.id;
    subscription.session->outbox.add(gap, now);
    connections_.wake(subscription.session->connection);
  }
}

void Dispatcher::forget(const Session& session) {
  if (const auto hold = holds_.extract(session.publisher)) release(hold.mapped());
}

void Dispatcher::advance(Instant now) {
  std::erase_if(holds_, [&](const auto& entry) {
    Outbox& outbox = entry.second.session->outbox;
    outbox.advance(now);
    if (outbox.backlog().holds_publishers()) return false;
    release(entry.second);
    return true;
  });
}

void Dispatcher::release(const Hold& hold) {
  for (const qos::LaneKey lane : hold.lanes) {
    const auto count = holders_.find(lane);
    if (--count->second == 0) holders_.erase(count);
  }
}

Instant Dispatcher::next_deadline() const {
  Instant deadline = never;
  for (const auto& [publisher, hold] : holds_) {
    deadline = std::min(deadline, hold.session->outbox.backlog().next_deadline());
  }
  return deadline;
}

}  // namespace plait::broker
