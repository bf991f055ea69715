#include "broker/offload/outgoing_migrations.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration outgoing_review = 10ms;
constexpr Duration prompt_bridge = 1s;
constexpr Duration invitation_timeout = 5s;
/// Longer than a client takes to notice that its next broker has gone silent.
constexpr Duration parking_timeout = 30s;
constexpr protocol::Damper::Policy shunning{.hold_down = {10s, 10min, 4}, .memory = 10min};
/// The cache waits while this much is on its way to the next broker.
constexpr std::size_t crossing_backlog = 4 * MiB;

control::CrossingT crossing_of(const RecentMessages::Entry& entry, Instant now) {
  const qos::Arrival& arrival = entry.arrival;
  control::CrossingT crossing{.provenance = arrival.batch->provenance(),
                              .lane = entry.lane.lane,
                              .present = arrival.wanted.to_wire(),
                              .path = *arrival.trail,
                              .age_us = protocol::to_micros(now - arrival.born),
                              .budget_us = protocol::to_micros(arrival.terms.budget),
                              .timely = arrival.terms.timely};
  arrival.batch->append_records(crossing.records, arrival.wanted);
  return crossing;
}

}  // namespace

void OutgoingMigrations::invite(const Session& session, const wire::LinkStateT& target,
                                BrokerId home, const MovePtr& move, Instant now) {
  const std::uint64_t ticket = random_.next();
  const bool publishes =
      intake_.publishers().record_of(session.publisher) != Publishers::Record::silent;
  const wire::Passport passport(overlay_.self().id, overlay_.self().incarnation, target.incarnation,
                                ticket, home, session.rights->digest(),
                                publishes ? intake_.policies_digest() : 0,
                                static_cast<float>(load_.load_of(session)));
  overlay_.connections().send(
      session.connection,
      wire::InviteT{.broker = target.name, .address = target.address, .passport = passport});
  const Instance instance(protocol::broker_id(target.name), target.incarnation);
  migrations_.emplace(ticket,
                      Migration{session.publisher, session.connection, instance, move, now});
  clients_.insert(session.publisher);
  sessions_.find(session.publisher)->invited_until = now + invitation_timeout;
}

void OutgoingMigrations::handle(const Session& session, const wire::TransferT& transfer,
                                Instant now) {
  const auto found = migrations_.find(transfer.ticket);
  if (found == migrations_.end() || found->second.client != session.publisher ||
      found->second.stage != Stage::invited)
    return;
  Migration& migration = found->second;
  if (transfer.step == wire::Step::stay) {
    fail(migration, transfer.reason, now);
    forget(found);
    return;
  }
  migration.stage = Stage::leaving;
  migration.backlog = session.outbox.added();
  migration.epoch = intake_.publishers().epoch_at(session.publisher, transfer.sequence, now);
  review_at_ = {};
  // Without a fence, what the client publishes at its next broker could overtake its messages here.
  if (intake_.publishers().record_of(session.publisher) == Publishers::Record::silent) return;
  for (const auto& [broker, member] : overlay_.link_state().members())
    outbound_.extend(migration.fence, broker);
}

void OutgoingMigrations::handle(const Instance& from, const control::ExpectedT& expected) {
  const auto found = migrations_.find(expected.ticket);
  if (found == migrations_.end() || found->second.target != from) return;
  found->second.summary_version = expected.summary_version;
  ask_for_barrier(found->second);
}

void OutgoingMigrations::handle(const Instance& from, const control::SettledT& settled) {
  const auto found = migrations_.find(settled.ticket);
  if (found != migrations_.end() && found->second.target == from &&
      found->second.stage >= Stage::cut)
    found->second.stage = Stage::settled;
}

void OutgoingMigrations::fail(const Migration& migration, std::string_view hindrance, Instant now) {
  constexpr std::size_t longest_hindrance = 200;
  Move& move = *migration.move;
  move.hindrance = protocol::printable(hindrance.substr(0, longest_hindrance));
  if (move.stayed++ == 0) {
    overlay_.effects().log(overlay::Severity::warning,
                           "a client stays, and does not move to {}: {}", move.to, move.hindrance);
  }
  if (migration.stage >= Stage::cut) --move.gone;
  if (Session* session = sessions_.find(migration.client)) session->invited_until = {};
  ++counters_.handovers_failed;
  if (now >= sweep_at_) {
    sweep_at_ = now + shunning.hold_down.first;
    std::erase_if(shunned_, [&](const auto& entry) { return entry.second.forgotten(now); });
  }
  shunned_.try_emplace({migration.client, migration.target.broker()}, shunning)
      .first->second.trip(now);
}

