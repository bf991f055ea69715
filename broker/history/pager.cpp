#include "broker/history/pager.hpp"

namespace plait::broker::history {
namespace {

/// For all subscribers together, which bounds the memory that a crowd of them takes after a
/// failure.
constexpr std::size_t max_fetching = 64;
/// History is fetched only into an outbox with less than this, as live messages queue behind it.
constexpr std::size_t history_room = 512 * KiB;
/// For a holder that is not ready to go on.
constexpr Duration poll_interval = 100ms;
constexpr Duration unavailable_rest = 1s;

bool has_room(const Follower& follower) {
  const qos::Backlog& backlog = follower.session->outbox.backlog();
  return !follower.paused && backlog.bytes() < std::min(history_room, backlog.window());
}

}  // namespace

Instant Pager::attend(const FollowerPtr& follower, Now now) {
  Instant again = never;
  for (auto& [log, cursor] : follower->cursors) {
    const LogRecord* record = directory_.find(log);
    if (!cursor.behind() || cursor.ticket != Ticket::none || record == nullptr) continue;
    if (waits_for_elder(*follower, *record)) {
      again = std::min(again, now.steady + 10ms);
    } else if (now.steady < cursor.resting_until) {
      again = std::min(again, cursor.resting_until);
    } else if (const std::optional<BrokerId> holder = choose_holder(*record, cursor); !holder) {
      handle_no_holder(*follower, cursor, *record, now.steady);
      if (cursor.behind()) again = std::min(again, cursor.resting_until);
    } else if (fetching_.size() < max_fetching && (has_room(*follower) || follower->starting)) {
      fetch(follower, log, *holder, now);
    }
  }
  return again;
}

/// A broker that has changed stores has had several logs for one policy, which are read in turn.
bool Pager::waits_for_elder(const Follower& follower, const LogRecord& record) {
  return std::ranges::any_of(follower.cursors, [&](const auto& entry) {
    const Cursor& cursor = entry.second;
    const LogRecord* other = cursor.behind() && !cursor.stranded && cursor.origin == record.origin
                                 ? directory_.find(entry.first)
                                 : nullptr;
    return other != nullptr && other->pattern == record.pattern && !other->open() &&
           (record.open() || other->closed < record.closed);
  });
}

/// The origin of an open log, as only that can make a cursor live; else this broker; else any.
std::optional<BrokerId> Pager::choose_holder(const LogRecord& record, const Cursor& cursor) {
  std::optional<BrokerId> chosen;
  for (const std::string& name : record.holders) {
    const BrokerId holder = protocol::broker_id(name);
    if (cursor.exhausted.contains(holder) || !overlay_.roster().reachable(holder)) continue;
    if (name == record.origin && record.open()) return holder;
    if (!chosen || holder == overlay_.self().id) chosen = holder;
  }
  return chosen;
}

void Pager::handle_no_holder(Follower& follower, Cursor& cursor, const LogRecord& record,
                             Instant now) {
  const bool from_now = !cursor.next && !follower.start.since;
  if (record.holders.empty() ? !from_now : record.cut_short && cursor.established && cursor.drained)
    tell(follower, cursor, wire::GapCause::origin_lost, now);
  if (record.holders.empty() || (cursor.drained && (!record.open() || follower.replay.until))) {
    cursor.finished = cursor.caught_up = true;
    dispatcher_.wake(*follower.session);
    return;
  }
  if (follower.replaying && !cursor.caught_up && !std::exchange(cursor.stranded, true)) {
    tell(follower, cursor, wire::GapCause::unreachable, now);
  }
  cursor.stranded = cursor.stranded || !follower.replaying;
  cursor.exhausted.clear();
  cursor.resting_until = now + unavailable_rest;
}

void Pager::fetch(const FollowerPtr& follower, LogId log, BrokerId holder, Now now) {
  Cursor& cursor = follower->cursors.at(log);
  const routing::Interest interest =
      subscriptions_.find(*follower->session, follower->id)->interest();
  const protocol::Position& start = follower->start;
  wire::FetchT fetch{
      .log = log,
      .from_end = !cursor.next && !start.since,
      .offset = cursor.next.value_or(0),
      .until_ns = follower->replay.until.value_or(WallTime()).time_since_epoch().count(),
      .pattern = interest.pattern,
      .filter = interest.filter,
      .max_bytes = cursor.page_size,
      .incarnation = overlay_.self().incarnation,
      .summary_version = follower->summary_version};
  if (!cursor.next && start.since) {
    fetch.since_ns = start.since->time_since_epoch().count();
    fetch.clock_ns = start.approximate ? now.wall.time_since_epoch().count() : 0;
  }
  const auto receive = [this, log, holder, now](Courier::Page& page, Instant then) {
    if (const FollowerPtr alive = fetching_.extract(Ticket{page.head.ticket}).mapped().lock()) {
      handle_page(*alive, log, holder, page, {then, now.wall + (then - now.steady)});
    }
  };
  cursor.ticket = courier_.fetch(holder, std::move(fetch), receive, now.steady);
  fetching_.emplace(cursor.ticket, follower);
}

void Pager::handle_page(Follower& follower, LogId log, BrokerId holder, Courier::Page& page,
                        Now now) {
  using enum wire::PageEnd;
  Cursor& cursor = follower.cursors.at(log);
  const wire::PageT& head = page.head;
  cursor.ticket = Ticket::none;
  cursor.page_size = page.next_size;
  if (head.state > early) {
    cursor.exhausted.insert(holder);
    return;
  }
  if (head.state == early) {
    cursor.caught_up = true;
    cursor.resting_until = now.steady + poll_interval;
    return;
  }

  const bool expected_more =
      cursor.next || (follower.start.since && follower.start.approximate && head.first == 0);
  if (expected_more && cursor.next.value_or(0) < head.trimmed)
    tell(follower, cursor, wire::GapCause::retention, now.steady);
  if (cursor.end == 0) cursor.first = std::max(head.first, head.trimmed);
  if (!cursor.next && !follower.start.since) follower.start.pass(log, head.first);
  const auto trail = std::make_shared<const std::vector<std::string>>(
      std::vector{cursor.origin, overlay_.self().name});
  const qos::Trail from_here = std::make_shared<const std::vector<std::string>>(1, cursor.origin);
  for (const auto& [batch, stay_first] : page.entries) {
    const Duration age = std::max(0ns, now.wall - batch->taken());
    dispatcher_.deliver_history(*subscriptions_.find(*follower.session, follower.id), cursor.lane,
                                {batch,
                                 batch->present(),
                                 now.steady - age,
                                 cursor.origin == overlay_.self().name ? from_here : trail,
                                 {stay_first},
                                 {.durable = true}},
                                now.steady);
  }
  cursor.next = std::max({cursor.next.value_or(0), head.next, head.trimmed});
  cursor.end = head.end;
  cursor.stranded = false;
  if (head.state == more) return;

  cursor.caught_up = true;
  const LogRecord* record = directory_.find(log);
  if (head.state == complete) {
    cursor.finished = true;
  } else if (head.state == live) {
    if (*cursor.next >= cursor.passed_over) cursor.live = head.incarnation;
  } else if (record != nullptr && record->open() && holder == protocol::broker_id(record->origin)) {
    cursor.resting_until = now.steady + poll_interval;
  } else {
    cursor.exhausted.insert(holder);
    cursor.drained = true;
  }
  dispatcher_.wake(*follower.session);
}

void Pager::tell(const Follower& follower, const Cursor& cursor, wire::GapCause cause,
                 Instant now) {
  follower.session->outbox.add(
      wire::GapT{.subscription = follower.id, .cause = cause, .origin = cursor.origin}, now);
  dispatcher_.wake(*follower.session);
}

void Pager::reset(Cursor& cursor) {
  courier_.withdraw(cursor.ticket);
  fetching_.erase(std::exchange(cursor.ticket, Ticket::none));
  cursor.live = Incarnation::none;
  cursor.resting_until = {};
  cursor.exhausted.clear();
  cursor.drained = false;
}

void Pager::sweep() {
  std::erase_if(fetching_, [&](const auto& entry) {
    if (entry.second.expired()) courier_.withdraw(entry.first);
    return entry.second.expired();
  });
}

}  // namespace plait::broker::history
