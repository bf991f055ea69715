#include "broker/clients/dispatcher.hpp"

#include <ranges>

#include "protocol/topic.hpp"
#include "routing/prefetch.hpp"

namespace plait::broker {
namespace {

/// Keeps a Deliver header far below its limit.
constexpr std::size_t max_targets = 100'000;
/// A remote batch's time of birth is an estimate, off by half the asymmetry of its path.
constexpr Duration birth_error = 1s;

}  // namespace

void Dispatcher::deliver(qos::LaneKey lane, const qos::Arrival& arrival, Instant now) {
  find_matches(*arrival.batch, arrival.wanted, {&matches_});
  hand_out(lane, arrival, now);
  if (!arrival.batch->retains() || arrival.for_groups_only()) return;
  arrival.wanted.for_each([&](std::size_t index) {
    if (!arrival.batch->message(index).retain) return;
    retained_.merge_from_lane(retained::Entry::of(arrival, index), now);
  });
}

std::span<const routing::Hit> Dispatcher::match(const qos::Arrival& arrival,
                                                routing::Matches& remote) {
  find_matches(*arrival.batch, arrival.wanted, {&matches_, &remote});
  return matches_.hits();
}

void Dispatcher::find_matches(const protocol::Batch& batch, const protocol::Selection& messages,
                              std::initializer_list<routing::Matches*> indexes) {
  matcher_.match(batch, messages, indexes);
  for (const routing::Hit& hit : matches_.hits()) routing::prefetch(&subscriptions_[hit.id]);
  if (!subscriptions_.sweeping()) return;
  matches_.discard([&](auto slot) { return subscriptions_[slot].session == nullptr; });
}

template <class Take>
void Dispatcher::distribute(const qos::Arrival& arrival, const Sorted& sorted, Take take) {
  const auto take_drafts = [&] {
    for (Session* session : drafted_) {
      take(*session);
      session->draft.clear();
    }
    drafted_.clear();
  };
  if (!arrival.for_groups_only()) draft_ordinary(arrival, sorted.fresh, sorted.maybe_seen);
  take_drafts();
  if (!arrival.claims) return;
  for (const routing::Hit& hit : matches_.hits()) {
    const GroupId group = subscriptions_[hit.id].group;
    if (group != GroupId::none) members_[group].push_back(hit);
  }
  for (const auto& [group, claimed] : sorted.claimed) {
    draft_claim(arrival, group, claimed, sorted.maybe_seen);
    take_drafts();
  }
  members_.clear();
}

Dispatcher::Sorted Dispatcher::sort(qos::LaneKey lane, const qos::Arrival& arrival) {
  const bool durable = arrival.batch->durable();
  // Followers know a repeat by its offset, and miss nothing when a publisher moves.
  Sorted sorted{
      durable ? qos::RetryFilter::Result{{arrival.wanted}} : retries_.check(lane, arrival), {}};
  if (durable && !arrival.for_groups_only() && !arrival.inherited && !arrival.stay.retry) {
    const wire::Place& place = arrival.batch->place();
    first_unseen_.try_emplace(place.log(), place.first_offset() + arrival.wanted.first());
  }
  if (!arrival.claims) return sorted;
  protocol::Selection missed;
  if (durable) {
    missed = retries_.fill_holes(lane, arrival);
    sorted.maybe_seen = retries_.check(lane, arrival).maybe_seen;
  }
  for (const auto& [group, claim] : arrival.claims->groups) {
    const auto [fresh, overtaken] = retries_.check_claim(lane, arrival, group);
    // A durable message is better late than lost, but a retry has been here unless it fills a hole.
    protocol::Selection claimed = fresh.without(sorted.overtaken);
    if (durable)
      claimed = claimed.united(arrival.stay.retry ? missed.shared_with(claim) : overtaken);
    if (!claimed.empty()) sorted.claimed.emplace(group, std::move(claimed));
  }
  return sorted;
}

std::optional<std::uint64_t> Dispatcher::first_unseen(LogId log) const {
  const auto found = first_unseen_.find(log);
  return found != first_unseen_.end() ? std::optional(found->second) : std::nullopt;
}

void Dispatcher::hand_out(qos::LaneKey lane, const qos::Arrival& arrival, Instant now) {
  meter_.charge_arrival(lane, arrival, now);
  if (matches_.hits().empty() && !arrival.claims) return;
  const Sorted sorted = sort(lane, arrival);
  counters_.duplicates += arrival.wanted.size() - sorted.fresh.size() - sorted.overtaken.size();
  give_up(arrival, sorted.overtaken, sorted.cause, now);
  if (sorted.fresh.empty() && sorted.claimed.empty()) return;
  if (sorted.warned != nullptr) warn_of_move(*sorted.warned, arrival, now);
  tell_of_budget(lane, arrival, now);
  const bool expired = now + meter_.delay() > arrival.expiry();
  if (expired || (arrival.terms.timely && meter_.throttle().holds(lane))) {
    (expired ? counters_.expired : counters_.shed) += sorted.fresh.size();
    give_up(arrival, sorted.fresh, wire::GapCause::expired, now);
    return;
  }
  const qos::SavePoint point = saves_.required_by([&] {
    distribute(arrival, sorted, [&](Session& session) {
      consign(session, lane.lane, arrival, now);
      if (arrival.terms.slows_publishers()) holds_.handle_delivery(session, lane);
    });
  });
  if (point != qos::SavePoint::none) note_unsaved(lane, arrival);
  for (Recent* recent : keepers_) recent->keep(lane, arrival);
  keepers_.clear();
}

void Dispatcher::note_unsaved(qos::LaneKey lane, const qos::Arrival& arrival) {
  const auto note = [&](GroupId group, const protocol::Selection& messages) {
    std::string_view topic;
    messages.for_each([&](std::size_t index) {
      const std::string_view next = arrival.batch->message(index).topic;
      if (std::exchange(topic, next) == next) return;
      const auto stream = protocol::StreamMarks::stream_of(*arrival.batch, index, group);
      unsaved_.insert_or_assign(
          stream, qos::RetryFilter::Memory{stream, lane, arrival.stay.first_sequence});
    });
  };
  if (!arrival.batch->durable()) note(GroupId::none, arrival.wanted);
  if (!arrival.claims) return;
  for (const auto& [group, claimed] : arrival.claims->groups)
    note(group, claimed.shared_with(arrival.wanted));
}

std::vector<qos::RetryFilter::Memory> Dispatcher::take_unsaved() {
  std::vector<qos::RetryFilter::Memory> changes;
  for (const auto& [stream, memory] : std::exchange(unsaved_, {}))
    retries_.recall(changes.emplace_back(memory));
  return changes;
}

void Dispatcher::replay(qos::LaneKey lane, const qos::Arrival& arrival,
                        const std::function<bool(const Subscription&)>& wants, Instant now) {
  find_matches(*arrival.batch, arrival.wanted, {&matches_});
  for (const routing::Hit& hit : matches_.hits()) {
    Subscription& subscription = subscriptions_[hit.id];
    if (wants(subscription)) offer(subscription, arrival, hit.run, false);
  }
  for (Session* session : drafted_) {
    const bool withheld = session->outbox.withhold(false);
    consign(*session, lane.lane, arrival, now);
    session->outbox.withhold(withheld);
    session->draft.clear();
  }
  drafted_.clear();
}

void Dispatcher::give_up(const qos::Arrival& arrival, const protocol::Selection& messages,
                         wire::GapCause cause, Instant now) {
  if (messages.empty()) return;
  Sorted lost;
  lost.fresh = messages;
  if (arrival.claims) {
    for (const auto& [group, claimed] : arrival.claims->groups)
      lost.claimed.emplace(group, claimed.shared_with(messages));
  }
  distribute(arrival, lost, [&](Session& session) {
    session.outbox.add_gaps(session.draft, cause, arrival.trail->front(), now);
  });
}

/// The old origin may have died with messages that it had acknowledged. That can take minutes to
/// establish, so a subscriber is told before the publisher's stream goes on over the hole.
void Dispatcher::warn_of_move(qos::RetryFilter::Warned& warned, const qos::Arrival& arrival,
                              Instant now) {
  const Instant moved =
      arrival.born - arrival.stay.age + (arrival.trail->size() > 1 ? birth_error : 0s);
  for (const routing::Hit& hit : matches_.hits()) {
    const Subscription& subscription = subscriptions_[hit.id];
    if (!subscription.restored && subscription.confirmed_at > moved) continue;
    if (!warned.emplace(subscription.session->publisher, subscription.id).second) continue;
    subscription.session->outbox.add(
        wire::GapT{.subscription = subscription.id, .cause = wire::GapCause::publisher_moved}, now);
    wake(*subscription.session);
  }
}

void Dispatcher::draft_ordinary(const qos::Arrival& arrival, const protocol::Selection& messages,
                                bool maybe_seen) {
  if (messages.size() == arrival.wanted.size()) {
    for (const routing::Hit& hit : matches_.hits())
      offer(subscriptions_[hit.id], arrival, hit.run, maybe_seen);
    return;
  }
  for (const wire::Run run : messages.runs()) {
    for (const routing::Hit& hit : matches_.hits()) {
      const std::size_t first = std::max(run.first(), hit.run.first());
      const std::size_t end = std::min(protocol::end_of(run), protocol::end_of(hit.run));
      if (first < end)
        offer(subscriptions_[hit.id], arrival, protocol::run_between(first, end), maybe_seen);
    }
  }
}

void Dispatcher::offer(Subscription& subscription, const qos::Arrival& arrival, wire::Run run,
                       bool maybe_seen) {
  history::Follower* follower = subscription.follower.get();
  if (!arrival.batch->durable()) {
    if (arrival.inherited && !subscription.restored && subscription.confirmed_at > arrival.born)
      return;
    if (follower == nullptr || !follower->replay.until)
      sift(subscription, *arrival.batch, run, maybe_seen);
  } else if (follower != nullptr) {
    const qos::Backlog& backlog = subscription.session->outbox.backlog();
    // Cursors are reset for a loss when the turn ends, and must not move over the hole before then.
    const bool after_loss = std::ranges::any_of(losses_, [&](const auto& loss) {
      return loss.first.empty() || loss.first == arrival.trail->front();
    });
    const bool in_turn =
        !after_loss && !follower->may_overtake(*arrival.batch, arrival.stay.first_sequence);
    const wire::Run taken =
        follower->take_live(arrival.batch->provenance().incarnation(), *arrival.batch, run,
                            in_turn && backlog.bytes() < backlog.window());
    if (taken.count() > 0) return sift_durable(subscription, arrival, taken);
    if (!follower->listed &&
        (fallen_behind_.empty() || fallen_behind_.back().lock().get() != follower))
      fallen_behind_.push_back(subscription.follower);
  }
}

void Dispatcher::sift_durable(Subscription& subscription, const qos::Arrival& arrival,
                              wire::Run run) {
  const protocol::Selection fresh =
      subscription.follower->without_retries(*arrival.batch, arrival.stay, run);
  counters_.duplicates += run.count() - fresh.size();
  for (const wire::Run part : fresh.runs()) sift(subscription, *arrival.batch, part, false);
}

void Dispatcher::deliver_history(Subscription& subscription, LaneId lane,
                                 const qos::Arrival& arrival, Instant now) {
  for (const wire::Run run : arrival.wanted.runs()) sift_durable(subscription, arrival, run);
  consign(*subscription.session, lane, arrival, now);
  subscription.session->draft.clear();
  drafted_.clear();
}

/// Drafts those of the run that the subscription is to get after all.
void Dispatcher::sift(Subscription& subscription, const protocol::Batch& batch, wire::Run run,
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

/// Whether the flood overtook the lane, and the subscription started with this message or a later.
bool Dispatcher::was_given(Subscription& subscription, const protocol::Batch& batch,
                           std::size_t index) const {
  const retained::Entry* entry = retained_.find(batch.message(index).topic);
  if (entry == nullptr || entry->stored > subscription.retained_at.value_or(0)) return false;
  const wire::Provenance& stored = entry->batch->provenance();
  const std::uint64_t offset = batch.provenance().first_offset() + index;
  const bool same_run = stored.incarnation() == batch.provenance().incarnation();
  const history::Follower* follower = subscription.follower.get();
  if (!batch.durable() || follower == nullptr || !(follower->replaying || follower->replay.resumed))
    return same_run && stored.first_offset() >= offset;
  // History is owed whole, and has to end on the newest value.
  const bool is_the_one = same_run && stored.first_offset() == offset;
  subscription.went_back = subscription.went_back || !is_the_one;
  return is_the_one && !subscription.went_back;
}

void Dispatcher::draft_claim(const qos::Arrival& arrival, GroupId group,
                             const protocol::Selection& messages, bool maybe_seen) {
  protocol::Selection placed;
  for (const routing::Hit& hit : groups_.pick(members_[group], messages)) {
    Subscription& member = subscriptions_[hit.id];
    const bool may_repeat_at_qos_0 =
        maybe_seen && member.restored &&
        (member.at_most_once ||
         arrival.batch->message(hit.run.first()).qos == protocol::Qos::at_most_once);
    if (!may_repeat_at_qos_0) draft(member, hit.run);
    placed.add(hit.run);
  }
  if (placed.size() == messages.size()) return;
  unclaimed_.emplace_back(arrival).claims =
      std::make_shared<const qos::Claims>(qos::Claims{{{group, messages.without(placed)}}});
}

void Dispatcher::draft(Subscription& subscription, wire::Run run) {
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

void Dispatcher::wake(Session& session) {
  if (session.connection == ConnectionId::none) {
    session.edge->handle_unattended(session);
  } else {
    connections_.wake(session.connection);
  }
}

void Dispatcher::charge(Session& session, LaneId lane, const qos::Arrival& arrival,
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
  if (arrival.terms.budgeted()) session.usage.require({provenance.origin(), arrival.terms.budget});
}

void Dispatcher::consign(Session& session, LaneId lane, const qos::Arrival& arrival, Instant now) {
  for (std::span<const wire::Target> rest = session.draft; !rest.empty();) {
    const auto targets = rest.first(std::min(rest.size(), max_targets));
    rest = rest.subspan(targets.size());

    protocol::Selection wanted;
    std::uint64_t deliveries = 0;
    for (const wire::Target& target : targets) {
      wanted.add(target.run());
      deliveries += target.run().count();
    }
    const bool grouped =
        arrival.claims != nullptr &&
        subscriptions_.find(session, targets[0].subscription())->group != GroupId::none;
    if (session.parked && !grouped && !arrival.batch->durable()) {
      if (session.parked->want(wanted)) keepers_.push_back(session.parked.get());
      continue;
    }
    charge(session, lane, arrival, wanted);
    protocol::BatchPtr batch = protocol::Batch::trimmed(arrival.batch, wanted);
    Consignment consignment{{std::move(batch), std::move(wanted), arrival.born, arrival.trail,
                             arrival.stay, arrival.terms},
                            {targets.begin(), targets.end()},
                            false,
                            lane};
    consignment.fleeting = session.stored && is_fleeting(session, consignment);
    bool kept = true;
    // A follower looks for room before it moves on.
    if (arrival.batch->durable() && !grouped) {
      session.outbox.put(std::move(consignment), now);
    } else {
      if (session.honours_expiry) counters_.expired += session.outbox.make_room(consignment, now);
      kept = session.outbox.add(std::move(consignment), now);
    }
    (kept ? counters_.delivered : counters_.dropped_for_client) += deliveries;
  }
}

/// A durable message at QoS 0 is stored all the same, or its log would give it again.
bool Dispatcher::is_fleeting(const Session& session, const Consignment& consignment) {
  const protocol::Batch& batch = *consignment.arrival.batch;
  return std::ranges::all_of(consignment.targets, [&](const wire::Target& target) {
    if (subscriptions_.find(session, target.subscription())->at_most_once) return true;
    const auto indexes =
        std::views::iota(std::size_t{target.run().first()}, protocol::end_of(target.run()));
    return !batch.durable() && std::ranges::all_of(indexes, [&](std::size_t index) {
      return batch.message(index).qos == protocol::Qos::at_most_once;
    });
  });
}

std::size_t Dispatcher::deliver_retained(Subscription& subscription, Instant now) {
  std::size_t searched = 0;
  subscription.retained_at = retained_.changes();
  retained_.for_each(subscription.pattern, now, [&](const retained::Entry& entry) {
    ++searched;
    fields_.load(entry.message(), entry.batch->taken());
    if (!subscription.filter || subscription.filter->accepts(fields_)) {
      consign_retained(subscription, entry, now);
    }
  });
  return searched;
}

void Dispatcher::deliver_missed(const retained::Entry& entry, bool replaces, Instant now) {
  // A deletion is news only to those who may have been given what it deletes.
  if (!entry.live(now) && !(replaces && entry.message().payload.empty())) return;
  find_matches(*entry.batch, entry.batch->present(), {&matches_});
  for (const routing::Hit& hit : matches_.hits()) {
    Subscription& subscription = subscriptions_[hit.id];
    if (subscription.retained_at) consign_retained(subscription, entry, now);
  }
}

void Dispatcher::consign_retained(Subscription& subscription, const retained::Entry& entry,
                                  Instant now) {
  Session& session = *subscription.session;
  if ((subscription.no_local && session.has_published(*entry.batch)) ||
      !session.rights->allows(Action::subscribe, entry.message().topic)) {
    return;
  }
  subscription.started = true;
  const bool kept =
      session.outbox.add({{entry.batch, entry.batch->present(), entry.born, entry.trail},
                          {{subscription.id, protocol::run_of(0)}},
                          true},
                         now, retained_.bytes());
  ++(kept ? counters_.delivered : counters_.dropped_for_client);
  wake(session);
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
  report(loss, [](const Subscription& /*any*/) { return true; }, now);
}

void Dispatcher::report(const qos::Loss& loss,
                        const std::function<bool(const Subscription&)>& concerns, Instant now) {
  wire::GapT gap{.cause = loss.cause, .count = loss.count, .origin = std::string(loss.origin)};
  // Results that were never published are in no log.
  const bool in_transit = loss.cause != wire::GapCause::query_loss;
  if (in_transit) losses_.emplace(loss.origin, loss.pattern);
  for (const Subscription& subscription : subscriptions_.slots()) {
    const bool repaired =
        in_transit && subscription.follower &&
        (loss.durable || subscription.follower->durable || subscription.follower->replay.until);
    if (!subscription.started || repaired || (loss.unlikely && subscription.trusting) ||
        (!loss.pattern.empty() && !protocol::overlap(loss.pattern, subscription.pattern)) ||
        !concerns(subscription)) {
      continue;
    }
    gap.subscription = subscription.id;
    subscription.session->outbox.add(gap, now);
    wake(*subscription.session);
  }
}

void Dispatcher::report(Session& session, wire::GapT gap, Instant now) {
  for (const auto& [id, slot] : session.subscriptions) {
    gap.subscription = id;
    session.outbox.add(gap, now);
  }
  wake(session);
}

}  // namespace plait::broker
