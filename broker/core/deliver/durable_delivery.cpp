#include "broker/core/deliver/durable_delivery.hpp"

#include "broker/core/durable/named_positions.hpp"

namespace plait::broker::durable {
namespace {

constexpr Duration absent_interval = 100ms;
constexpr std::size_t readers_per_turn = 1024;

/// After a rollback, a closed log can turn out to have more than its reader got, or to have a hole.
bool stays_finished(const Cursor& cursor, const LogRecord& was, const LogRecord& record) {
  return cursor.finished && !record.open() && was.cut_short == record.cut_short &&
         (!record.rolled_back || cursor.next >= record.known_end());
}

}  // namespace

void DurableDelivery::begin_turn(Now now) {
  now_ = now;
  follow_directory(now);
  follow_link_state();
  for (const routing::MatchIndex::Id slot : subscriptions_.take_added()) {
    Subscription& subscription = subscriptions_[slot];
    if (subscription.session == nullptr) continue;
    if (subscription.reader) begin(subscription);
    equip(subscription, now);
  }
}

void DurableDelivery::begin(Subscription& subscription) {
  LogReader& reader = *subscription.reader;
  reader.summary_version = summary_.version();
  for (auto& [log, cursor] : reader.cursors) pager_.reset(cursor);
  list(subscription.reader);
  if (!reader.starting) return;
  reader.start = reader.replay.from;
  if (!reader.replay.name.empty()) resume_name(reader);
  const protocol::Position& start = reader.start;
  if (start.since && !start.approximate && *start.since <= now_.wall)
    reader.began = now_.steady - (now_.wall - *start.since);
}

void DurableDelivery::resume_name(LogReader& reader) {
  try {
    const auto saved =
        saved_position(overlay_, reader.session->rights->login().user, reader.replay.name);
    if (!saved) return;
    if (!std::exchange(reader.replay.resumed, true)) reader.start = {};
    reader.start.complete(*saved);
    reader.replay.from = reader.start;
  } catch (const protocol::InputError&) {
    // A newer release wrote it. To start from the beginning loses nothing.
    reader.start = protocol::Position::parse("earliest");
  }
}

void DurableDelivery::equip(Subscription& subscription, Now now) {
  if (subscription.group != GroupId::none || subscription.session->relay != nullptr) return;
  LogReaderPtr& reader = subscription.reader;
  for (const auto& [log, record] : records_) {
    if ((reader && reader->cursors.contains(log)) ||
        !protocol::overlap(record.pattern, subscription.pattern))
      continue;
    if (!reader) {
      reader = std::make_shared<LogReader>(LogReader{subscription.session, subscription.id, {}});
      reader->summary_version = summary_.version();
      if (subscription.confirmed_at != never) {
        reader->start = {.since = now.wall - (now.steady - subscription.confirmed_at),
                         .approximate = true};
        reader->began = subscription.confirmed_at;
        reader->starting = false;
      }
    }
    const std::uint64_t policy = protocol::stable_hash(record.pattern);
    Cursor cursor{record.origin, LaneId{record.open() ? policy : static_cast<std::uint64_t>(log)}};
    if (const auto known = reader->start.next.find(log); known != reader->start.next.end())
      cursor.next = known->second;
    cursor.earlier = reader->start.earlier(log);
    cursor.reached = reader->start.reached(log);
    const auto is_successor = [&](const auto& known) {
      const auto other = records_.find(known.first);
      return other != records_.end() && other->second.open() &&
             other->second.origin == cursor.origin;
    };
    const bool concerned = cursor.next || (record.rolled_back && reader->start.since);
    cursor.established = cursor.may_lack_branch =
        record.open() || (concerned && std::ranges::none_of(reader->start.next, is_successor));
    cursor.by_age = !reader->starting && !reader->replay.until;
    reader->cursors.emplace(log, std::move(cursor));
    const auto shares_topics = [&pattern = record.pattern](const auto& known) {
      return protocol::overlap(known.second.pattern, pattern);
    };
    if (std::ranges::any_of(reader->policies, shares_topics)) reader->watch_epochs();
    reader->policies[log] = {record.pattern, policy};
    list(reader);
  }
  if (reader) reader->durable = all_durable(subscription.pattern);
}

void DurableDelivery::handle_restored() {
  for (const Subscription& subscription : subscriptions_.slots()) {
    if (subscription.restored && subscription.reader)
      subscription.reader->durable = all_durable(subscription.pattern);
  }
}

bool DurableDelivery::all_durable(std::string_view pattern) {
  return std::ranges::any_of(directory_.logs(), [&](const auto& entry) {
    const LogRecord& record = entry.second;
    const auto excepts = [&](const qos::Policy& policy) {
      return policy.delivery != qos::Delivery::durable &&
             protocol::overlap(policy.pattern, pattern) &&
             !protocol::more_specific(record.pattern, policy.pattern);
    };
    return record.open() && protocol::covers(record.pattern, pattern) &&
           std::ranges::none_of(lanes_.policies(), excepts);
  });
}

void DurableDelivery::follow_directory(Now now) {
  if (std::exchange(followed_, directory_.version() + 1) == directory_.version() + 1) return;
  const std::map<LogId, LogRecord> old = std::exchange(records_, directory_.logs());
  if (old.empty() && records_.empty()) return;
  link_state_version_ = 0;
  for (Subscription& subscription : subscriptions_.slots()) {
    // A subscription that has only just been added gets its cursors after begin().
    if (subscription.session == nullptr || subscription.fresh) continue;
    equip(subscription, now);
    if (!subscription.reader) continue;
    for (auto& [log, cursor] : subscription.reader->cursors) {
      const auto record = records_.find(log);
      const auto was = old.find(log);
      const bool same =
          record != records_.end() && was != old.end() && was->second == record->second;
      // A live cursor needs no holder, and has to keep its order with the topic's next lane. But a
      // rolled-back origin has not given it what the copies hold, nor word of what is lost.
      const bool rolled_back = record != records_.end() && record->second.rolled_back;
      if (same || (cursor.live != Incarnation::none && !rolled_back)) continue;
      pager_.reset(cursor);
      cursor.finished = record == records_.end() ||
                        (was != old.end() && stays_finished(cursor, was->second, record->second));
      fan_out_.wake(*subscription.session);
      list(subscription.reader);
    }
  }
}

void DurableDelivery::follow_link_state() {
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  if (std::exchange(link_state_version_, link_state.version()) == link_state.version()) return;
  std::map<std::string, Incarnation> incarnations;
  for (const auto& [log, record] : records_) {
    for (const std::string& name : record.holders) {
      const BrokerId broker = protocol::broker_id(name);
      incarnations[name] =
          link_state.reachable(broker) ? link_state.incarnation_of(broker) : Incarnation::none;
    }
  }
  for (const auto& [name, was] : std::exchange(incarnations_, incarnations)) {
    if (const auto now = incarnations.find(name); now != incarnations.end() && now->second != was)
      reset(name);
  }
}

void DurableDelivery::reset(std::string_view origin, std::string_view pattern) {
  for (const Subscription& subscription : subscriptions_.slots()) {
    if (!subscription.reader || subscription.session == nullptr) continue;
    for (auto& [log, cursor] : subscription.reader->cursors) {
      const auto record = records_.find(log);
      if (record == records_.end() || (!pattern.empty() && pattern != record->second.pattern))
        continue;
      const bool reads_copy = cursor.live == Incarnation::none && record->second.is_kept_by(origin);
      if (!origin.empty() && origin != cursor.origin && !reads_copy) continue;
      pager_.reset(cursor);
      list(subscription.reader);
    }
  }
}

void DurableDelivery::handle_loss(const qos::Loss& loss) {
  // The lanes from an edge's hubs carry the logs of all origins.
  if (loss.origin == protocol::hubs_name) {
    losses_.emplace();
  } else {
    losses_.emplace(loss.origin, loss.pattern);
  }
}

void DurableDelivery::handle_skipped(const Subscription& subscription) {
  if (!subscription.reader) return;
  for (auto& [log, cursor] : subscription.reader->cursors) pager_.reset(cursor);
  list(subscription.reader);
}

void DurableDelivery::list(const LogReaderPtr& reader) {
  if (!std::exchange(reader->listed, true)) listed_.push_back(reader);
}

void DurableDelivery::handle_arrival(const qos::Arrival& arrival) {
  if (arrival.for_groups_only() || arrival.inherited || arrival.epoch.retry) return;
  const wire::Place& place = arrival.batch->place();
  pager_.note_unseen(place.log(), place.first_offset() + arrival.wanted.first());
}

void DurableDelivery::offer(Subscription& subscription, const qos::Arrival& arrival,
                            wire::Run run) {
  LogReader* reader = subscription.reader.get();
  if (reader == nullptr) return;
  const Outbox& outbox = subscription.session->outbox;
  // Cursors are reset for a loss when the turn ends, and must not move over the hole before then.
  const bool after_loss = std::ranges::any_of(losses_, [&](const auto& loss) {
    return loss.first.empty() || loss.first == arrival.trail->front();
  });
  const bool in_turn =
      !after_loss && !reader->may_overtake(*arrival.batch, arrival.epoch.first_sequence);
  const wire::Run taken = reader->take_live(
      arrival.batch->provenance().incarnation(), *arrival.batch, run,
      in_turn && (subscription.latest ? outbox.has_room_for_latest()
                                      : outbox.backlog().bytes() - outbox.unmatched_bytes() <
                                            outbox.backlog().window()));
  if (taken.count() > 0) return fan_out_.sift_durable(subscription, arrival, taken);
  if (!reader->listed && (fallen_behind_.empty() || fallen_behind_.back().lock().get() != reader))
    fallen_behind_.push_back(subscription.reader);
}

void DurableDelivery::advance(Now now) {
  for (const auto& [origin, pattern] : std::exchange(losses_, {})) {
    if (!records_.empty()) reset(origin, pattern);
  }
  for (const std::weak_ptr<LogReader>& each : std::exchange(fallen_behind_, {})) {
    if (const LogReaderPtr reader = lock_alive(each)) list(reader);
  }
  if (!absent_.empty() && now.steady >= absent_at_ && left_in_round_ == 0) {
    absent_at_ = now.steady + std::max<Duration>(absent_interval, 10us * absent_.size());
    std::ranges::move(std::exchange(absent_, {}), std::back_inserter(listed_));
  }
  pager_.sweep();
  wake_at_ = never;
  const bool long_list = listed_.size() > readers_per_turn;
  if (left_in_round_ == 0 || !long_list) {
    left_in_round_ = listed_.size();
    // What happens during a long round may concern those that it has passed.
    next_round_ = long_list ? now.steady + absent_interval : never;
  }
  const auto blocked = [&] { return long_list && pager_.saturated(); };
  for (std::size_t seen = 0; left_in_round_ > 0 && seen < readers_per_turn && !blocked();
       ++seen, --left_in_round_) {
    const LogReaderPtr reader = lock_alive(listed_.front());
    listed_.pop_front();
    if (!reader) continue;
    next_round_ = std::min(next_round_, pager_.attend(reader, now));
    if (reader->starting && !reader->saving) finish_start(reader, now);
    reader->listed = reader->starting || reader->behind();
    if (!reader->listed) continue;
    if (reader->session->presence == Presence::away) {
      absent_.push_back(reader);
    } else {
      listed_.push_back(reader);
    }
  }
  if (!blocked()) wake_at_ = std::min(wake_at_, left_in_round_ > 0 ? now.steady : next_round_);
  if (!absent_.empty() && left_in_round_ == 0) wake_at_ = std::min(wake_at_, absent_at_);
}

void DurableDelivery::finish_start(const LogReaderPtr& reader, Now now) {
  const auto settled = [](const auto& entry) {
    return entry.second.next || entry.second.finished || entry.second.stranded;
  };
  protocol::Position& start = reader->start;
  if (!start.since) {
    if (!std::ranges::all_of(reader->cursors, settled)) return;
    start.since = now.wall;
    start.approximate = true;
    reader->began = now.steady;
    for (const auto& [log, cursor] : reader->cursors) {
      if (!cursor.next) start.note_older(log);
    }
  }
  // A cursor that rests has found that its start lies in the future.
  const auto placed = [&](const auto& entry) {
    return settled(entry) || entry.second.resting_until != Instant();
  };
  if (reader->seeks_start() && !std::ranges::all_of(reader->cursors, placed)) return;
  const auto confirm = [this, weak = std::weak_ptr(reader)](const std::string& /*failure*/) {
    const LogReaderPtr alive = lock_alive(weak);
    if (!alive) return;
    alive->starting = false;
    subscriptions_.request_confirmation(*subscriptions_.find(*alive->session, alive->id));
    fan_out_.wake(*alive->session);
    wake_at_ = {};
  };
  const std::string& name = reader->replay.name;
  const std::string& user = reader->session->rights->login().user;
  reader->saving = true;
  try {
    if (name.empty() || saved_position(overlay_, user, name)) return confirm({});
    save_position(overlay_, user, name, start, now.wall);
    metadata_.when_saved(confirm);
  } catch (const protocol::InputError& error) {
    reader->session->listener->handle_revoked(*reader->session, reader->id, error.what());
    subscriptions_.remove(*subscriptions_.find(*reader->session, reader->id));
  }
}

protocol::Position DurableDelivery::start_of(const Subscription& subscription) const {
  if (subscription.reader) return subscription.reader->start;
  return {.since = now_.wall - (now_.steady - std::min(subscription.confirmed_at, now_.steady)),
          .approximate = true};
}

}  // namespace plait::broker::durable
