#include "broker/core/deliver/pager.hpp"

#include "broker/core/durable/log_order.hpp"

namespace plait::broker::durable {
namespace {

/// Fetches in flight for all subscribers together, which bounds their memory after a failure.
constexpr std::size_t max_fetching = 64;
/// Pages kept for stopped cursors. Beyond these, a cursor fetches the rest of its page again.
constexpr std::size_t max_rests = 64;
/// History is fetched only into an outbox with less than this, as live messages queue behind it.
constexpr std::size_t history_room = 512 * KiB;
/// How long a cursor rests when its holder is not ready to go on.
constexpr Duration poll_interval = 100ms;
/// How often a cursor that waits for another is looked at.
constexpr Duration order_interval = 10ms;
constexpr Duration unavailable_rest = 1s;
constexpr Duration tolerated_skew = 2s;

bool has_room(const LogReader& reader) {
  const qos::Backlog& backlog = reader.session->outbox.backlog();
  return !reader.paused && backlog.bytes() < std::min(history_room, backlog.window());
}

bool starts_at_end(const LogReader& reader, const Cursor& cursor) {
  return !cursor.next && !reader.start.since;
}

bool seeks_start(const LogReader& reader, const Cursor& cursor) {
  return !cursor.next && reader.seeks_start();
}

/// For a cursor without an offset. The time of subscribing is by one broker's wall clock, which may
/// be wrong, so it is used only where nothing better is known.
void set_start_time(wire::FetchT& fetch, const LogReader& reader, const Cursor& cursor, Now now) {
  const protocol::Position& start = reader.start;
  if (reader.began && (start.approximate || cursor.by_age)) {
    fetch.since_ns = 1;
    fetch.clock_ns = 1 + (now.steady - *reader.began).count();
    fetch.exact_age = true;
  } else if (!start.approximate || start.is_older(fetch.log)) {
    fetch.since_ns = start.since->time_since_epoch().count();
    if (start.approximate) fetch.clock_ns = std::max(now.wall.time_since_epoch(), 1ns).count();
  }
}

/// A reader that is past the origin's branch, and has not been through it, goes back to its start.
void turn_back(Cursor& cursor, const Branch& branch) {
  if (branch.end == 0 || !std::exchange(cursor.may_lack_branch, false) ||
      cursor.next < branch.end + protocol::least_offset_jump)
    return;
  const bool earlier_is_lost = cursor.earlier >= branch.end + protocol::least_offset_jump;
  const std::uint64_t fork =
      cursor.knows_fork_better(branch.first) && !earlier_is_lost ? cursor.earlier : branch.first;
  // As an `earlier`, 1 stands for the log's start.
  if (fork < branch.end) cursor.move_back(fork == 1 ? 0 : fork);
}

/// At the end of the origin's branch a cursor that has gone back returns to where it was.
bool has_turned_back(const Cursor& cursor, const LogRecord& record) {
  return record.rolled_back && cursor.next && *cursor.next <= record.branch.end &&
         record.branch.end < cursor.reached;
}

}  // namespace

Instant Pager::attend(const LogReaderPtr& reader, Now now) {
  Instant again = never;
  pass_stops(reader, now);
  for (auto& [log, cursor] : reader->cursors) {
    const LogRecord* record = directory_.find(log);
    // Another cursor may find in this very round that it has nothing more.
    if (cursor.stop) again = std::min(again, now.steady + order_interval);
    if (cursor.stop && waits_at_stop(directory_, *reader, log)) continue;
    if (!cursor.behind() || cursor.request_id != qos::RequestId::none || record == nullptr)
      continue;
    if (must_not_repeat(*reader, cursor) && first_unseen_.contains(log))
      cursor.next = first_unseen_.at(log);
    if (must_not_repeat(*reader, cursor) && (!record->open() || record->rolled_back)) {
      cursor.finished = cursor.caught_up = true;
      continue;
    }
    turn_back(cursor, record->branch);
    // A confirmation must not wait for an older log, whose pages may wait for the confirmation.
    const bool finds_start = seeks_start(*reader, cursor) || starts_at_end(*reader, cursor);
    if (!finds_start && waits_for_older_log(directory_, *reader, *record)) {
      again = std::min(again, now.steady + order_interval);
    } else if (now.steady < cursor.resting_until) {
      again = std::min(again, cursor.resting_until);
    } else if (const std::optional<BrokerId> holder = choose_holder(*reader, *record, cursor);
               !holder) {
      handle_no_holder(*reader, cursor, *record, now.steady);
      if (cursor.behind()) again = std::min(again, cursor.resting_until);
    } else if (!saturated() && (has_room(*reader) || (reader->starting && !cursor.next))) {
      fetch(reader, log, *holder, now);
    }
  }
  return again;
}

void Pager::pass_stops(const LogReaderPtr& reader, Now now) {
  for (bool moved = !rests_.empty(); std::exchange(moved, false);) {
    for (auto& [log, cursor] : reader->cursors) {
      if (!rests_.contains(cursor.request_id) || !has_room(*reader) ||
          waits_at_stop(directory_, *reader, log))
        continue;
      Rest rest = std::move(rests_.extract(cursor.request_id).mapped());
      handle_page(reader, log, rest.holder, rest.page, now);
      moved = true;
    }
  }
}

/// The store has no position for a subscription at QoS 0. A start by age, or at the end of a copy,
/// errs towards the past, where it would repeat what came before the restart.
bool Pager::must_not_repeat(const LogReader& reader, const Cursor& cursor) {
  if (cursor.next) return false;
  const Subscription& subscription = *subscriptions_.find(*reader.session, reader.id);
  return subscription.at_most_once && subscription.restored;
}

/// Prefers the origin of an open log, as only that can make a cursor live; then this broker; then
/// any holder. With none in reach, a partial copy is better than nothing. Partial copies are also
/// asked before a closed log is left for good: one may have what a holder has lost to a rollback.
std::optional<BrokerId> Pager::choose_holder(const LogReader& reader, const LogRecord& record,
                                             const Cursor& cursor) {
  if (has_turned_back(cursor, record) && record.is_kept_by(record.origin)) {
    const BrokerId origin = protocol::broker_id(record.origin);
    const bool answers = directory_.reachable(record.origin) && !cursor.exhausted.contains(origin);
    return answers ? std::optional(origin) : std::nullopt;
  }
  std::optional<BrokerId> chosen;
  for (const std::string& name : record.holders) {
    const BrokerId holder = protocol::broker_id(name);
    if (cursor.exhausted.contains(holder) || !overlay_.link_state().reachable(holder)) continue;
    if (name == record.origin && record.open()) return holder;
    if (!chosen || (holder == overlay_.self().id && !record.rolled_back)) chosen = holder;
  }
  if (record.open() && must_not_repeat(reader, cursor)) return std::nullopt;
  if (chosen || starts_at_end(reader, cursor) || (cursor.drained && record.open())) return chosen;
  std::vector<std::string> others = record.joining;
  if (cursor.next && *cursor.next < record.branch.end) others.push_back(record.origin);
  for (const std::string& name : others) {
    const BrokerId holder = protocol::broker_id(name);
    if (!cursor.exhausted.contains(holder) && directory_.reachable(name)) return holder;
  }
  return std::nullopt;
}

/// After a rollback the holders of a closed log have different parts of it.
bool Pager::lacks_what_absentee_has(const Cursor& cursor, const LogRecord& record) const {
  if (record.open() || cursor.next >= record.known_end()) return false;
  const auto absent = [&](const std::string& name) { return !directory_.reachable(name); };
  return std::ranges::any_of(record.holders, absent) ||
         (record.is_kept_by(record.origin) && absent(record.origin));
}

void Pager::handle_no_holder(LogReader& reader, Cursor& cursor, const LogRecord& record,
                             Instant now) {
  cursor.stop.reset();
  const bool lost = record.holders.empty() && record.joining.empty();
  if (lacks_what_absentee_has(cursor, record)) cursor.drained = cursor.caught_up = false;
  if (lost ? !starts_at_end(reader, cursor)
           : record.cut_short && cursor.established && cursor.drained)
    tell(reader, cursor, wire::GapCause::origin_lost, now);
  if (lost || (cursor.drained && (!record.open() || reader.replay.until))) {
    cursor.finished = cursor.caught_up = true;
    fan_out_.wake(*reader.session);
    return;
  }
  if (reader.replaying && !cursor.caught_up && !std::exchange(cursor.stranded, true)) {
    tell(reader, cursor, wire::GapCause::unreachable, now);
  }
  cursor.stranded = cursor.stranded || !reader.replaying;
  cursor.exhausted.clear();
  cursor.resting_until = now + unavailable_rest;
}

void Pager::fetch(const LogReaderPtr& reader, LogId log, BrokerId holder, Now now) {
  Cursor& cursor = reader->cursors.at(log);
  const Subscription& subscription = *subscriptions_.find(*reader->session, reader->id);
  const routing::Interest interest = subscription.interest();
  wire::FetchT fetch{
      .log = log,
      .from_end = starts_at_end(*reader, cursor) || must_not_repeat(*reader, cursor),
      .offset = cursor.floor ? cursor.earlier : cursor.next.value_or(0),
      .until_ns = reader->replay.until.value_or(WallTime()).time_since_epoch().count(),
      .pattern = interest.pattern,
      .filter = interest.filter,
      .max_bytes = seeks_start(*reader, cursor) ? 1 : cursor.page_size,
      .incarnation = overlay_.self().incarnation,
      .summary_version = reader->summary_version,
      .history = reader->replaying};
  if (!cursor.next && !fetch.from_end) set_start_time(fetch, *reader, cursor, now);
  const LedgerId ledger = subscription.ledger;
  if (!seeks_start(*reader, cursor)) subscriptions_.field_checks().extend(fetch, ledger);
  const auto receive = [this, log, holder, ledger, now](Fetcher::Page& page, Instant then) {
    if (!page.head.findings.empty())
      subscriptions_.field_checks().add(ledger, routing::from_wire(page.head.findings.front()),
                                        then);
    if (const LogReaderPtr alive =
            lock_alive(fetching_.extract(qos::RequestId{page.head.request_id}).mapped())) {
      handle_page(alive, log, holder, page, {then, now.wall + (then - now.steady)});
    }
  };
  cursor.request_id = fetcher_.fetch(holder, std::move(fetch), receive, now.steady);
  fetching_.emplace(cursor.request_id, reader);
}

void Pager::handle_page(const LogReaderPtr& shared, LogId log, BrokerId holder, Fetcher::Page& page,
                        Now now) {
  using enum wire::PageEnd;
  LogReader& reader = *shared;
  Cursor& cursor = reader.cursors.at(log);
  const wire::PageT& head = page.head;
  cursor.request_id = qos::RequestId::none;
  cursor.stop.reset();
  const bool seeking = seeks_start(reader, cursor);
  if (!seeking) cursor.page_size = page.next_size;
  if (head.state > early) {
    cursor.exhausted.insert(holder);
    return;
  }
  if (head.state == early) {
    // The time has come here, so the holder's clock is behind.
    cursor.by_age = reader.began && now.steady - *reader.began > tolerated_skew;
    cursor.caught_up = cursor.caught_up || !reader.began;
    cursor.resting_until = now.steady + poll_interval;
    return;
  }
  const LogRecord* record = directory_.find(log);
  const bool partial =
      record != nullptr && !record->is_held_by(overlay_.link_state().name_of(holder));
  const bool turned_back = record != nullptr && has_turned_back(cursor, *record);
  if (partial && !turned_back && (head.first >= head.end || head.forked)) {
    cursor.exhausted.insert(holder);
    return;
  }

  // The origin may have gone on past its lost branch, so the hole need not be at the end.
  if (record != nullptr && record->rolled_back && record->cut_short &&
      !starts_at_end(reader, cursor) && std::exchange(cursor.established, false))
    tell(reader, cursor, wire::GapCause::origin_lost, now.steady);
  if (seeking) {
    cursor.next = std::max(head.first, head.trimmed);
    return reader.start.pass(log, *cursor.next);
  }
  if ((head.forked || cursor.floor) && !rejoin(reader, cursor, head, now.steady)) return;
  const bool expected_more = cursor.next || (reader.start.since && reader.start.approximate) ||
                             (reader.began && !reader.replay.until);
  if (expected_more && cursor.next.value_or(head.first) < head.trimmed)
    tell(reader, cursor, wire::GapCause::retention, now.steady);
  if (starts_at_end(reader, cursor)) {
    // Another holder of a closed log may have more, and that is history too.
    cursor.next =
        std::max(head.first, record != nullptr && !record->open() ? record->known_end() : 0);
    reader.start.pass(log, *cursor.next);
  }
  if (!cursor.next) cursor.next = head.first;
  const bool ends_branch = turned_back && has_turned_back(cursor, *record) &&
                           (head.state != more || head.next >= record->branch.end);
  std::erase_if(page.entries, [&](const protocol::LogEntry& entry) {
    const std::uint64_t first = entry.batch->place().first_offset();
    return (ends_branch && first >= record->branch.end) ||
           cursor.has_had(first + entry.batch->present().end());
  });
  if (!deliver(shared, log, holder, page, now)) return;
  if (ends_branch) {
    cursor.move_to(record->branch.end);
    return cursor.move_to(std::exchange(cursor.reached, 0));
  }
  cursor.move_to(std::max({cursor.next.value_or(0), head.next, head.trimmed}));
  cursor.searched += head.passed;
  cursor.left = head.left;
  cursor.stranded = cursor.stranded && partial;
  if (head.state == more || head.state == live) cursor.resting_until = {};
  if (head.state == more || (partial && head.state != complete)) return;

  cursor.caught_up = true;
  if (head.state == complete) {
    cursor.finished = true;
  } else if (head.state == live) {
    const std::uint64_t passed_over = cursor.passed_over[head.incarnation];
    cursor.passed_over = {{head.incarnation, passed_over}};
    const bool in_turn = record == nullptr || !waits_for_older_log(directory_, reader, *record);
    if (*cursor.next >= passed_over && in_turn) cursor.live = head.incarnation;
  } else if (record != nullptr && record->open() && holder == protocol::broker_id(record->origin)) {
    cursor.resting_until = now.steady + poll_interval;
  } else {
    cursor.exhausted.insert(holder);
    cursor.drained = true;
  }
  fan_out_.wake(*reader.session);
}

/// The cursor is in a lost branch. The holder guesses the fork by clocks, which may be wrong, so it
/// is asked about the place in the previous leader epoch too.
bool Pager::rejoin(const LogReader& reader, Cursor& cursor, const wire::PageT& head, Instant now) {
  if (!cursor.floor && cursor.knows_fork_better(head.first)) {
    cursor.floor = cursor.earlier > head.first ? head.first : 0;
    return false;
  }
  tell(reader, cursor, wire::GapCause::origin_lost, now);
  cursor.move_back(std::max(head.first, std::exchange(cursor.floor, std::nullopt).value_or(0)));
  return cursor.next == head.first;
}

bool Pager::deliver(const LogReaderPtr& reader, LogId log, BrokerId holder, Fetcher::Page& page,
                    Now now) {
  Cursor& cursor = reader->cursors.at(log);
  const auto trail = std::make_shared<const std::vector<std::string>>(
      std::vector{cursor.origin, overlay_.self().name});
  const qos::Trail from_here = std::make_shared<const std::vector<std::string>>(1, cursor.origin);
  for (auto entry = page.entries.begin(); entry != page.entries.end(); ++entry) {
    const auto& [batch, epoch_first, hole_end] = *entry;
    cursor.stop = reader->stop_for(*batch, epoch_first);
    if (cursor.stop && waits_at_stop(directory_, *reader, log)) {
      page.entries.erase(page.entries.begin(), entry);
      keep_rest(reader, cursor, holder, page);
      return false;
    }
    cursor.stop.reset();
    cursor.passed = batch->taken();
    // A page may span several leader epochs.
    cursor.move_to(
        std::max(cursor.next.value_or(0), batch->place().first_offset() + batch->present().end()));
    const Duration age = std::max(0ns, now.wall - batch->taken());
    const qos::Arrival arrival{batch,
                               batch->present(),
                               now.steady - age,
                               cursor.origin == overlay_.self().name ? from_here : trail,
                               {.first_sequence = epoch_first, .hole_end = hole_end},
                               {.durable = true}};
    Subscription& subscription = *subscriptions_.find(*reader->session, reader->id);
    for (const wire::Run run : arrival.wanted.runs())
      fan_out_.sift_durable(subscription, arrival, run);
    fan_out_.flush(
        [&](Session& session) { fan_out_.enqueue(session, cursor.lane, arrival, now.steady); });
  }
  return true;
}

void Pager::keep_rest(const LogReaderPtr& reader, Cursor& cursor, BrokerId holder,
                      Fetcher::Page& page) {
  // The gaps that the page's head stands for have been told.
  cursor.move_to(std::max(cursor.next.value_or(0), page.head.trimmed));
  page.head.forked = false;
  cursor.resting_until = {};
  if (rests_.size() == max_rests) return;
  cursor.request_id = qos::RequestId{page.head.request_id};
  rests_.emplace(cursor.request_id, Rest{reader, holder, std::move(page)});
}

void Pager::tell(const LogReader& reader, const Cursor& cursor, wire::GapCause cause, Instant now) {
  reader.session->outbox.add(
      wire::GapT{.subscription = reader.id, .cause = cause, .origin = cursor.origin}, now);
  fan_out_.wake(*reader.session);
}

void Pager::reset(Cursor& cursor) {
  fetcher_.withdraw(cursor.request_id);
  rests_.erase(cursor.request_id);
  fetching_.erase(std::exchange(cursor.request_id, qos::RequestId::none));
  cursor.stop.reset();
  cursor.live = Incarnation::none;
  cursor.resting_until = {};
  cursor.exhausted.clear();
  cursor.drained = false;
  cursor.floor.reset();
}

bool Pager::saturated() const {
  return fetching_.size() >= max_fetching;
}

void Pager::sweep() {
  std::erase_if(rests_, [](const auto& entry) { return entry.second.reader.expired(); });
  std::erase_if(fetching_, [&](const auto& entry) {
    if (entry.second.expired()) fetcher_.withdraw(entry.first);
    return entry.second.expired();
  });
}

}  // namespace plait::broker::durable
