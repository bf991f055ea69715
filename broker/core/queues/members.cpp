// What the sessions and the owners say to Members. enrolment.cpp has what it does in a turn.
#include "broker/core/queues/members.hpp"

#include "protocol/base/text.hpp"

namespace plait::broker::queues {
namespace {

using control::Fate;

constexpr std::size_t max_cause_size = 1024;

/// Calls `visit(serial, item)` for the unconsumed items up to `last` that hold jobs.
template <class Visit>
void for_each_item(const Outbox& outbox, std::uint64_t last, Visit visit) {
  for (std::uint64_t serial = outbox.consumed() + 1; serial <= last; ++serial) {
    const auto* queued = std::get_if<QueuedDelivery>(&outbox.at(serial));
    if (queued != nullptr && queued->tries > 0) visit(serial, *queued);
  }
}

}  // namespace

void Members::add(Subscription& subscription, std::string group, std::string from, bool settles) {
  Session& session = *subscription.session;
  subscription.queueing = Queueing::undecided;
  std::string filter = subscription.interest().filter;
  if (Entry* old = touch(session, subscription.id)) {
    if (!old->leaving && old->filter == filter) return;
    old->member.lose_all(true);
    old->session = nullptr;
  }
  entries_.emplace(
      ++last_number_,
      Entry{Member(settles, session.max_in_flight),
            &session,
            subscription.id,
            subscription.group,
            {.group = std::move(group), .pattern = subscription.pattern, .from = std::move(from)},
            std::move(filter)});
  numbers_[{session.publisher, subscription.id}] = last_number_;
  agenda_.set(last_number_, {});
}

Members::Entry* Members::touch(const Session& session, SubscriptionId id) {
  const auto found = numbers_.find({session.publisher, id});
  if (found == numbers_.end()) return nullptr;
  agenda_.bring_forward(found->second, {});
  return &entries_.at(found->second);
}

std::vector<SubscriptionId> Members::ids_of(const Session& session) const {
  std::vector<SubscriptionId> ids;
  for (auto at = numbers_.lower_bound({session.publisher, {}});
       at != numbers_.end() && at->first.first == session.publisher; ++at)
    ids.push_back(at->first.second);
  return ids;
}

void Members::leave(const Session& session, SubscriptionId id, Untaken untaken) {
  Entry* entry = touch(session, id);
  if (entry == nullptr || std::exchange(entry->leaving, true) || untaken.serial == 0) return;
  entry->said_farewell = true;
  // Only the SDK's protocol says what was taken, and there taking may stand for acknowledging.
  const bool taking_settles = !entry->member.settles() && !session.acknowledges;
  const auto sort = [&](std::uint64_t serial, const QueuedDelivery& queued) {
    if (queued.targets.front().subscription() != id) return;
    const protocol::Selection& all = queued.arrival.wanted;
    const protocol::Selection returned =
        all.without_first(serial < untaken.serial    ? all.size()
                          : serial == untaken.serial ? untaken.taken
                                                     : 0);
    const wire::Place& place = queued.arrival.batch->place();
    for (const wire::Run run : returned.runs())
      entry->member.give_up(Fate::returned, jobs_at(place, run));
    if (!taking_settles) return;
    for (const wire::Run run : all.runs()) entry->member.give_up(Fate::done, jobs_at(place, run));
  };
  for_each_item(session.outbox, session.outbox.added(), sort);
}

void Members::handle_presence(const Session& session) {
  for (const SubscriptionId id : ids_of(session)) {
    Entry& entry = *touch(session, id);
    entry.member.set_capacity(session.max_in_flight);
    if (session.presence != Presence::away) continue;
    entry.member.lose_all(entry.said_farewell);
    entry.stale = true;
  }
}

void Members::handle_end(const Session& session) {
  for (const SubscriptionId id : ids_of(session)) {
    Entry& entry = *touch(session, id);
    entry.member.lose_all(entry.said_farewell);
    entry.session = nullptr;
    numbers_.erase({session.publisher, id});
  }
}

void Members::handle_settle(const Session& session, const wire::SettleT& settle, Instant now) {
  Entry* entry = touch(session, settle.subscription);
  if (entry == nullptr) return;
  if (settle.verdict == wire::Verdict::extended)
    return entry->member.extend(settle.jobs, std::chrono::milliseconds(settle.extend_ms), now);
  Member& member = entry->member;
  const Duration detour = 2 * entry->enrolment.latency;
  std::string cause;
  if (settle.verdict == wire::Verdict::refused) {
    cause = settle.reason.empty() ? "it was refused"
                                  : protocol::printable(settle.reason, max_cause_size);
  }
  for (const wire::JobRun& jobs : settle.jobs) {
    if (settle.verdict == wire::Verdict::returned) {
      member.give_up(Fate::returned, jobs);
      if (member.settles()) member.pause();
    } else {
      member.settle(settle.verdict == wire::Verdict::done ? Fate::done : Fate::refused, jobs, cause,
                    detour, now);
    }
  }
}

void Members::handle_demand(const Session& session, const wire::DemandT& demand) {
  if (Entry* entry = touch(session, demand.subscription))
    entry->member.handle_demand(demand.received);
}

void Members::handle_consumed(const Session& session, std::uint64_t serial, Instant now) {
  if (session.memberships.empty()) return;
  const auto acknowledge = [&](std::uint64_t /*serial*/, const QueuedDelivery& queued) {
    Entry* entry = touch(session, queued.targets.front().subscription());
    if (entry == nullptr || entry->member.settles()) return;
    for (const wire::Run run : queued.arrival.wanted.runs()) {
      entry->member.settle(Fate::done, jobs_at(queued.arrival.batch->place(), run), {},
                           2 * entry->enrolment.latency, now);
    }
  };
  for_each_item(session.outbox, std::min(serial, session.outbox.written()), acknowledge);
}

void Members::handle(const qos::Instance& from, control::AboutQueueT& about, Instant now) {
  if (const auto guest = guests_.find(about.member); guest != guests_.end())
    return guest->second(about);
  const auto found = entries_.find(about.member);
  const control::WithdrawnT* withdrawn = about.content.AsWithdrawn();
  if (found == entries_.end() || found->second.round != about.round) {
    if (withdrawn == nullptr) {
      post(from, about_queue(QueueId{about.queue}, about.term, about.member, about.round,
                             control::LeaveT{}));
    }
    return;
  }
  Entry& entry = found->second;
  agenda_.bring_forward(about.member, {});
  if (withdrawn != nullptr) {
    if (!withdrawn->refusal.empty()) revoke(entry, protocol::printable(withdrawn->refusal));
    entry.placed = false;
    return start_over(entry, {});
  }
  entry.enrolment.admitted = true;
  // A queue that is removed from now on starts empty again.
  if (by_hub()) entry.definition.from.clear();
  if (control::JobsT* jobs = about.content.AsJobs()) return deliver(entry, *jobs, now);
  control::GapsT* gaps = about.content.AsGaps();
  if (gaps == nullptr || entry.session == nullptr) return;
  for (wire::GapT& gap : gaps->gaps) {
    gap.subscription = entry.id;
    entry.session->outbox.add(gap, now);
  }
  entry.session->wake(overlay_.connections());
}

void Members::deliver(Entry& entry, control::JobsT& jobs, Instant now) {
  protocol::Selection present = protocol::Selection::from_wire(jobs.present);
  if (present.empty() || jobs.tries == 0 || jobs.place.log() == LogId::none)
    throw protocol::WireError("its jobs are malformed");
  if (done_alone_ != nullptr) {
    const protocol::Selection done = offsets_among(
        done_alone_->offsets[{jobs.place.log(), entry.group}], jobs.place.first_offset(), present);
    for (const wire::Run run : done.runs())
      entry.member.note(Fate::done, {jobs_at(jobs.place, run)});
    if (done.size() == present.size()) return;
    if (!done.empty()) {
      const protocol::Batch all(jobs.provenance, present, jobs.records, jobs.place);
      present = present.without(done);
      jobs.records.clear();
      all.append_records(jobs.records, present);
    }
  }
  if (!takes_jobs(entry, now) || entry.stale || entry.member.window() == 0) {
    for (const wire::Run run : present.runs())
      entry.member.note(Fate::returned, {jobs_at(jobs.place, run)});
    return;
  }
  std::vector<std::string> trail{std::move(jobs.origin)};
  if (trail.front() != overlay_.self().name) trail.push_back(overlay_.self().name);
  QueuedDelivery queued{
      .arrival = {.batch = std::make_shared<const protocol::Batch>(jobs.provenance, present,
                                                                   jobs.records, jobs.place),
                  .wanted = std::move(present),
                  .born = now - Duration(jobs.age_ns) - entry.enrolment.latency,
                  .trail = std::make_shared<const std::vector<std::string>>(std::move(trail)),
                  .terms = {.durable = true}},
      .fleeting = true,
      .grouped = true,
      .tries = jobs.tries};
  for (const wire::Run run : queued.arrival.wanted.runs()) {
    queued.targets.emplace_back(entry.id, run);
    entry.member.give(jobs_at(jobs.place, run), Duration(jobs.ack_timeout_ns), now);
  }
  counters_.delivered += queued.arrival.wanted.size();
  entry.session->outbox.put(std::move(queued), now);
  entry.session->wake(overlay_.connections());
}

Members::Number Members::add_guest(Channel channel) {
  guests_.emplace(++last_number_, std::move(channel));
  return last_number_;
}

void Members::use_hub(Channel channel, WallTime now) {
  hub_ = std::move(channel);
  if (done_alone_ != nullptr) {
    for (auto& [number, entry] : entries_) note_done(entry, entry.member.take_results());
  }
  done_alone_ = nullptr;
  while (hub_ && !catalog_.all().empty()) catalog_.erase(catalog_.all().begin()->first, now);
  hub_instance_ = {protocol::hubs_id(), Incarnation{++last_number_}};
  followed_.reset();
}

void Members::stand_alone(std::string from, DoneJobs& done) {
  alone_from_ = std::move(from);
  done_alone_ = &done;
  followed_.reset();
}

void Members::note_done(const Entry& entry, std::span<const control::JobResultsT> results) {
  for (const control::JobResultsT& each : results) {
    if (each.fate != Fate::done) continue;
    for (const wire::JobRun& run : each.jobs) {
      add_offsets(done_alone_->offsets[{run.log(), entry.group}], run.first_offset(), run.count());
      done_alone_->unsaved = true;
    }
  }
}

void Members::post(const qos::Instance& to, control::AboutQueueT about) {
  if (!overlay_.is_edge() || to.broker() == overlay_.self().id)
    return stream_.send(to, std::move(about));
  if (hub_) hub_(about);
}

void Members::revoke(Entry& entry, const std::string& reason) {
  if (entry.session == nullptr || std::exchange(entry.leaving, true)) return;
  entry.session->listener->handle_revoked(*entry.session, entry.id, reason);
  subscriptions_.remove(*subscriptions_.find(*entry.session, entry.id));
}

void Members::handle_shutdown() {
  closing_ = true;
  followed_.reset();
}

bool Members::flushed() const {
  return std::ranges::all_of(entries_, [&](const auto& each) {
    const Entry& entry = each.second;
    return !entry.enrolment.admitted ||
           (entry.member.idle() && stream_.backlog(entry.enrolment.owner) == 0);
  });
}

}  // namespace plait::broker::queues
