#include "broker/history/followers.hpp"

#include "broker/history/names.hpp"
#include "protocol/topic.hpp"

namespace plait::broker::history {
namespace {

constexpr Duration absent_interval = 100ms;
constexpr std::size_t followers_per_turn = 1024;

/// After a rollback, a closed log can turn out to have more than its reader got, or to have a hole.
bool stays_finished(const Cursor& cursor, const LogRecord& was, const LogRecord& record) {
  return cursor.finished && !record.open() && was.cut_short == record.cut_short &&
         (!record.rolled_back || cursor.next >= record.known_end());
}

}  // namespace

void Followers::begin_turn(Now now) {
  now_ = now;
  follow_directory(now);
  follow_roster();
  for (const routing::MatchIndex::Id slot : subscriptions_.take_added()) {
    Subscription& subscription = subscriptions_[slot];
    if (subscription.session == nullptr) continue;
    if (subscription.follower) begin(subscription);
    equip(subscription, now);
  }
}

void Followers::begin(Subscription& subscription) {
  Follower& follower = *subscription.follower;
  follower.summary_version = summary_.version();
  for (auto& [log, cursor] : follower.cursors) pager_.reset(cursor);
  list(subscription.follower);
  if (!follower.starting) return;
  follower.start = follower.replay.from;
  if (!follower.replay.name.empty()) resume_name(follower);
  const protocol::Position& start = follower.start;
  if (start.since && !start.approximate && *start.since <= now_.wall)
    follower.began = now_.steady - (now_.wall - *start.since);
}

void Followers::resume_name(Follower& follower) {
  try {
    const auto saved =
        saved_position(overlay_, follower.session->rights->login().user, follower.replay.name);
    if (!saved) return;
    if (!std::exchange(follower.replay.resumed, true)) follower.start = {};
    follower.start.complete(*saved);
    follower.replay.from = follower.start;
  } catch (const protocol::InputError&) {
    // A newer release wrote it. To start from the beginning loses nothing.
    follower.start = protocol::Position::parse("earliest");
  }
}

void Followers::equip(Subscription& subscription, Now now) {
  if (subscription.group != GroupId::none) return;
  FollowerPtr& follower = subscription.follower;
  for (const auto& [log, record] : records_) {
    if ((follower && follower->cursors.contains(log)) ||
        !protocol::overlap(record.pattern, subscription.pattern))
      continue;
    if (!follower) {
      follower = std::make_shared<Follower>(Follower{subscription.session, subscription.id, {}});
      follower->summary_version = summary_.version();
      if (subscription.confirmed_at != never) {
        follower->start = {.since = now.wall - (now.steady - subscription.confirmed_at),
                           .approximate = true};
        follower->began = subscription.confirmed_at;
        follower->starting = false;
      }
    }
    const std::uint64_t policy = protocol::stable_hash(record.pattern);
    Cursor cursor{record.origin, LaneId{record.open() ? policy : static_cast<std::uint64_t>(log)}};
    if (const auto known = follower->start.next.find(log); known != follower->start.next.end())
      cursor.next = known->second;
    cursor.earlier = follower->start.earlier(log);
    cursor.reached = follower->start.reached(log);
    const auto is_successor = [&](const auto& known) {
      const auto other = records_.find(known.first);
      return other != records_.end() && other->second.open() &&
             other->second.origin == cursor.origin;
    };
    const bool concerned = cursor.next || (record.rolled_back && follower->start.since);
    cursor.established = cursor.may_lack_branch =
        record.open() || (concerned && std::ranges::none_of(follower->start.next, is_successor));
    cursor.by_age = !follower->starting && !follower->replay.until;
    follower->cursors.emplace(log, std::move(cursor));
    const auto shares_topics = [&pattern = record.pattern](const auto& known) {
      return protocol::overlap(known.second.pattern, pattern);
    };
    if (std::ranges::any_of(follower->policies, shares_topics)) follower->watch_stays();
    follower->policies[log] = {record.pattern, policy};
    list(follower);
  }
  if (follower) follower->durable = all_durable(subscription.pattern);
}

void Followers::handle_restored() {
  for (const Subscription& subscription : subscriptions_.slots()) {
    if (subscription.restored && subscription.follower)
      subscription.follower->durable = all_durable(subscription.pattern);
  }
}

bool Followers::all_durable(std::string_view pattern) {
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

void Followers::follow_directory(Now now) {
  if (std::exchange(followed_, directory_.version() + 1) == directory_.version() + 1) return;
  const std::map<LogId, LogRecord> old = std::exchange(records_, directory_.logs());
  if (old.empty() && records_.empty()) return;
  roster_version_ = 0;
  for (Subscription& subscription : subscriptions_.slots()) {
    // One that has only just been added is equipped once it has begun.
    if (subscription.session == nullptr || subscription.fresh) continue;
    equip(subscription, now);
    if (!subscription.follower) continue;
    for (auto& [log, cursor] : subscription.follower->cursors) {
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
      dispatcher_.wake(*subscription.session);
      list(subscription.follower);
    }
  }
}

void Followers::follow_roster() {
  overlay::Roster& roster = overlay_.roster();
  if (std::exchange(roster_version_, roster.version()) == roster.version()) return;
  std::map<std::string, Incarnation> runs;
  for (const auto& [log, record] : records_) {
    for (const std::string& name : record.holders) {
      const BrokerId broker = protocol::broker_id(name);
      runs[name] = roster.reachable(broker) ? roster.run_of(broker) : Incarnation::none;
    }
  }
  for (const auto& [name, run] : std::exchange(runs_, runs)) {
    if (const auto now = runs.find(name); now != runs.end() && now->second != run) reset(name);
  }
}

void Followers::reset(std::string_view origin, std::string_view pattern) {
  for (const Subscription& subscription : subscriptions_.slots()) {
    if (!subscription.follower) continue;
    for (auto& [log, cursor] : subscription.follower->cursors) {
      const auto record = records_.find(log);
      if (record == records_.end() || (!pattern.empty() && pattern != record->second.pattern))
        continue;
      const bool reads_copy = cursor.live == Incarnation::none && record->second.is_kept_by(origin);
      if (!origin.empty() && origin != cursor.origin && !reads_copy) continue;
      pager_.reset(cursor);
      list(subscription.follower);
    }
  }
}

void Followers::list(const FollowerPtr& follower) {
  if (!std::exchange(follower->listed, true)) listed_.push_back(follower);
}

void Followers::end_turn(Now now) {
  for (const auto& [origin, pattern] : dispatcher_.take_losses()) {
    if (!records_.empty()) reset(origin, pattern);
  }
  for (const std::weak_ptr<Follower>& each : dispatcher_.take_fallen_behind()) {
    if (const FollowerPtr follower = each.lock()) list(follower);
  }
  if (!absent_.empty() && now.steady >= absent_at_ && left_in_round_ == 0) {
    absent_at_ = now.steady + std::max<Duration>(absent_interval, 10us * absent_.size());
    std::ranges::move(std::exchange(absent_, {}), std::back_inserter(listed_));
  }
  pager_.sweep();
  wake_at_ = never;
  const bool long_list = listed_.size() > followers_per_turn;
  if (left_in_round_ == 0 || !long_list) {
    left_in_round_ = listed_.size();
    // What happens during a long round may concern those that it has passed.
    next_round_ = long_list ? now.steady + absent_interval : never;
  }
  const auto blocked = [&] { return long_list && pager_.saturated(); };
  for (std::size_t seen = 0; left_in_round_ > 0 && seen < followers_per_turn && !blocked();
       ++seen, --left_in_round_) {
    const FollowerPtr follower = listed_.front().lock();
    listed_.pop_front();
    if (!follower) continue;
    next_round_ = std::min(next_round_, pager_.attend(follower, now));
    if (follower->starting && !follower->saving) finish_start(follower, now);
    follower->listed = follower->starting || follower->behind();
    if (!follower->listed) continue;
    if (follower->session->presence == Presence::away) {
      absent_.push_back(follower);
    } else {
      listed_.push_back(follower);
    }
  }
  if (!blocked()) wake_at_ = std::min(wake_at_, left_in_round_ > 0 ? now.steady : next_round_);
  if (!absent_.empty() && left_in_round_ == 0) wake_at_ = std::min(wake_at_, absent_at_);
}

void Followers::finish_start(const FollowerPtr& follower, Now now) {
  const auto settled = [](const auto& entry) {
    return entry.second.next || entry.second.finished || entry.second.stranded;
  };
  protocol::Position& start = follower->start;
  if (!start.since) {
    if (!std::ranges::all_of(follower->cursors, settled)) return;
    start.since = now.wall;
    start.approximate = true;
    follower->began = now.steady;
    for (const auto& [log, cursor] : follower->cursors) {
      if (!cursor.next) start.note_older(log);
    }
  }
  // One that rests has found that its start has yet to come.
  const auto placed = [&](const auto& entry) {
    return settled(entry) || entry.second.resting_until != Instant();
  };
  if (follower->seeks_start() && !std::ranges::all_of(follower->cursors, placed)) return;
  const auto confirm = [this, weak = std::weak_ptr(follower)](const std::string& /*failure*/) {
    const FollowerPtr alive = weak.lock();
    if (!alive) return;
    alive->starting = false;
    subscriptions_.request_confirmation(*subscriptions_.find(*alive->session, alive->id));
    dispatcher_.wake(*alive->session);
    wake_at_ = {};
  };
  const std::string& name = follower->replay.name;
  const std::string& user = follower->session->rights->login().user;
  follower->saving = true;
  try {
    if (name.empty() || saved_position(overlay_, user, name)) return confirm({});
    save_position(overlay_, user, name, start, now.wall);
    keeper_.when_saved(confirm);
  } catch (const protocol::InputError& error) {
    follower->session->edge->handle_revoked(*follower->session, follower->id, error.what());
    subscriptions_.remove(*subscriptions_.find(*follower->session, follower->id));
  }
}

protocol::Position Followers::start_of(const Subscription& subscription) const {
  if (subscription.follower) return subscription.follower->start;
  return {.since = now_.wall - (now_.steady - std::min(subscription.confirmed_at, now_.steady)),
          .approximate = true};
}

}  // namespace plait::broker::history
