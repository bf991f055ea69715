#include "broker/core/deliver/screening.hpp"

#include "protocol/topic.hpp"

namespace plait::broker {
namespace {

/// An item's results are passed on early once they have this many.
constexpr std::size_t enough_targets = 4096;
constexpr std::size_t candidates_per_step = 16;
/// One of so many filters is not in the cache, and takes this many times as long.
constexpr std::size_t cold_filter = 3;
/// Of a payload that is parsed.
constexpr std::size_t bytes_per_step = 128;

}  // namespace

bool Screening::takes(Session& session, const qos::Arrival& arrival) {
  watch(session);
  if (!arrival.batch->durable()) return true;
  bool& overrun = session.filters->overrun;
  overrun = overrun || session.outbox.unmatched_bytes() >= session.outbox.backlog().buffer();
  return !overrun;
}

void Screening::advance(Instant now) {
  for (qos::Slice slice; !turns_.empty() && !slice.over(); turns_.pop_front()) {
    const PublisherId id = turns_.front();
    Session* session = subscriptions_.session(id);
    if (session != nullptr && work(*session, jobs_.at(id), slice, now)) {
      turns_.push_back(id);
    } else {
      jobs_.erase(id);
    }
  }
}

Subscription* Screening::own_filter(const Session& session, routing::MatchIndex::Id slot) {
  Subscription& subscription = subscriptions_[slot];
  return subscription.session == &session && subscription.own ? &subscription : nullptr;
}

bool Screening::work(Session& session, Job& job, qos::Slice& slice, Instant now) {
  slice.spend(qos::Slice::per_batch);
  for (; !job.skipped.empty(); job.skipped.pop_back(), slice.spend(4)) {
    if (slice.over()) return true;
    if (const Subscription* subscription = own_filter(session, job.skipped.back()))
      durable_.handle_skipped(*subscription);
  }
  const Outbox::Slot* slot = session.outbox.first_unmatched();
  if (slot == nullptr) {
    if (session.filters && std::exchange(session.filters->overrun, false))
      job.skipped = session.filters->slots;
    return !job.skipped.empty();
  }
  const LaneId lane = std::get<QueuedDelivery>(slot->item).lane;
  const qos::Arrival arrival = std::get<QueuedDelivery>(slot->item).arrival;
  if (job.number != slot->number || job.all.size() != arrival.wanted.size())
    job = {slot->number, arrival.wanted};

  const bool finished = screen_some(session, arrival, job, slice);
  fan_out_.flush([&](Session&) {
    // Cursors have moved, so what they gave cannot wait for the rest.
    if (arrival.batch->durable()) {
      fan_out_.enqueue(session, lane, arrival, now);
    } else {
      job.targets.insert(job.targets.end(), session.draft.begin(), session.draft.end());
    }
    if (arrival.terms.slows_publishers() && !arrival.batch->durable())
      holds_.handle_delivery(session, {arrival.batch->provenance().incarnation(), lane}, arrival,
                             now);
  });
  if (!finished) return true;
  for (const wire::Target& target : job.targets) counters_.delivered += target.run().count();
  session.outbox.resolve(job.done, fan_out_.pack(session, lane, arrival, job.targets), now);
  fan_out_.wake(session);
  job = {};
  return true;
}

bool Screening::screen_some(Session& session, const qos::Arrival& arrival, Job& job,
                            qos::Slice& slice) {
  for (protocol::Selection left = job.all.without(job.done); !left.empty();
       left = left.without_first(1)) {
    if (!job.found && job.targets.size() + session.draft.size() >= enough_targets) break;
    if (slice.over()) return false;
    const std::size_t index = left.first();
    const protocol::MessageView message = arrival.batch->message(index);
    fields_.load(*arrival.batch, index);
    slice.spend(message.payload.size() / bytes_per_step);
    if (!std::exchange(job.found, true)) find_candidates(session, message.topic, job, slice);
    for (bool first = true; !job.candidates.empty(); job.candidates.pop_back(), first = false) {
      if (slice.over() && !first) return false;
      Subscription* subscription = own_filter(session, job.candidates.back());
      // A durable cursor knows what it has had.
      if (subscription == nullptr ||
          (!arrival.batch->durable() &&
           job.number <= session.filters->after[subscription->own.value_or(0)]))
        continue;
      slice.spend(cold_filter * subscription->weight() *
                  routing::steps_per_filter(message.payload));
      if (!subscription->filter || subscription->filter->accepts(fields_))
        screen(*subscription, arrival, index);
    }
    job.found = false;
    job.done.add(protocol::run_of(index));
  }
  return true;
}

void Screening::find_candidates(Session& session, std::string_view topic, Job& job,
                                qos::Slice& slice) {
  OwnFilters* filters = session.filters.get();
  if (filters == nullptr || !filters->index) return;
  filters->index->find_candidates(topic, fields_, job.candidates);
  slice.spend(1 + job.candidates.size() / candidates_per_step);
  // Some may have been found twice.
  if (!std::ranges::is_sorted(job.candidates)) std::ranges::sort(job.candidates);
  job.candidates.erase(std::ranges::unique(job.candidates).begin(), job.candidates.end());
  for (routing::MatchIndex::Id& id : job.candidates) id = filters->slots[id];
}

void Screening::screen(Subscription& subscription, const qos::Arrival& arrival, std::size_t index) {
  if (!protocol::matches(subscription.pattern, arrival.batch->message(index).topic)) return;
  if (arrival.batch->durable())
    return durable_.offer(subscription, arrival, protocol::run_of(index));
  fan_out_.offer(subscription, arrival, protocol::run_of(index),
                 arrival.inherited || arrival.epoch.retry);
}

}  // namespace plait::broker
