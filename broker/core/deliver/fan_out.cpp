#include "broker/core/deliver/fan_out.hpp"

#include <ranges>

namespace plait::broker {

namespace {

/// Keeps a Deliver header far below its limit.
constexpr std::size_t max_targets = 100'000;
constexpr routing::Steps steps_per_item = 12;

}  // namespace

void FanOut::draft(Subscription& subscription, wire::Run run) {
  subscription.started = true;
  std::vector<wire::Target>& targets = subscription.session->draft;
  if (targets.empty()) {
    drafted_.push_back(subscription.session);
    wake(*subscription.session);
  }
  // A filter hits message by message, and neighbours make one run.
  if (subscription.last_target < targets.size()) {
    wire::Target& last = targets[subscription.last_target];
    if (last.subscription() == subscription.id && protocol::end_of(last.run()) == run.first()) {
      last = {subscription.id, protocol::run_between(last.run().first(), protocol::end_of(run))};
      return;
    }
  }
  subscription.last_target = static_cast<std::uint32_t>(targets.size());
  targets.emplace_back(subscription.id, run);
}

void FanOut::draft_unmatched(Session& session, const protocol::Selection& messages) {
  if (messages.empty()) return;
  drafted_.push_back(&session);
  for (const wire::Run run : messages.runs()) session.draft.emplace_back(SubscriptionId::none, run);
}

void FanOut::sift(Subscription& subscription, const protocol::Batch& batch, wire::Run run,
                  bool maybe_seen) {
  const Session& session = *subscription.session;
  // What goes at most once is neither kept for an absent client, nor sent if it may be a repeat.
  const bool skips_qos_0 =
      session.presence == Presence::away || (maybe_seen && subscription.restored);
  if (subscription.group != GroupId::none || (skips_qos_0 && subscription.at_most_once) ||
      (subscription.no_local && session.has_published(batch))) {
    return;
  }
  if (!skips_qos_0 && !subscription.screened && !batch.retains()) {
    draft(subscription, run);
    return;
  }
  for (std::size_t index = run.first(); index < protocol::end_of(run); ++index) {
    const protocol::MessageView message = batch.message(index);
    if ((skips_qos_0 && message.qos == protocol::Qos::at_most_once) ||
        (subscription.screened && !session.rights->allows(Action::subscribe, message.topic)) ||
        (message.retain && was_given(subscription, batch, index))) {
      continue;
    }
    draft(subscription, protocol::run_of(index));
  }
}

void FanOut::offer(Subscription& subscription, const qos::Arrival& arrival, wire::Run run,
                   bool maybe_seen) {
  if ((arrival.inherited && !subscription.restored && subscription.confirmed_at > arrival.born) ||
      (arrival.latest_of > 0 && !subscription.latest))
    return;
  if (!subscription.takes_only_history()) sift(subscription, *arrival.batch, run, maybe_seen);
}

void FanOut::sift_durable(Subscription& subscription, const qos::Arrival& arrival, wire::Run run) {
  const protocol::Selection fresh =
      subscription.reader->without_retries(*arrival.batch, arrival.epoch, run);
  counters_.duplicates += run.count() - fresh.size();
  if (subscription.queueing == Queueing::reader && fresh.size() < run.count()) {
    const wire::Place& place = arrival.batch->place();
    const protocol::Selection repeats = protocol::Selection(run).without(fresh);
    for (const wire::Run part : repeats.runs()) {
      subscription.reader->repeats[place.log()].push_back(
          {place.first_offset() + part.first(), place.first_offset() + protocol::end_of(part)});
    }
  }
  for (const wire::Run part : fresh.runs()) sift(subscription, *arrival.batch, part, false);
}

/// Whether the flood of retained messages overtook the lane, so that the subscription started with
/// this message or a later one.
bool FanOut::was_given(Subscription& subscription, const protocol::Batch& batch,
                       std::size_t index) const {
  const retained::Entry* entry = retained_.find(batch.message(index).topic);
  if (entry == nullptr || !subscription.is_given(entry->stored, entry->source)) return false;
  const wire::Provenance& stored = entry->batch->provenance();
  const std::uint64_t offset = batch.provenance().first_offset() + index;
  const bool same_incarnation = stored.incarnation() == batch.provenance().incarnation();
  const durable::LogReader* reader = subscription.reader.get();
  if (!batch.durable() || reader == nullptr || !(reader->replaying || reader->replay.resumed))
    return same_incarnation && stored.first_offset() >= offset;
  // History is owed whole, and has to end on the newest value.
  const bool is_the_one = same_incarnation && stored.first_offset() == offset;
  subscription.went_back = subscription.went_back || !is_the_one;
  return is_the_one && !subscription.went_back;
}

void FanOut::charge(Session& session, LaneId lane, const qos::Arrival& arrival,
                    const protocol::Selection& messages) {
  if (!meter_.enabled()) return;
  const protocol::Batch& batch = *arrival.batch;
  const wire::Provenance& provenance = batch.provenance();
  const float price =
      qos::FlowMeter::price(qos::Use::deliver, messages.size(), batch.size_of(messages));
  session.usage.add(
      price,
      meter_.charge(qos::Use::deliver, {provenance.incarnation(), lane}, batch, messages, price),
      meter_.period());
  const Duration budget = session.budgets.empty() ? arrival.terms.budget : arrival.terms.aim();
  if (budget > 0s) session.usage.require({provenance.origin(), budget});
}

QueuedDelivery FanOut::make_item(const Session& session, LaneId lane, const qos::Arrival& arrival,
                                 std::span<const wire::Target> targets) {
  protocol::Selection wanted;
  for (const wire::Target& target : targets) wanted.add(target.run());
  protocol::BatchPtr batch = protocol::Batch::trimmed(arrival.batch, wanted);
  QueuedDelivery queued{
      .arrival = {std::move(batch), std::move(wanted), arrival.born, arrival.trail, arrival.epoch,
                  arrival.terms, nullptr, arrival.inherited, arrival.latest_of},
      .targets = {targets.begin(), targets.end()},
      .lane = lane};
  if (queued.unmatched()) {
    // A cursor has not moved yet, so the log stands in for the store and for thinning.
    queued.fleeting = arrival.batch->durable();
    queued.latest = session.filters->slowing == 0 && !queued.fleeting;
    return queued;
  }
  queued.grouped = arrival.claims != nullptr &&
                   subscriptions_.find(session, targets[0].subscription())->group != GroupId::none;
  queued.fleeting = session.stored && is_fleeting(session, queued);
  return queued;
}

std::vector<QueuedDelivery> FanOut::pack(const Session& session, LaneId lane,
                                         const qos::Arrival& arrival,
                                         std::span<const wire::Target> targets) {
  std::map<std::pair<bool, Duration>, std::vector<wire::Target>> kinds;
  const qos::Terms& terms = arrival.terms;
  for (const wire::Target& target : targets) {
    const Subscription* subscription = subscriptions_.find(session, target.subscription());
    if (subscription == nullptr && target.subscription() != SubscriptionId::none) continue;
    const bool shortens = subscription != nullptr && terms.timely && subscription->budget &&
                          *subscription->budget < terms.shelf_life();
    kinds[{subscription != nullptr && subscription->latest,
           shortens ? *subscription->budget : terms.budget}]
        .push_back(target);
  }
  std::vector<QueuedDelivery> items;
  for (const auto& [kind, all] : kinds) {
    for (std::span rest = all; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), max_targets));
      rest = rest.subspan(some.size());
      QueuedDelivery& queued = items.emplace_back(make_item(session, lane, arrival, some));
      queued.latest = queued.latest || kind.first;
      queued.arrival.terms.budget = kind.second;
    }
  }
  return items;
}

