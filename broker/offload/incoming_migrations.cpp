#include "broker/offload/incoming_migrations.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration incoming_review = 50ms;
constexpr Duration bridge_timeout = 20s;
/// For this long after its bridge has ended, a client can still fall back on its last broker.
constexpr Duration probation = 2s;
/// Above `full`, because the sender chose this broker by an older announcement of its load.
constexpr double admission_share = LoadGauge::full + 0.1;

}  // namespace

std::string_view IncomingMigrations::refusal_of(const Session& session,
                                                const wire::Passport& passport) const {
  if (load_.closed()) return "it takes no clients over";
  if (passport.sought() != overlay_.self().incarnation) return "it has just restarted";
  if (passport.from() == overlay_.self().id ||
      !overlay_.link_state().reachable(passport.from(), passport.run()))
    return "it does not reach the client's broker";
  if (passport.rights() != session.rights->digest()) return "it gives the user other rights";
  if (passport.policies() != 0 && passport.policies() != intake_.policies_digest())
    return "it has other topic policies, and the client publishes";
  const bool fits = passport.load() >= 0 &&
                    passport.load() < load_.headroom.of({overlay_.self().id}, admission_share);
  return fits ? "" : "it has no room";
}

void IncomingMigrations::handle(Session& session, const wire::InviteT& invite, Instant now) {
  const wire::Passport& passport = invite.passport;
  if (!session.subscriptions.empty() || !session.queries.empty() || session.outbox.added() > 0 ||
      session.arriving || migrations_.contains(passport.ticket()))
    throw protocol::WireError("it shows an invitation in a session that has begun");
  if (const std::string_view refusal = refusal_of(session, passport); !refusal.empty())
    return sessions_.expel(session, std::string(refusal));
  load_.headroom.book({overlay_.self().id}, passport.load(), now);
  session.outbox.withhold(true);
  session.muted = session.arriving = true;
  session.bridged_from = passport.run();
  migrations_.emplace(passport.ticket(), Migration{session.publisher, session.connection,
                                                   Instance(passport.from(), passport.run()), now});
  guests_[session.publisher] = {passport.home(), now};
}

void IncomingMigrations::handle(Session& session, const wire::TransferT& transfer, Instant now) {
  const auto found = migrations_.find(transfer.ticket);
  if (found == migrations_.end() || found->second.connection != session.connection) return;
  Migration& migration = found->second;
  if (transfer.step == wire::Step::subscribed) {
    // The subscriptions began at the last broker, so they get gaps even before they are confirmed.
    for (const auto& [id, slot] : session.subscriptions) {
      Subscription& subscription = *manager_.find(session, id);
      subscription.carried = subscription.started = true;
    }
    migration.stage = std::max(migration.stage, Stage::subscribed);
    review_at_ = {};
  } else if (transfer.step == wire::Step::settled) {
    if (migration.stage == Stage::settling) migration.stage = Stage::settled;
  } else if (!std::exchange(migration.arrived, true)) {
    intake_.publishers().adopt(session, transfer.sequence,
                               {std::min(transfer.epoch_first, transfer.sequence),
                                protocol::micros_before(now, transfer.epoch_age_us)});
    session.muted = false;
    session.wake(overlay_.connections());
  }
}

Session* IncomingMigrations::bridging(const Instance& from, std::uint64_t ticket) const {
  const auto found = migrations_.find(ticket);
  if (found == migrations_.end()) return nullptr;
  const Migration& migration = found->second;
  return migration.from == from && migration.stage < Stage::bridged
             ? sessions_.find(migration.connection)
             : nullptr;
}

void IncomingMigrations::handle(const Instance& from, control::CrossingT& crossing, Instant now) {
  // Only a datagram names no incarnation, and a Crossing is never sent as one.
  if (from.incarnation() == Incarnation::none) return;
  const auto present = protocol::Selection::from_wire(crossing.present);
  if (present.empty() || crossing.path.empty()) throw protocol::WireError("it bridges nothing");
  crossing.path.push_back(overlay_.self().name);
  caught_up_at_ = now + probation;
  const qos::Arrival arrival{
      .batch =
          std::make_shared<const protocol::Batch>(crossing.provenance, present, crossing.records),
      .wanted = present,
      .born = now - protocol::from_micros(crossing.age_us) - router_.latency_to(from.broker()),
      .trail = std::make_shared<const std::vector<std::string>>(std::move(crossing.path)),
      .terms = {.budget = protocol::from_micros(crossing.budget_us), .timely = crossing.timely}};
  live_.replay(
      {crossing.provenance.incarnation(), crossing.lane}, arrival,
      [&](const Subscription& each) {
        return each.carried && each.session->bridged_from == from.incarnation();
      },
      now);
}

