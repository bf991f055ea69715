#include "broker/queries/tap.hpp"

#include "query_layer/recovery/series.hpp"

namespace plait::broker::queries {
namespace {

std::optional<query_layer::News> news_in(const Outbox::Item& item) {
  if (const auto* consignment = std::get_if<Consignment>(&item)) {
    const protocol::BatchPtr& batch = consignment->arrival.batch;
    const wire::Provenance& provenance = batch->provenance();
    return query_layer::Messages{batch->holds_results()
                                     ? query_layer::source_of_results(provenance.publisher())
                                     : query_layer::Source{provenance.origin(), consignment->lane},
                                 batch, consignment->arrival.wanted, consignment->retained};
  }
  const auto* gap = std::get_if<wire::GapT>(&item);
  if (gap == nullptr || gap->cause == wire::GapCause::unreachable) return std::nullopt;
  return query_layer::Loss{gap->count};
}

}  // namespace

Tap::Tap(const Services& services, const query_layer::Scan& scan, RightsPtr rights,
         std::optional<history::Replay> replay, bool retained, std::function<void()> stir,
         Instant now)
    : services_(services),
      stir_(std::move(stir)),
      session_(services.open_session(*this, std::move(rights), "a query")) {
  auto& watches = services.summaries.own().watches();
  if (scan.filter && scan.clock) {
    routing::Watch watch{scan.pattern, scan.clock->text()};
    if (watch.clock.size() <= routing::max_clock_size && watches.add(watch))
      watch_ = std::move(watch);
  }
  // Without marks, only the messages themselves can tell the time. The scan filters them anyway.
  const bool pushed_down = scan.filter && (!scan.clock || watch_);
  try {
    services.switchboard.subscribe(
        session_, SubscriptionId{1},
        {.interest = {scan.pattern, pushed_down ? scan.filter->text() : ""},
         .retained = retained,
         .replay = std::move(replay)},
        now);
  } catch (const protocol::InputError&) {
    if (watch_) watches.remove(*watch_);
    throw;
  }
  subscription().trusting = true;
  if (!watch_) return;
  listener_ = services.marks.listeners().emplace(
      id_of(*watch_), [this](const query_layer::Mark& mark) { add_mark(mark); });
}

Tap::~Tap() {
  if (watch_) {
    services_.summaries.own().watches().remove(*watch_);
    services_.marks.listeners().erase(listener_);
  }
  services_.switchboard.end(session_, {}, false);
}

void Tap::handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                           const std::vector<std::string>& unreachable) {
  confirmation_ = unreachable;
  stir_();
}

void Tap::add_mark(const query_layer::Mark& mark) {
  if (follower() != nullptr && follower()->replay.until) return;
  auto& [serial, time] = marks_.try_emplace(mark.source, std::nullopt, mark.time).first->second;
  serial = is_live(mark.source) ? std::optional(session_.outbox.added()) : std::nullopt;
  time = std::max(time, mark.time);
  stir_();
}

std::optional<query_layer::News> Tap::take(Instant now) {
  Outbox& outbox = session_.outbox;
  while (const Outbox::Item* item = outbox.take(now)) {
    std::optional<query_layer::News> news = news_in(*item);
    outbox.consume(outbox.written(), now);
    if (news) return news;
  }
  outbox.handle_drained(now);
  return take_mark();
}

std::optional<query_layer::News> Tap::take_mark() {
  const auto due = std::ranges::find_if(marks_, [&](auto& entry) {
    std::optional<std::uint64_t>& serial = entry.second.first;
    if (!serial && is_live(entry.first)) serial = session_.outbox.added();
    return serial && *serial <= session_.outbox.written();
  });
  if (due == marks_.end()) return std::nullopt;
  const query_layer::Mark mark{due->first, due->second.second};
  marks_.erase(due);
  return mark;
}

std::optional<query_layer::News> Tap::surrender_mark() {
  if (marks_.empty()) return std::nullopt;
  const auto first = marks_.extract(marks_.begin());
  return query_layer::Mark{first.key(), first.mapped().second};
}

bool Tap::is_live(const query_layer::Source& source) const {
  const auto is_behind = [&](const auto& entry) {
    return entry.second.behind() && protocol::broker_id(entry.second.origin) == source.origin;
  };
  return !subscription().fresh && !fetching() &&
         (follower() == nullptr || std::ranges::none_of(follower()->cursors, is_behind));
}

bool Tap::fetching() const {
  const history::Follower* reader = follower();
  return reader != nullptr && std::ranges::any_of(reader->cursors, [&](const auto& entry) {
           const history::Cursor& cursor = entry.second;
           return cursor.behind() && (!cursor.stranded || (reader->replaying && !cursor.caught_up));
         });
}

Instant Tap::behind_since() const {
  const Outbox& outbox = session_.outbox;
  const auto* next =
      outbox.has_unwritten() ? std::get_if<Consignment>(&outbox.at(outbox.written() + 1)) : nullptr;
  return next != nullptr && !next->retained ? next->arrival.born : never;
}

}  // namespace plait::broker::queries
