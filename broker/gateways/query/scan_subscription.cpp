#include "broker/gateways/query/scan_subscription.hpp"

#include "query_layer/cluster/field_report.hpp"
#include "query_layer/recovery/series.hpp"

namespace plait::broker::query {

namespace {

/// What takes a row back has to come even if it fails the filter, and so has what is to be
/// rejected.
std::string filter_at_sources(const query_layer::Scan& scan) {
  const bool rejects = scan.tells_unreadable &&
                       std::ranges::count(scan.filter->fields(), protocol::Field::Source::message,
                                          &protocol::Field::source) > 0;
  return fmt::format("({}) OR $amends = TRUE{}", scan.filter->text(),
                     rejects ? " OR $unreadable = TRUE" : "");
}

std::optional<query_layer::News> news_in(const Outbox::Item& item) {
  if (const auto* queued = std::get_if<QueuedDelivery>(&item)) {
    const protocol::BatchPtr& batch = queued->arrival.batch;
    const wire::Provenance& provenance = batch->provenance();
    return query_layer::Messages{batch->holds_results()
                                     ? query_layer::source_of_results(provenance.publisher())
                                     : query_layer::Source{provenance.origin(), queued->lane},
                                 batch, queued->arrival.wanted, queued->retained};
  }
  const auto* gap = std::get_if<wire::GapT>(&item);
  if (gap == nullptr || gap->cause == wire::GapCause::unreachable) return std::nullopt;
  return query_layer::Loss{gap->count};
}

}  // namespace

ScanSubscription::ScanSubscription(SessionManager& manager, query_layer::Watermarks& watermarks,
                                   Session session, const Request& request, Listener listener,
                                   Instant now)
    : manager_(manager),
      watermarks_(watermarks),
      session_(std::move(session)),
      listener_(std::move(listener)) {
  session_.listener = this;
  const query_layer::Scan& scan = request.scan;
  if (scan.clock) watch_ = {scan.pattern, scan.clock->text()};
  if (scan.filter) watch_time();
  // Without watermarks the scan needs every message to tell the time, and filters them itself.
  const bool pushed_down =
      scan.filter && (!scan.clock || (watching_ && watermarks.from_every_origin()));
  Wanted wanted{.interest = {scan.pattern, pushed_down ? filter_at_sources(scan) : ""},
                .retained = request.retained};
  wanted.reads = query_layer::fields_read_by(scan);
  if (request.start) wanted.replay = {request.start->from, request.start->until};
  try {
    manager.subscribe(session_, SubscriptionId{1}, std::move(wanted), now);
  } catch (const protocol::InputError&) {
    if (watching_) watermarks.stop_listening(watch_, *watching_);
    throw;
  }
  broker::Subscription& made = subscription();
  made.trusting = true;
  made.started = made.started || request.started;
  // A hub keeps the messages of an edge's queries while that restarts.
  if (request.resumes) made.started = made.restored = true;
  if (!request.continues) return;
  made.confirmed_at = now;
  made.reader->replaying = *request.continues;
}

ScanSubscription::~ScanSubscription() {
  if (watching_) watermarks_.stop_listening(watch_, *watching_);
  manager_.end(session_, {}, false);
}

void ScanSubscription::watch_time() {
  if (!watching_ && !watch_.clock.empty())
    watching_ = watermarks_.listen(watch_, listener_.on_watermark);
}

std::optional<query_layer::News> ScanSubscription::take(Instant now) {
  Outbox& outbox = session_.outbox;
  while (const Outbox::Item* item = outbox.take(now)) {
    std::optional<query_layer::News> news = news_in(*item);
    outbox.consume(outbox.written(), now);
    if (news) return news;
  }
  outbox.handle_drained(now);
  return std::nullopt;
}

ScanSubscription::Status ScanSubscription::status() const {
  const Outbox& outbox = session_.outbox;
  const broker::Subscription& held = subscription();
  const auto* next = outbox.has_unwritten()
                         ? std::get_if<QueuedDelivery>(&outbox.at(outbox.written() + 1))
                         : nullptr;
  return {.queued = outbox.added(),
          .taken = outbox.written(),
          .bytes = outbox.backlog().bytes(),
          .oldest = next != nullptr && !next->retained ? next->arrival.born : never,
          .lagging = outbox.backlog().stuck(),
          .fresh = held.fresh,
          .filtered = held.filter != nullptr};
}

query_layer::History ScanSubscription::history() const {
  const durable::LogReader* reader = subscription().reader.get();
  if (reader == nullptr) return {};
  query_layer::History read{{}, reader->durable, reader->replaying, reader->finished()};
  for (const auto& [log, cursor] : reader->cursors) {
    read.logs.push_back({log,
                         {protocol::broker_id(cursor.origin), cursor.lane},
                         cursor.origin,
                         cursor.behind(),
                         cursor.caught_up,
                         cursor.finished,
                         cursor.stranded,
                         cursor.searched,
                         cursor.left});
  }
  return read;
}

protocol::Position ScanSubscription::position(protocol::Position taken) const {
  const broker::Subscription& held = subscription();
  if (held.reader && !session_.outbox.has_unwritten()) taken = held.reader->position();
  taken.complete(manager_.start_of(held));
  return taken;
}

}  // namespace plait::broker::query