void IncomingMigrations::handle(const Instance& from, const control::GapsT& message, Instant now) {
  Session* session = bridging(from, message.ticket);
  if (session == nullptr) return;
  session->outbox.withhold(false);
  for (const wire::GapT& gap : message.gaps) session->outbox.add(gap, now);
  session->outbox.withhold(true);
  session->wake(overlay_.connections());
}

void IncomingMigrations::handle(const Instance& from, const control::BridgedT& bridged,
                                Instant now) {
  Session* session = bridging(from, bridged.ticket);
  if (session == nullptr) return;
  Migration& migration = migrations_.at(bridged.ticket);
  Outbox& outbox = session->outbox;
  outbox.withhold(false);
  for (const Instance& origin : bridged.unconfirmed) unconfirmed_.add(origin, *session, now);
  outbox.add(wire::TransferT{.step = wire::Step::bridged, .ticket = bridged.ticket}, now);
  outbox.release(now);
  // The rules may have been reloaded meanwhile.
  manager_.set_rights(*session, session->rights, now);
  session->bridged_from = Incarnation::none;
  session->wake(overlay_.connections());
  migration.stage = Stage::bridged;
  migration.since = now;
}

bool IncomingMigrations::review(std::uint64_t ticket, Migration& migration, Instant now) {
  Session* session = sessions_.find(migration.connection);
  if (session == nullptr) {
    Session* left = sessions_.find(migration.client);
    // Unless it has closed its session, the client goes back to its last broker.
    if (migration.stage == Stage::settled || (left == nullptr && migration.arrived)) {
      stream_.send(migration.from, control::SettledT{.ticket = ticket});
    } else if (left != nullptr && left->connection == ConnectionId::none && left->arriving) {
      sessions_.expel(*left, "its hand-over broke off");
    }
    return true;
  }
  if (migration.stage == Stage::settled)
    stream_.send(migration.from, control::SettledT{.ticket = ticket});
  // Until it answers, the client may turn to either broker.
  if (migration.stage >= Stage::settling)
    return migration.stage == Stage::settled || now >= migration.since + bridge_timeout;
  if (migration.stage == Stage::subscribed) {
    migration.stage = Stage::expected;
    stream_.send(
        migration.from,
        control::ExpectedT{.ticket = ticket, .summary_version = barriers_.own_summary_version()});
    overlay_.connections().send(migration.connection,
                                wire::TransferT{.step = wire::Step::ready, .ticket = ticket});
  }
  const bool bridged = migration.stage == Stage::bridged;
  if (bridged && migration.arrived) {
    if (now < migration.since + probation) return false;
    ++counters_.clients_taken_over;
    session->arriving = false;
    migration.stage = Stage::settling;
    overlay_.connections().send(migration.connection,
                                wire::TransferT{.step = wire::Step::settled, .ticket = ticket});
    return false;
  }
  if (now < migration.since + bridge_timeout &&
      (bridged ||
       overlay_.link_state().reachable(migration.from.broker(), migration.from.incarnation())))
    return false;
  sessions_.expel(*session, "its last broker did not finish the hand-over");
  return true;
}

void IncomingMigrations::advance(Instant now) {
  if (now < review_at_ || migrations_.empty()) return;
  review_at_ = now + incoming_review;
  for (auto at = migrations_.begin(); at != migrations_.end();)
    at = review(at->first, at->second, now) ? migrations_.erase(at) : std::next(at);
}

void IncomingMigrations::sweep() {
  std::erase_if(guests_, [&](const auto& guest) {
    const Session* session = sessions_.find(guest.first);
    return session == nullptr || (guest.second.home == overlay_.self().id && !session->arriving);
  });
}

}  // namespace plait::broker::offload