OutgoingMigrations::Table::iterator OutgoingMigrations::forget(Table::iterator migration) {
  clients_.erase(migration->second.client);
  return migrations_.erase(migration);
}

bool OutgoingMigrations::shuns(PublisherId client, BrokerId target, Instant now) const {
  const auto found = shunned_.find({client, target});
  return found != shunned_.end() && found->second.holds(now);
}

bool OutgoingMigrations::in_progress(Instant now) const {
  return std::ranges::any_of(migrations_, [&](const auto& entry) {
    return entry.second.stage < Stage::bridged && now < entry.second.since + prompt_bridge;
  });
}

void OutgoingMigrations::cut(std::uint64_t ticket, Migration& migration, Session& session,
                             Instant now) {
  Bridge& bridge = bridges_[migration.target];
  session.outbox.add(
      wire::TransferT{.step = wire::Step::cut,
                      .ticket = ticket,
                      .epoch_first = migration.epoch.first,
                      .epoch_age_us = static_cast<std::uint64_t>(migration.epoch.age(now) / 1us)},
      now);

  session.parked = bridge.recent;
  session.returning = false;
  // Its groups turn to their other members, among them its own at the next broker.
  manager_.set_presence(session, Presence::interrupted);
  session.wake(overlay_.connections());
  migration.stage = Stage::cut;
  migration.since = now;
  migration.first = bridge.recent->end();
  migration.told = session.outbox.added();
  ++migration.move->gone;
}

void OutgoingMigrations::send_gaps(std::uint64_t ticket, Migration& migration, Outbox& outbox,
                                   Instant now) {
  std::vector<wire::GapT> gaps = outbox.gaps_after(migration.told, now);
  migration.told = outbox.added();
  if (gaps.empty()) return;
  stream_.send(migration.target, control::GapsT{.ticket = ticket, .gaps = std::move(gaps)});
}

void OutgoingMigrations::ask_for_barrier(Migration& migration) const {
  migration.barrier = barriers_.ask(migration.target, migration.summary_version);
  migration.asked = barriers_.origins();
}

bool OutgoingMigrations::has_passed_barrier(Migration& migration) const {
  if (migration.barrier == 0) return false;
  migration.unconfirmed = barriers_.origins();
  if (migration.unconfirmed != migration.asked) ask_for_barrier(migration);
  std::erase_if(migration.unconfirmed, [&](const Instance& origin) {
    return barriers_.answered(origin, migration.target, migration.barrier);
  });
  // A silent origin may hold messages for this broker, so the bridge stays open until it is back,
  // or the next broker gives up and the client returns.
  return std::ranges::none_of(migration.unconfirmed, [&](const Instance& origin) {
    const wire::LinkStateT* record = overlay_.link_state().find(origin.broker());
    return overlay_.link_state().reachable(origin.broker(), origin.incarnation()) ||
           (record != nullptr && record->published && !record->forgotten);
  });
}

bool OutgoingMigrations::review(std::uint64_t ticket, Migration& migration, Instant now) {
  Session* session = sessions_.find(migration.client);
  if (migration.stage >= Stage::cut) {
    // The next broker gives up a client whose bridge never ends.
    return session == nullptr || !session->parked ||
           review_parked(ticket, migration, *session, now);
  }
  if (session == nullptr || session->connection != migration.connection) {
    fail(migration, "its connection ended", now);
    return true;
  }
  if (migration.stage == Stage::leaving && outbound_.passed(migration.fence) &&
      session->outbox.written() >= std::min(migration.backlog, session->outbox.added())) {
    cut(ticket, migration, *session, now);
    return review_parked(ticket, migration, *session, now);
  }
  if (now < migration.since + invitation_timeout) return false;
  const char* const held_up = outbound_.passed(migration.fence)
                                  ? "it reads too slowly"
                                  : "what it has published has not reached every broker";
  fail(migration, migration.stage == Stage::invited ? "it did not answer in time" : held_up, now);
  overlay_.connections().send(session->connection,
                              wire::TransferT{.step = wire::Step::stay, .ticket = ticket});
  return true;
}

