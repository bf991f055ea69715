// What Members does in a turn: it finds each member's queue and owner, and reports to that.
#include "broker/core/queues/members.hpp"
#include "broker/core/queues/serving.hpp"

namespace plait::broker::queues {
namespace {

/// A client of the SDK that has lost its connection is usually back within this time.
constexpr Duration interruption_grace = 1s;
/// For what no event announces, such as the end of a hand-over.
constexpr Duration review_interval = 100ms;

}  // namespace

template <class News>
void Members::send(Number number, const Entry& entry, News news) {
  const Enrolment& enrolment = entry.enrolment;
  post(enrolment.owner,
       about_queue(enrolment.queue, enrolment.term, number, entry.round, std::move(news)));
}

void Members::advance(Now now) {
  if (entries_.empty()) return;
  membership_.advance(now.steady);
  if (std::exchange(followed_, basis()) != basis()) {
    for (auto& [number, entry] : entries_) {
      entry.placed = false;
      agenda_.set(number, {});
    }
  }
  std::vector<Number> due;
  while (const std::optional<Number> number = agenda_.pop(now.steady)) due.push_back(*number);
  for (const Number number : due) {
    Entry& entry = entries_.at(number);
    const Instant again = attend(number, entry, now);
    const bool over = entry.session == nullptr || entry.leaving;
    // Results wait for an owner that can be reached, but not for an election.
    if (!over || (!entry.member.idle() && is_up(entry.enrolment.owner))) {
      agenda_.set(number, again);
      continue;
    }
    if (entry.enrolment.queue != QueueId::none) send(number, entry, control::LeaveT{});
    if (entry.session != nullptr) numbers_.erase({entry.session->publisher, entry.id});
    entries_.erase(number);
  }
}

Instant Members::attend(Number number, Entry& entry, Now now) {
  Instant again = watch_client(entry, now.steady);
  const bool subscribed = entry.session != nullptr && !entry.leaving;
  if (!entry.placed) {
    try {
      const QueueId known = by_hub() ? entry.enrolment.queue : catalog_.of(entry.group);
      place(entry, subscribed ? queue_for(entry, now) : known, now.steady);
    } catch (const protocol::InputError& error) {
      revoke(entry, error.what());
      return never;
    }
  }
  if ((subscribed && !confirm(entry)) || !entry.placed)
    again = std::min(again, now.steady + review_interval);

  Enrolment& enrolment = entry.enrolment;

  if (enrolment.admitted) {
    report(number, entry, now.steady);
  } else if (enrolment.queue != QueueId::none) {
    if (enrolment.request.due(now.steady)) {
      const std::string_view name = entry.session != nullptr ? entry.session->label() : "";
      control::EnrolT enrol{.filter = entry.filter, .name = std::string(name)};
      if (by_hub())
        std::tie(enrol.group, enrol.pattern, enrol.from) =
            std::tie(entry.definition.group, entry.definition.pattern, entry.definition.from);
      send(number, entry, std::move(enrol));
      enrolment.request.handle_sent(enrolment.latency, now.steady);
    }
    again = std::min(again, enrolment.request.next_deadline());
  }
  return again;
}

Instant Members::watch_client(Entry& entry, Instant now) {
  Session* session = entry.session;
  if (session == nullptr) return never;
  Member& member = entry.member;
  const overlay::Connection* connection = overlay_.connections().find(session->connection);
  member.expire(connection != nullptr ? connection->last_heard : Instant{}, now);
  const bool interrupted = session->presence == Presence::interrupted;
  entry.absent_since = interrupted ? std::min(entry.absent_since, now) : never;
  const Instant lost_at = interrupted ? entry.absent_since + interruption_grace : never;
  if (now >= lost_at) member.lose_all(entry.said_farewell);
  if (std::exchange(entry.stale, false) || now >= lost_at) {
    const auto is_job = [&](const QueuedDelivery& queued) {
      return queued.tries > 0 && queued.targets.front().subscription() == entry.id;
    };
    for (const QueuedDelivery& queued : session->outbox.withdraw(is_job, now))
      member.handle_withdrawn(queued.arrival.wanted.size());
  }
  const bool moving = session->presence == Presence::connected && !entry.leaving && !closing_ &&
                      !takes_jobs(entry, now);
  return std::min({member.next_deadline(), now < lost_at ? lost_at : never,
                   moving ? now + review_interval : never});
}

bool Members::takes_jobs(const Entry& entry, Instant now) const {
  const Session* session = entry.session;
  if (session == nullptr || entry.leaving || closing_ || session->presence != Presence::connected ||
      session->arriving || session->parked || now < session->invited_until)
    return false;
  // Only the SDK's protocol has heartbeats.
  const overlay::Connection* connection = overlay_.connections().find(session->connection);
  return connection != nullptr &&
         (session->acknowledges || entry.member.responsive(connection->last_heard, now));
}

/// Another broker's settings file may have the only such policy, and then its log shows that.
bool Members::reaches_durable(std::string_view pattern) {
  const auto is_durable = [&](const qos::Policy& policy) {
    return policy.delivery == qos::Delivery::durable && protocol::overlap(policy.pattern, pattern);
  };
  const auto grows = [&](const auto& log) {
    return log.second.open() && protocol::overlap(log.second.pattern, pattern);
  };
  return std::ranges::any_of(lanes_.policies(), is_durable) ||
         std::ranges::any_of(logs_.logs(), grows);
}

QueueId Members::queue_for(Entry& entry, Now now) {
  Definition& definition = entry.definition;
  const bool first_look = !std::exchange(entry.seen, true);
  if (overlay_.is_edge()) {
    const bool durable = reaches_durable(definition.pattern);
    if (first_look && definition.from.empty() && !(durable && hub_))
      definition.from = present_position(definition.pattern, now.wall);
    if (!durable || by_hub())
      return durable ? QueueId{static_cast<std::uint64_t>(entry.group)} : QueueId::none;
    Definition own{.group = definition.group, .pattern = definition.pattern, .from = alone_from_};
    const QueueId queue = catalog_.of(entry.group);
    return queue != QueueId::none ? queue : create_queue(own, now);
  }
  if (const QueueId queue = catalog_.of(entry.group); queue != QueueId::none) {
    entry.had_queue = true;
    return queue;
  }
  // After a queue was removed, only a client that is there starts another, and that starts empty.
  if (entry.had_queue && entry.session->presence != Presence::connected) return QueueId::none;
  if (entry.had_queue) definition.from.clear();
  if (!reaches_durable(definition.pattern)) {
    if (!definition.from.empty() || !(first_look || std::exchange(entry.had_queue, false)))
      return QueueId::none;
    definition.from = present_position(definition.pattern, now.wall);
    return QueueId::none;
  }
  const QueueId queue = create_queue(definition, now);
  entry.had_queue = true;
  return queue;
}

/// New logs are owed to it from their beginnings.
std::string Members::present_position(std::string_view pattern, WallTime now) {
  protocol::Position start{.since = now, .approximate = true};
  for (const auto& [log, record] : logs_.logs()) {
    if (protocol::overlap(record.pattern, pattern)) start.note_older(log);
  }
  return start.text();
}

QueueId Members::create_queue(Definition& definition, Now now) {
  catalog_.check_room();
  const QueueId queue{random_.next() | 1U};
  definition.created_ns = now.wall.time_since_epoch().count();
  ownership_.found(membership_.hand_over({.key = key_of(queue)}, membership_.self(), 0,
                                         "it was created there", now.steady),
                   now.wall);
  catalog_.add(queue, definition, now.wall);
  return queue;
}

Members::Seat Members::seat_for(Definition definition, Now now) {
  membership_.advance(now.steady);
  QueueId queue = catalog_.of(protocol::group_id(definition.group, definition.pattern));
  if (queue == QueueId::none && reaches_durable(definition.pattern))
    queue = create_queue(definition, now);
  return seat_of(queue, now.steady);
}

Members::Seat Members::seat_of(QueueId queue, Instant now) {
  if (by_hub()) return {queue, queue != QueueId::none && hub_ ? hub_instance_ : qos::Instance()};
  membership_.advance(now);
  const qos::Assignment* assignment = ownership_.find(key_of(queue));
  if (assignment == nullptr) return {queue};
  return {queue, server_of(*assignment, membership_, logs_, now), assignment->term};
}

void Members::place(Entry& entry, QueueId queue, Instant now) {
  entry.queueing = queue == QueueId::none                           ? Queueing::none
                   : durable_.all_durable(entry.definition.pattern) ? Queueing::wholly
                                                                    : Queueing::partly;
  const Seat seat = seat_of(queue, now);
  const Enrolment& old = entry.enrolment;
  if (seat.server == qos::Instance()) {
    if (old.queue != QueueId::none) start_over(entry, {});
  } else if (seat != Seat{old.queue, old.owner, old.term}) {
    start_over(entry, {queue, seat.server, seat.term});
  }
  const qos::Assignment* assignment = ownership_.find(key_of(queue));
  entry.placed = assignment == nullptr || membership_.up(assignment->owner);
  entry.enrolment.latency = membership_.latency_to(entry.enrolment.owner.broker());
}

void Members::start_over(Entry& entry, Enrolment enrolment) {
  entry.member.handle_disowned();
  entry.enrolment = enrolment;

  ++entry.round;
}

/// A queue that has started misses nothing, so its members need not wait for an owner that is away.
bool Members::confirm(Entry& entry) {
  Subscription& subscription = *subscriptions_.find(*entry.session, entry.id);
  if (subscription.queueing == Queueing::undecided) {
    const bool stored = entry.enrolment.admitted ||
                        (entry.enrolment.queue == QueueId::none &&
                         (by_hub() || catalog_.position(catalog_.of(entry.group)) != nullptr));
    if (entry.queueing != Queueing::none && !stored) return false;
    subscriptions_.request_confirmation(subscription);
  }
  subscription.queueing = entry.queueing;
  return true;
}

void Members::report(Number number, Entry& entry, Instant now) {
  const bool present = takes_jobs(entry, now);
  const std::size_t window = present ? entry.member.window() : 0;
  control::MemberReportT report{.results = entry.member.take_results(),
                                .window = static_cast<std::uint32_t>(window),
                                .present = present};
  if (done_alone_ != nullptr) note_done(entry, report.results);
  Enrolment& enrolment = entry.enrolment;
  if (report.results.empty() && window == enrolment.window && present == enrolment.present) return;
  enrolment.window = window;
  enrolment.present = present;
  send(number, entry, std::move(report));
}

}  // namespace plait::broker::queues
