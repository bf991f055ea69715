#include "broker/core/deliver/live_delivery.hpp"

namespace plait::broker {
namespace {

/// A remote batch's time of birth is an estimate, off by half the asymmetry of its path.
constexpr Duration birth_error = 1s;

bool may_get(const Subscription& subscription, std::string_view pattern) {
  return protocol::overlap(pattern, subscription.pattern) &&
         (!subscription.screened ||
          subscription.session->rights->allows_part(Action::subscribe, pattern));
}

bool may_have_missed(const Subscription& subscription, const qos::Loss& loss) {
  const auto overlaps = std::bind_front(may_get, std::cref(subscription));
  if (subscription.confirmed_at < loss.confirmed_since || !loss.any_pattern(overlaps)) return false;
  // An edge's subscription here stands for its own, which may be older or narrower.
  if (subscription.session->relay != nullptr) return true;
  return (subscription.confirmed_at <= loss.confirmed_until || subscription.restored ||
          subscription.carried) &&
         std::ranges::none_of(loss.told, overlaps);
}

}  // namespace

protocol::Selection LiveDelivery::deliver(qos::LaneKey lane, const qos::Arrival& arrival,
                                          qos::Slice& slice, Instant now) {
  // Pages of history have gone the same way, and are not this lane's doing.
  fan_out_.take_work();
  Matched matched = subscriptions_.match(*arrival.batch, arrival.wanted, slice);
  surveys_.observe_arrived(*arrival.batch, matched.unreadable, now);
  if (matched.messages.size() == arrival.wanted.size()) {
    hand_out(lane, arrival, matched, now);
  } else {
    qos::Arrival first = arrival;
    first.wanted = matched.messages;
    hand_out(lane, first, matched, now);
  }
  if (arrival.batch->retains() && !arrival.for_groups_only()) {
    matched.messages.for_each([&](std::size_t index) {
      if (!arrival.batch->message(index).retain) return;
      retained_.merge_from_lane(retained::Entry::of(arrival, index), now);
    });
  }
  slice.spend(take_work());
  return std::move(matched.messages);
}

template <class Take>
void LiveDelivery::distribute(const qos::Arrival& arrival, const Matched& matched,
                              const Sorted& sorted, Take take) {
  const Hits hits = matched.hits;
  if (!arrival.for_groups_only()) {
    draft_ordinary(arrival, hits, sorted.fresh, sorted.maybe_seen);
    fan_out_.flush(take);
    for (const auto& [session, messages] : matched.unmatched) {
      if (screening_.takes(*session, arrival))
        fan_out_.draft_unmatched(*session, messages.shared_with(sorted.fresh));
    }
    fan_out_.flush(take);
  }
  if (sorted.claimed.empty()) return;

  std::map<GroupId, std::vector<routing::Hit>> members;
  for (const routing::Hit& hit : hits) {
    const GroupId group = subscriptions_[hit.id].group;
    if (group != GroupId::none) members[group].push_back(hit);
  }
  for (const auto& [group, claimed] : sorted.claimed) {
    draft_claim(arrival, members[group], group, claimed, sorted.maybe_seen);
    fan_out_.flush(take);
  }
}

LiveDelivery::Sorted LiveDelivery::sort(qos::LaneKey lane, const qos::Arrival& arrival,
                                        Instant now) {
  const bool durable = arrival.batch->durable();
  // Cursors know a durable repeat by its offset, and miss nothing when a publisher moves.
  // Nor is the newest value of a topic in any order that a retry could break.
  Sorted sorted{durable || arrival.latest_of > 0 ? qos::RetryFilter::Result{{arrival.wanted}}
                                                 : retries_.check(lane, arrival, now),
                {}};
  if (durable) durable_.handle_arrival(arrival);
  if (!arrival.claims) return sorted;
  for (const auto& [group, claim] : arrival.claims->groups) {
    protocol::Selection claimed =
        retries_.check_claim(lane, arrival, group).fresh.without(sorted.overtaken);
    if (!claimed.empty()) sorted.claimed.emplace(group, std::move(claimed));
  }
  return sorted;
}

void LiveDelivery::hand_out(qos::LaneKey lane, const qos::Arrival& arrival, const Matched& matched,
                            Instant now) {
  meter_.charge_arrival(lane, arrival, now);
  if (matched.hits.empty() && matched.unmatched.empty() && !arrival.claims) return;
  const Sorted sorted = sort(lane, arrival, now);
  counters_.duplicates += arrival.wanted.size() - sorted.fresh.size() - sorted.overtaken.size();
  give_up(arrival, matched, sorted.overtaken, sorted.cause, now);
  if (sorted.fresh.empty() && sorted.claimed.empty()) return;
  if (sorted.warned != nullptr) warn_of_move(*sorted.warned, arrival, matched, now);
  tell_of_budget(lane, arrival, matched.hits, now);
  const bool expired = now + meter_.delay() > arrival.expiry();
  if (expired || (arrival.terms.timely && meter_.throttle().holds(lane))) {
    (expired ? counters_.expired : counters_.shed) += sorted.fresh.size();
    give_up(arrival, matched, sorted.fresh, wire::GapCause::expired, now);
    return;
  }
  std::vector<RecentMessages*> caches;
  const qos::SavePoint point = saves_.required_by([&] {
    distribute(arrival, matched, sorted, [&](Session& session) {
      const std::uint64_t last = session.outbox.last_number();
      if (RecentMessages* cache = fan_out_.enqueue(session, lane.lane, arrival, now))
        caches.push_back(cache);
      const bool passed_on = session.relay != nullptr && session.outbox.last_number() == last;
      if (arrival.terms.slows_publishers() && !passed_on)
        holds_.handle_delivery(session, lane, arrival, now);
    });
  });
  if (point != qos::SavePoint::none) note_unsaved(lane, arrival);
  for (RecentMessages* cache : caches) cache->keep(lane, arrival);
}

void LiveDelivery::note_unsaved(qos::LaneKey lane, const qos::Arrival& arrival) {
  const auto note = [&](GroupId group, const protocol::Selection& messages) {
    std::string_view topic;
    messages.for_each([&](std::size_t index) {
      const std::string_view next = arrival.batch->message(index).topic;
      if (std::exchange(topic, next) == next) return;
      const auto stream =
          protocol::StreamMarks::stream_of(*arrival.batch, index, fmt::underlying(group));
      unsaved_.insert_or_assign(
          stream, qos::RetryFilter::Memory{stream, lane, arrival.epoch.first_sequence});
    });
  };
  if (!arrival.batch->durable()) note(GroupId::none, arrival.wanted);
  if (!arrival.claims) return;
  for (const auto& [group, claimed] : arrival.claims->groups)
    note(group, claimed.shared_with(arrival.wanted));
}

std::vector<qos::RetryFilter::Memory> LiveDelivery::take_unsaved() {
  std::vector<qos::RetryFilter::Memory> changes;
  for (const auto& [stream, memory] : std::exchange(unsaved_, {}))
    retries_.recall(changes.emplace_back(memory));
  return changes;
}

void LiveDelivery::replay(qos::LaneKey lane, const qos::Arrival& arrival,
                          const std::function<bool(const Subscription&)>& wants, Instant now) {
  for (const routing::Hit& hit : subscriptions_.match_all(*arrival.batch, arrival.wanted)) {
    Subscription& subscription = subscriptions_[hit.id];
    if (wants(subscription)) offer(subscription, arrival, hit.run, false);
  }
  fan_out_.flush([&](Session& session) {
    const bool withheld = session.outbox.withhold(false);
    fan_out_.enqueue(session, lane.lane, arrival, now);
    session.outbox.withhold(withheld);
  });
}

void LiveDelivery::give_up(const qos::Arrival& arrival, const Matched& matched,
                           const protocol::Selection& messages, wire::GapCause cause, Instant now) {
  if (messages.empty()) return;
  Sorted lost;
  lost.fresh = messages;
  if (arrival.claims) {
    for (const auto& [group, claimed] : arrival.claims->groups)
      lost.claimed.emplace(group, claimed.shared_with(messages));
  }
  distribute(arrival, matched, lost, [&](Session& session) {
    session.outbox.add_gaps(session.draft, cause, arrival.trail->front(), now);
  });
}

void LiveDelivery::report_overflow(const qos::Arrival& arrival, const Matched& matched,
                                   Instant now) {
  Sorted lost;
  lost.fresh = matched.messages;
  for (const routing::Hit& hit : matched.hits) {
    if (const GroupId group = subscriptions_[hit.id].group; group != GroupId::none)
      lost.claimed[group].add(hit.run);
  }
  distribute(arrival, matched, lost, [&](Session& session) {
    session.outbox.add_gaps(session.draft, wire::GapCause::origin_overflow, arrival.trail->front(),
                            now);
    fan_out_.wake(session);
  });
}

/// The old origin may have died with messages that it had acknowledged. That can take minutes to
/// establish, so a subscriber is told before the publisher's stream goes on over the hole.
void LiveDelivery::warn_of_move(qos::RetryFilter::Warned& warned, const qos::Arrival& arrival,
                                const Matched& matched, Instant now) {
  const Instant moved =
      arrival.born - arrival.epoch.age + (arrival.trail->size() > 1 ? birth_error : 0s);
  for (const auto& [session, messages] : matched.unmatched) {
    if (warned.emplace(session->publisher, SubscriptionId::none).second)
      session->outbox.add(wire::GapT{.cause = wire::GapCause::publisher_moved}, now);
  }
  for (const routing::Hit& hit : matched.hits) {
    const Subscription& subscription = subscriptions_[hit.id];
    const qos::Loss loss{.pattern = subscription.pattern,
                         .cause = wire::GapCause::publisher_moved,
                         .confirmed_until = moved};
    Session& session = *subscription.session;
    if (!may_have_missed(subscription, loss) ||
        !warned.emplace(session.publisher, subscription.id).second)
      continue;
    if (session.relay == nullptr || !session.relay->tell(loss, now))
      add_gap(subscription, loss, now);
  }
}

void LiveDelivery::draft_ordinary(const qos::Arrival& arrival, Hits hits,
                                  const protocol::Selection& messages, bool maybe_seen) {
  if (messages.size() == arrival.wanted.size()) {
    for (const routing::Hit& hit : hits)
      offer(subscriptions_[hit.id], arrival, hit.run, maybe_seen);
    return;
  }
  for (const wire::Run run : messages.runs()) {
    for (const routing::Hit& hit : hits) {
      const std::size_t first = std::max(run.first(), hit.run.first());
      const std::size_t end = std::min(protocol::end_of(run), protocol::end_of(hit.run));
      if (first < end)
        offer(subscriptions_[hit.id], arrival, protocol::run_between(first, end), maybe_seen);
    }
  }
}

void LiveDelivery::offer(Subscription& subscription, const qos::Arrival& arrival, wire::Run run,
                         bool maybe_seen) {
  if (arrival.batch->durable() && subscription.session->relay == nullptr)
    return durable_.offer(subscription, arrival, run);
  fan_out_.offer(subscription, arrival, run, maybe_seen);
}

void LiveDelivery::draft_claim(const qos::Arrival& arrival, Hits members, GroupId group,
                               const protocol::Selection& messages, bool maybe_seen) {
  protocol::Selection placed;
  for (const routing::Hit& hit : groups_.pick(members, messages)) {
    Subscription& member = subscriptions_[hit.id];
    const bool may_repeat_at_qos_0 =
        maybe_seen && member.restored &&
        (member.at_most_once ||
         arrival.batch->message(hit.run.first()).qos == protocol::Qos::at_most_once);
    if (!may_repeat_at_qos_0) fan_out_.draft(member, hit.run);
    placed.add(hit.run);
  }
  if (placed.size() == messages.size()) return;
  unclaimed_.emplace_back(arrival).claims =
      std::make_shared<const qos::Claims>(qos::Claims{{{group, messages.without(placed)}}});
}

/// A subscriber hears of its own budget and the topic's, and not of another subscriber's.
void LiveDelivery::tell_of_budget(qos::LaneKey lane, const qos::Arrival& arrival, Hits hits,
                                  Instant now) {
  const qos::Terms& terms = arrival.terms;
  const protocol::Batch& batch = *arrival.batch;
  for (const routing::Hit& hit : hits) {
    Subscription& subscription = subscriptions_[hit.id];
    const Duration topics = terms.budget > 0s ? terms.budget : Duration::max();
    const Duration budget = std::min(topics, subscription.budget.value_or(Duration::max()));
    const bool met = terms.fastest <= std::max(budget, subscription.budget.value_or(0s));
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
                                   .budget_us =
                                       protocol::to_micros(budget == Duration::max() ? 0s : budget),
                                   .fastest_us = protocol::to_micros(terms.fastest)},
               now);
  }
}

