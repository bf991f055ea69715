#include "broker/queries/feed.hpp"

namespace plait::broker::queries {

Feed::Feed(const Services& services, query_layer::Dataflow& dataflow, FeedId id, RightsPtr rights,
           std::optional<history::Replay> replay, std::set<FeedId>& stirred, Instant now)
    : services_(services),
      dataflow_(dataflow),
      id_(id),
      stirred_(stirred),
      session_(services.open_session(*this, std::move(rights), "a query")),
      timed_(dataflow.scan_of(id).clock != nullptr) {
  const query_layer::Scan& scan = dataflow.scan_of(id);
  if (scan.filter && timed_) {
    routing::Watch watch{scan.pattern, scan.clock->text()};
    if (watch.clock.size() <= routing::max_clock_size && services.summary.watches().add(watch))
      watch_ = std::move(watch);
  }
  // Without marks, only the messages themselves can tell the time. The scan filters them anyway.
  const bool pushed_down = scan.filter && (!timed_ || watch_);
  try {
    services.switchboard.subscribe(
        session_, SubscriptionId{1},
        {.interest = {scan.pattern, pushed_down ? scan.filter->text() : ""},
         .retained = scan.retained && !(replay && replay->until),
         .replay = std::move(replay)},
        now);
  } catch (const protocol::InputError&) {
    if (watch_) services.summary.watches().remove(*watch_);
    throw;
  }
}

Feed::~Feed() {
  if (watch_) services_.summary.watches().remove(*watch_);
  services_.switchboard.end(session_, {}, false);
  stirred_.erase(id_);
}

void Feed::handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                            const std::vector<std::string>& unreachable) {
  confirmation_ = unreachable;
  stirred_.insert(id_);
}

void Feed::add(const query_layer::Mark& mark) {
  // It would run ahead of the messages that are still to be fetched.
  if (follower() != nullptr && (follower()->behind() || follower()->replay.until)) return;
  marks_.insert_or_assign(mark.source, std::pair(session_.outbox.added(), mark.time));
  stirred_.insert(id_);
}

bool Feed::pump(Instant now) {
  Outbox& outbox = session_.outbox;
  outbox.advance(now);
  if (const bool lagging = outbox.backlog().lagging();
      std::exchange(lagging_, lagging) != lagging) {
    dataflow_.set_lagging(id_, lagging);
  }
  if (now < held_until_) return false;
  if (suspects_loss_ && !subscription().fresh) {
    suspects_loss_ = false;
    if (!follower()->durable) dataflow_.push(id_, query_layer::Loss{0}, now);
  }
  announce_logs(now);
  while (dataflow_.has_room(id_)) {
    const Outbox::Item* item = outbox.take(now);
    if (item == nullptr) {
      outbox.handle_drained(now);
      push_marks(now);
      retire_logs(now);
      return marks_.empty() && lagging_ == outbox.backlog().lagging();
    }
    push(*item, now);
    outbox.consume(outbox.written(), now);
  }
  push_marks(now);
  return false;
}

void Feed::push(const Outbox::Item& item, Instant now) {
  if (const auto* consignment = std::get_if<Consignment>(&item)) {
    const protocol::BatchPtr& batch = consignment->arrival.batch;
    const protocol::Selection& wanted = consignment->arrival.wanted;
    dataflow_.push(id_,
                   query_layer::Messages{{batch->provenance().origin(), consignment->lane},
                                         batch,
                                         wanted,
                                         consignment->retained},
                   now);
    if (batch->durable())
      position_.pass(batch->place().log(), batch->place().first_offset() + wanted.end());
  } else if (const auto* gap = std::get_if<wire::GapT>(&item);
             gap != nullptr && gap->cause != wire::GapCause::unreachable) {
    dataflow_.push(id_, query_layer::Loss{gap->count}, now);
  }
}

/// Logs are read side by side, each at its own pace, so none may close a window before all have
/// begun.
void Feed::announce_logs(Instant now) {
  if (!timed_ || follower() == nullptr || !follower()->replaying) return;
  for (const auto& [log, cursor] : follower()->cursors) {
    if (!announced_.insert(log).second) continue;
    expected_.insert(log);
    dataflow_.push(id_,
                   query_layer::Mark{{protocol::broker_id(cursor.origin), cursor.lane},
                                     query_layer::expected_time},
                   now);
  }
}

void Feed::retire_logs(Instant now) {
  std::erase_if(expected_, [&](LogId log) {
    const history::Cursor& cursor = follower()->cursors.at(log);
    if (follower()->replay.until ? !cursor.finished : !cursor.caught_up) return false;
    dataflow_.push(
        id_, query_layer::Quiet{{protocol::broker_id(cursor.origin), cursor.lane}, cursor.finished},
        now);
    return true;
  });
  if (follower() != nullptr && follower()->finished() && confirmation_ &&
      !std::exchange(ended_, true))
    dataflow_.push(id_, query_layer::End(), now);
}

protocol::Position Feed::position() const {
  const bool all_taken = follower() != nullptr && !session_.outbox.has_unwritten();
  protocol::Position position = all_taken ? follower()->position() : position_;
  position.complete(services_.followers.start_of(subscription()));
  return position;
}

void Feed::push_marks(Instant now) {
  std::erase_if(marks_, [&](const auto& entry) {
    const auto [serial, time] = entry.second;
    if (serial > session_.outbox.written() || !dataflow_.has_room(id_)) return false;
    dataflow_.push(id_, query_layer::Mark{entry.first, time}, now);
    return true;
  });
}

void Feed::tick(const query_layer::Tick& tick, Instant now) {
  if (!timed_ || now < held_until_ || session_.outbox.has_unwritten() ||
      !dataflow_.wants_ticks(id_))
    return;
  // While it has history to fetch, its sources are not silent.
  const auto is_reading = [&](const auto& entry) {
    const history::Cursor& cursor = entry.second;
    return cursor.behind() && (!cursor.stranded || (follower()->replaying && !cursor.caught_up));
  };
  if (follower() == nullptr ||
      (!follower()->replay.until && std::ranges::none_of(follower()->cursors, is_reading)))
    dataflow_.push(id_, tick, now);
}

Instant Feed::behind_since() const {
  const Outbox& outbox = session_.outbox;
  const auto* next =
      outbox.has_unwritten() ? std::get_if<Consignment>(&outbox.at(outbox.written() + 1)) : nullptr;
  return next != nullptr && !next->retained ? next->arrival.born : never;
}

}  // namespace plait::broker::queries