bool OutgoingMigrations::review_parked(std::uint64_t ticket, Migration& migration, Session& session,
                                       Instant now) {
  Bridge& bridge = bridges_.at(migration.target);
  const bool back =
      session.connection != ConnectionId::none && session.connection != migration.connection;
  // Only a client that comes back needs what has crossed already.
  if (migration.first < (back ? bridge.recent->first() : bridge.uncrossed) &&
      !std::exchange(migration.holed, true))
    live_.report(session, {.cause = wire::GapCause::slow_consumer}, now);
  if (back) {
    fail(migration, "it came back", now);
    session.parked.reset();
    bridge.returned.insert(&session);
    bridge.replay_from = std::min(bridge.replay_from, migration.first);
  } else if (migration.stage == Stage::settled || now >= migration.since + parking_timeout) {
    ++counters_.clients_handed_over;
    // The client's groups get back all that it is not known to have consumed.
    if (migration.stage == Stage::settled)
      session.outbox.consume(std::min(session.outbox.last_transfer(), session.outbox.written()),
                             now);
    sessions_.expel(session, "it was handed over");
    return true;
  } else if (migration.stage == Stage::cut) {
    send_gaps(ticket, migration, session.outbox, now);
    if (!migration.last && has_passed_barrier(migration)) migration.last = bridge.recent->end();
    if (migration.last && bridge.sent >= *migration.last) {
      stream_.send(migration.target,
                   control::BridgedT{.ticket = ticket, .unconfirmed = migration.unconfirmed});
      migration.stage = Stage::bridged;
    }
  }
  bridge.open = bridge.open || (session.parked && migration.stage == Stage::cut);
  bridge.needed = std::min(bridge.needed, migration.first);
  return !session.parked;
}

void OutgoingMigrations::serve(const Instance& target, Bridge& bridge, Instant now) {
  RecentMessages& recent = *bridge.recent;
  // A client drops what it has had, so those that have come back share one pass over the cache.
  const auto has_returned = [&](const Subscription& each) {
    return bridge.returned.contains(each.session);
  };
  for (auto at = std::max(recent.first(), bridge.replay_from); at < recent.end(); ++at)
    live_.replay(recent.at(at).lane, recent.at(at).arrival, has_returned, now);
  bridge.returned.clear();
  bridge.replay_from = UINT64_MAX;

  if (!bridge.open) bridge.sent = recent.end();
  if (bridge.sent == recent.end()) return;
  // A gap goes ahead of the messages that follow it.
  for (auto& [ticket, migration] : migrations_) {
    if (migration.stage != Stage::cut || migration.target != target) continue;
    if (Session* session = sessions_.find(migration.client))
      send_gaps(ticket, migration, session->outbox, now);
  }
  while (bridge.sent < recent.end() && stream_.backlog(target) < crossing_backlog)
    stream_.send(target, crossing_of(recent.at(bridge.sent++), now));
}

void OutgoingMigrations::trim(Bridge& bridge) const {
  RecentMessages& recent = *bridge.recent;
  while (recent.first() < recent.end() &&
         (recent.first() < bridge.needed || recent.bytes() > options_.clients.buffer))
    recent.drop_first();
  if (bridge.sent < recent.first()) bridge.sent = bridge.uncrossed = recent.first();
}

void OutgoingMigrations::advance(Instant now) {
  if (now >= review_at_ && !migrations_.empty()) {
    review_at_ = now + outgoing_review;
    for (auto& [target, bridge] : bridges_) {
      bridge.open = false;
      bridge.needed = bridge.recent->end();
    }
    for (auto at = migrations_.begin(); at != migrations_.end();)
      at = review(at->first, at->second, now) ? forget(at) : std::next(at);
  }
  for (auto& [target, bridge] : bridges_) {
    serve(target, bridge, now);
    trim(bridge);
  }
  if (migrations_.empty()) bridges_.clear();
}

}  // namespace plait::broker::offload
