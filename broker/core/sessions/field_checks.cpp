#include "broker/core/sessions/field_checks.hpp"

#include "broker/core/sessions/subscriptions.hpp"
#include "query_layer/cluster/field_report.hpp"

namespace plait::broker {
namespace {

constexpr std::size_t max_ledgers = 16'384;
/// A session's further subscriptions get no ledger, so a million cost no more than these.
constexpr std::size_t max_session_ledgers = 64;
constexpr std::size_t ledger_reviews_per_turn = 256;
/// Besides the round trip to the farthest broker.
constexpr Duration settling_time = 250ms;
constexpr Duration longest_settling_trip = 2s;

void set_scope(routing::FieldCheck& check, const Subscription& subscription) {
  check.allowed.clear();
  check.denied.clear();
  if (!subscription.screened) return;
  const Rights& rights = *subscription.session->rights;
  check.allowed = rights.rules_on(Action::subscribe, true, check.pattern);
  check.denied = rights.rules_on(Action::subscribe, false, check.pattern);
}

routing::FieldCheck without_id(routing::FieldCheck check) {
  check.id = routing::CheckId::none;
  return check;
}

bool has_history_left(const durable::LogReader& reader) {
  if (reader.replay.until) return !reader.finished();
  return reader.replaying &&
         (reader.starting || std::ranges::any_of(reader.cursors, [](const auto& entry) {
            return entry.second.behind() && !entry.second.caught_up;
          }));
}

}  // namespace

LedgerId FieldChecks::open(const Subscription& subscription,
                           const std::vector<protocol::Field>& reads) {
  if (!subscription.filter && reads.empty()) return LedgerId::none;
  if (subscription.session->subscriptions.size() > max_session_ledgers) {
    ++counters_.fields_unchecked;
    return LedgerId::none;
  }
  routing::FieldCheck check{.pattern = subscription.pattern};
  if (subscription.filter) check.filtered = check.add(subscription.filter->fields());
  check.add(reads);
  if (check.fields.empty()) return LedgerId::none;
  set_scope(check, subscription);
  return open(subscription, std::move(check));
}

LedgerId FieldChecks::open(const Subscription& subscription, routing::FieldCheck check) {
  const bool live = !subscription.reader || !subscription.reader->replay.until;
  const auto is_full = [&] {
    return ledgers_.size() >= max_ledgers ||
           (live && live_.size() >= routing::max_field_checks && !live_.contains(check));
  };
  bool has_room = check.fits();
  while (has_room && is_full()) has_room = evict();
  if (!has_room) {
    ++counters_.fields_unchecked;
    return LedgerId::none;
  }
  const auto held = live ? live_.find(check) : live_.end();
  Shared* shared = held != live_.end() ? held->second : nullptr;
  if (shared == nullptr) {
    const routing::CheckId id = check.id = routing::CheckId{++last_check_};
    shared = &checks_.emplace(id, Shared{std::move(check), live}).first->second;
    if (live && summary_.field_checks().add(shared->check))
      live_.emplace(without_id(shared->check), shared);
  }
  const LedgerId id{++last_ledger_};
  const bool of_query = subscription.session->internal;
  shared->ledgers.insert(id);
  shared->queries += of_query ? 1 : 0;
  const Ledger& ledger =
      ledgers_
          .emplace(id, Ledger{subscription.session, subscription.id, shared, of_query,
                              subscription.reader, shared->evidence.findings.unreadable})
          .first->second;
  if (has_news(ledger)) reviews_.set(id, Instant());
  return id;
}

bool FieldChecks::evict() {
  const auto oldest = std::ranges::find_if(
      checks_, [](const auto& entry) { return entry.second.live && entry.second.queries == 0; });
  if (oldest == checks_.end()) return false;
  const std::set<LedgerId> ledgers = oldest->second.ledgers;
  counters_.fields_unchecked += ledgers.size();
  for (const LedgerId id : ledgers) close(id);
  return true;
}

void FieldChecks::close(LedgerId id) {
  if (id == LedgerId::none) return;
  const auto node = ledgers_.extract(id);
  if (!node) return;
  reviews_.set(id, never);
  Shared& shared = *node.mapped().shared;
  shared.ledgers.erase(id);
  shared.queries -= node.mapped().of_query ? 1 : 0;
  if (!shared.ledgers.empty()) return;
  if (shared.live) {
    summary_.field_checks().remove(shared.check);
    live_.erase(without_id(shared.check));
  }
  checks_.erase(routing::CheckId{shared.check.id});
}

LedgerId FieldChecks::rescope(const Subscription& subscription) {
  const auto old = ledgers_.find(subscription.ledger);
  if (old == ledgers_.end()) return LedgerId::none;
  routing::FieldCheck check = old->second.shared->check;
  set_scope(check, subscription);
  if (check == old->second.shared->check) return old->first;
  const bool told_unreadable = old->second.told_unreadable;
  close(subscription.ledger);
  const LedgerId id = open(subscription, without_id(std::move(check)));
  if (const auto made = ledgers_.find(id); made != ledgers_.end()) {
    // The findings that are dropped may have had any field.
    made->second.own.findings.seen = made->second.shared->check.all();
    made->second.told_unreadable = told_unreadable;
  }
  return id;
}

std::optional<routing::FieldSurvey> FieldChecks::survey_for(LedgerId id) const {
  const auto found = ledgers_.find(id);
  if (found == ledgers_.end()) return std::nullopt;
  const Shared& shared = *found->second.shared;
  return routing::FieldSurvey(shared.check,
                              shared.evidence.findings.seen | found->second.own.findings.seen);
}

void FieldChecks::extend(wire::FetchT& fetch, LedgerId id) const {
  const auto found = ledgers_.find(id);
  if (found == ledgers_.end()) return;
  const Ledger& ledger = found->second;
  // Once it has caught up, the origins have seen whatever it fetches.
  const durable::LogReaderPtr reader = ledger.reader.lock();
  if (!reader || !has_history_left(*reader)) return;
  fetch.check = routing::to_wire(ledger.shared->check).check;
  fetch.seen_fields = ledger.shared->evidence.findings.seen | ledger.own.findings.seen;
}

Instant FieldChecks::merge(Evidence& evidence, const routing::FieldCheck& check,
                           const routing::FieldFindings& findings, Instant now) {
  evidence.findings.merge(check, findings);
  const Duration farthest = router_.farthest(link_state_.graph().brokers);
  const Instant settled_at = now + settling_time + 2 * std::min(farthest, longest_settling_trip);
  if (findings.readable) evidence.settled_at = std::min(evidence.settled_at, settled_at);
  return settled_at;
}

void FieldChecks::add(LedgerId id, const routing::FieldFindings& findings, Instant now) {
  const auto found = ledgers_.find(id);
  if (found == ledgers_.end()) return;
  Ledger& ledger = found->second;
  counters_.unreadable += findings.unreadable;
  const Instant settled_at = merge(ledger.own, ledger.shared->check, findings, now);
  if (has_news(ledger)) reviews_.bring_forward(id, settled_at);
}

void FieldChecks::handle(const control::FieldReportT& report, Instant now) {
  const auto found = checks_.find(routing::CheckId{report.check});
  if (found == checks_.end() || report.findings.empty()) return;
  Shared& shared = found->second;
  const Instant settled_at =
      merge(shared.evidence, shared.check, routing::from_wire(report.findings.front()), now);
  for (const LedgerId id : shared.ledgers) {
    if (has_news(ledgers_.at(id))) reviews_.bring_forward(id, settled_at);
  }
}

routing::FieldBits FieldChecks::lacking(const Ledger& ledger) {
  const routing::FieldFindings& live = ledger.shared->evidence.findings;
  const routing::FieldFindings& own = ledger.own.findings;
  return live.readable || own.readable ? ledger.shared->check.all() & ~(live.seen | own.seen) : 0;
}

std::uint64_t FieldChecks::unreadable(const Ledger& ledger) {
  return ledger.shared->evidence.findings.unreadable - ledger.unreadable_before +
         ledger.own.findings.unreadable;
}

bool FieldChecks::has_news(const Ledger& ledger) {
  return !ledger.of_query && ((!ledger.told_unknown && lacking(ledger) != 0) ||
                              (!ledger.told_unreadable && unreadable(ledger) > 0));
}

wire::FieldNoticeT FieldChecks::notice(LedgerId id, Instant now) const {
  const auto found = ledgers_.find(id);
  if (found == ledgers_.end()) return {};
  const Ledger& ledger = found->second;
  const Shared& shared = *ledger.shared;
  routing::FieldFindings findings = shared.evidence.findings;
  findings.unreadable -= ledger.unreadable_before;
  findings.merge(shared.check, ledger.own.findings);
  const durable::LogReaderPtr reader = ledger.reader.lock();
  const bool settled =
      !shared.live || now >= std::min(shared.evidence.settled_at, ledger.own.settled_at);
  if (!settled || (reader && has_history_left(*reader))) findings.readable = false;
  wire::FieldNoticeT notice = query_layer::notice_of(shared.check, findings);
  notice.subscription = ledger.subscription;
  return notice;
}

void FieldChecks::review(LedgerId id, Instant now) {
  Ledger& ledger = ledgers_.at(id);
  Session* const session = ledger.session;
  if (session == nullptr) return;
  wire::FieldNoticeT news = notice(id, now);
  if (ledger.told_unknown) news.unknown.clear();
  if (ledger.told_unreadable) news = {.subscription = news.subscription, .unknown = news.unknown};
  if ((!news.unknown.empty() || news.unreadable > 0) &&
      session->listener->handle_field_notice(*session, news)) {
    ledger.told_unknown = ledger.told_unknown || !news.unknown.empty();
    ledger.told_unreadable = ledger.told_unreadable || news.unreadable > 0;
  }
  if (has_news(ledger)) reviews_.set(id, now + settling_time);
}

void FieldChecks::advance(Instant now) {
  for (std::size_t count = 0; count < ledger_reviews_per_turn; ++count) {
    const std::optional<LedgerId> id = reviews_.pop(now);
    if (!id) return;
    review(*id, now);
  }
}

}  // namespace plait::broker