RecentMessages* FanOut::enqueue(Session& session, LaneId lane, const qos::Arrival& arrival,
                                Instant now) {
  RecentMessages* cache = nullptr;
  const auto take = [&](QueuedDelivery queued) {
    if (session.parked && !queued.grouped && !arrival.batch->durable()) {
      if (session.parked->want(queued.arrival.wanted)) cache = session.parked.get();
      return;
    }
    charge(session, lane, arrival, queued.arrival.wanted);
    work_.steps += steps_per_item;
    // Its messages will be written, or have been copied.
    if (session.connection != ConnectionId::none || queued.arrival.batch != arrival.batch)
      work_.output += arrival.batch->size_of(queued.arrival.wanted);
    add(session, std::move(queued), now);
  };
  const bool alike = session.latest == 0 && (session.budgets.empty() || !arrival.terms.timely);
  if (session.relay != nullptr) {
    // An edge matches for itself, so it must get each message once.
    QueuedDelivery queued = make_item(session, lane, arrival, session.draft);
    queued.latest =
        session.latest > 0 && std::ranges::all_of(session.draft, [&](const auto& target) {
          return subscriptions_.find(session, target.subscription())->latest;
        });
    take(std::move(queued));
  } else if (alike && session.draft.size() <= max_targets) {
    take(make_item(session, lane, arrival, session.draft));
  } else {
    for (QueuedDelivery& queued : pack(session, lane, arrival, session.draft))
      take(std::move(queued));
  }
  spill_.watch(session);
  return cache;
}

void FanOut::add(Session& session, QueuedDelivery queued, Instant now) {
  std::uint64_t deliveries = 0;
  for (const wire::Target& target : queued.targets) deliveries += target.run().count();
  const bool unmatched = queued.unmatched();
  bool kept = true;
  if (now > queued.arrival.expiry()) {
    counters_.expired += deliveries;
    return session.outbox.add_gaps(queued.targets, wire::GapCause::expired,
                                   queued.arrival.trail->front(), now);
  }
  if (session.relay != nullptr) {
    kept = session.relay->take(std::move(queued), now);
  } else if (queued.arrival.batch->durable()) {
    // A LogReader checks for room before it moves its cursor.
    session.outbox.put(std::move(queued), now);
  } else {
    if (session.honours_expiry) counters_.expired += session.outbox.make_room(queued, now);
    kept = session.outbox.add(std::move(queued), now);
  }
  if (!kept || !unmatched)
    (kept ? counters_.delivered : counters_.dropped_for_client) += deliveries;
}

/// A durable message at QoS 0 is stored all the same, or its log would give it again.
bool FanOut::is_fleeting(const Session& session, const QueuedDelivery& queued) {
  const protocol::Batch& batch = *queued.arrival.batch;
  return std::ranges::all_of(queued.targets, [&](const wire::Target& target) {
    if (subscriptions_.find(session, target.subscription())->at_most_once) return true;
    const auto indexes =
        std::views::iota(std::size_t{target.run().first()}, protocol::end_of(target.run()));
    return !batch.durable() && std::ranges::all_of(indexes, [&](std::size_t index) {
      return batch.message(index).qos == protocol::Qos::at_most_once;
    });
  });
}

}  // namespace plait::broker
