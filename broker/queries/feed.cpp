#include "broker/queries/feed.hpp"

namespace plait::broker::queries {

Feed::Feed(const Services& services, query_layer::Dataflow& dataflow, FeedId id, RightsPtr rights,
           std::set<FeedId>& stirred, Instant now)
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
         .retained = scan.retained},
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
  while (dataflow_.has_room(id_)) {
    const Outbox::Item* item = outbox.take(now);
    if (item == nullptr) {
      outbox.handle_drained(now);
      push_marks(now);
      return marks_.empty() && lagging_ == outbox.backlog().lagging();
    }
    if (const auto* consignment = std::get_if<Consignment>(item)) {
      const qos::Arrival& arrival = consignment->arrival;
      const query_layer::Source source{arrival.batch->provenance().origin(), consignment->lane};
      dataflow_.push(
          id_, query_layer::Messages{source, arrival.batch, arrival.wanted, consignment->retained},
          now);
    } else if (const auto* gap = std::get_if<wire::GapT>(item)) {
      dataflow_.push(id_, query_layer::Loss{gap->count}, now);
    }
    outbox.consume(outbox.written(), now);
  }
  push_marks(now);
  return false;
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
  if (timed_ && !session_.outbox.has_unwritten() && dataflow_.wants_ticks(id_))
    dataflow_.push(id_, tick, now);
}

Instant Feed::behind_since() const {
  const Outbox& outbox = session_.outbox;
  const auto* next =
      outbox.has_unwritten() ? std::get_if<Consignment>(&outbox.at(outbox.written() + 1)) : nullptr;
  return next != nullptr && !next->retained ? next->arrival.born : never;
}

}  // namespace plait::broker::queries