void LiveDelivery::report(const qos::Loss& loss, Instant now) {
  report(loss, [](const Subscription& /*any*/) { return true; }, now);
}

void LiveDelivery::report(const qos::Loss& loss,
                          const std::function<bool(const Subscription&)>& concerns, Instant now) {
  // Results that were never published are in no log, nor is what an edge could not upload in time.
  const bool in_transit =
      loss.cause != wire::GapCause::query_loss && loss.cause != wire::GapCause::retention;
  std::map<const Relay*, bool> told;
  if (in_transit) durable_.handle_loss(loss);
  for (const Subscription& subscription : subscriptions_.slots()) {
    const durable::LogReaderPtr& reader = subscription.reader;
    const bool only_durable = subscription.queueing == Queueing::wholly ||
                              subscription.takes_only_history() || (reader && reader->durable);
    const bool repaired =
        in_transit &&
        (only_durable || (loss.durable && (reader || subscription.group != GroupId::none ||
                                           loss.origin == protocol::hubs_name)));
    if (!subscription.started || subscription.session == nullptr || repaired ||
        (loss.unlikely && subscription.trusting) || !may_have_missed(subscription, loss) ||
        !concerns(subscription)) {
      continue;
    }
    const Session& session = *subscription.session;
    if (session.relay != nullptr) {
      const auto [enough, fresh] = told.try_emplace(session.relay);
      if (fresh) enough->second = session.relay->tell(loss, now);
      if (enough->second) continue;
    }
    add_gap(subscription, loss, now);
  }
}

void LiveDelivery::add_gap(const Subscription& subscription, const qos::Loss& loss, Instant now) {
  subscription.session->outbox.add(wire::GapT{.subscription = subscription.id,
                                              .cause = loss.cause,
                                              .count = loss.count,
                                              .origin = std::string(loss.origin)},
                                   now);
  fan_out_.wake(*subscription.session);
}

void LiveDelivery::report(Session& session, wire::GapT gap, Instant now) {
  for (const auto& [id, slot] : session.subscriptions) {
    gap.subscription = id;
    session.outbox.add(gap, now);
  }
  fan_out_.wake(session);
}

}  // namespace plait::broker
