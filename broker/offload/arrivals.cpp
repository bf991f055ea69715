#include "broker/offload/arrivals.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration arrival_review = 50ms;
constexpr Duration bridge_patience = 20s;
/// For this long after its bridge has ended, a client can still fall back on its last broker.
constexpr Duration probation = 2s;
/// The other broker went by an older announcement.
constexpr double admission_share = LoadGauge::full + 0.1;

}  // namespace

std::string_view Arrivals::refusal_of(const Session& session,
                                      const wire::Passport& passport) const {
  if (shared_.closed()) return "it takes no clients over";
  if (passport.sought() != layers_.overlay.self().incarnation) return "it has just restarted";
  if (passport.from() == shared_.self || !shared_.reaches({passport.from(), passport.run()}))
    return "it does not reach the client's broker";
  if (passport.rights() != session.rights->digest()) return "it gives the user other rights";
  if (passport.policies() != 0 && passport.policies() != shared_.policies_digest())
    return "it has other topic policies, and the client publishes";
  const bool fits = passport.load() >= 0 &&
                    passport.load() < shared_.headroom.of({shared_.self}, admission_share);
  return fits ? "" : "it has no room";
}

void Arrivals::handle(Session& session, const wire::InviteT& invite, Instant now) {
  const wire::Passport& passport = invite.passport;
  if (!session.subscriptions.empty() || !session.queries.empty() || session.outbox.added() > 0 ||
      session.arriving || arrivals_.contains(passport.ticket()))
    throw protocol::WireError("it shows an invitation in a session that has begun");
  if (const std::string_view refusal = refusal_of(session, passport); !refusal.empty())
    return layers_.sessions.expel(session, std::string(refusal));
  shared_.headroom.book({shared_.self}, passport.load(), now);
  session.outbox.withhold(true);
  session.muted = session.arriving = true;
  session.bridged_from = passport.run();
  arrivals_.emplace(passport.ticket(), Arrival{session.publisher, session.connection,
                                               Holder(passport.from(), passport.run()), now});
  guests_[session.publisher] = {passport.home(), now};
}

void Arrivals::handle(Session& session, const wire::TransferT& transfer) {
  const auto found = arrivals_.find(transfer.ticket);
  if (found == arrivals_.end() || found->second.connection != session.connection) return;
  Arrival& arrival = found->second;
  if (transfer.step == wire::Step::subscribed) {
    // They started at the last broker, so they are owed word of losses before they are confirmed.
    for (const auto& [id, slot] : session.subscriptions) {
      Subscription& subscription = layers_.subscriptions[slot];
      subscription.carried = subscription.started = true;
    }
    arrival.stage = std::max(arrival.stage, Stage::subscribed);
    review_at_ = {};
  } else if (transfer.step == wire::Step::settled) {
    if (arrival.stage == Stage::settling) arrival.stage = Stage::settled;
  } else if (!std::exchange(arrival.come, true)) {
    layers_.intake.adopt(session, transfer.sequence);
    session.muted = false;
    layers_.dispatcher.wake(session);
  }
}

Session* Arrivals::session_of(const Arrival& arrival) const {
  return layers_.sessions.find(arrival.connection);
}

Session* Arrivals::bridging(const Holder& from, std::uint64_t ticket) const {
  const auto found = arrivals_.find(ticket);
  if (found == arrivals_.end()) return nullptr;
  const Arrival& arrival = found->second;
  return arrival.from == from && arrival.stage < Stage::bridged ? session_of(arrival) : nullptr;
}

void Arrivals::handle(const Holder& from, letters::ContentUnion& letter, Instant now) {
  if (letters::CrossingT* crossing = letter.AsCrossing())
    return take_crossing(from, *crossing, now);
  if (const letters::GapsT* gaps = letter.AsGaps()) return take_gaps(from, *gaps, now);
  finish_bridge(from, *letter.AsBridged(), now);
}

void Arrivals::take_crossing(const Holder& from, letters::CrossingT& crossing, Instant now) {
  const auto present = protocol::Selection::from_wire(crossing.present);
  if (present.empty() || crossing.path.empty()) throw protocol::WireError("it bridges nothing");
  crossing.path.push_back(layers_.overlay.self().name);
  caught_up_at_ = now + probation;
  const qos::Arrival arrival{
      .batch =
          std::make_shared<const protocol::Batch>(crossing.provenance, present, crossing.records),
      .wanted = present,
      .born =
          now - protocol::from_micros(crossing.age_us) - layers_.router.latency_to(from.broker()),
      .trail = std::make_shared<const std::vector<std::string>>(std::move(crossing.path)),
      .terms = {.budget = protocol::from_micros(crossing.budget_us), .timely = crossing.timely}};
  layers_.dispatcher.replay(
      {crossing.provenance.incarnation(), crossing.lane}, arrival,
      [&](const Subscription& each) {
        return each.carried && each.session->bridged_from == from.run();
      },
      now);
}

void Arrivals::take_gaps(const Holder& from, const letters::GapsT& letter, Instant now) {
  Session* session = bridging(from, letter.ticket);
  if (session == nullptr) return;
  session->outbox.withhold(false);
  for (const wire::GapT& gap : letter.gaps) session->outbox.add(gap, now);
  session->outbox.withhold(true);
  layers_.dispatcher.wake(*session);
}

void Arrivals::finish_bridge(const Holder& from, const letters::BridgedT& bridged, Instant now) {
  Session* session = bridging(from, bridged.ticket);
  if (session == nullptr) return;
  Arrival& arrival = arrivals_.at(bridged.ticket);
  Outbox& outbox = session->outbox;
  outbox.withhold(false);
  for (const Holder& run : bridged.doubts) doubts_.add(run, *session, now);
  outbox.add(wire::TransferT{.step = wire::Step::bridged, .ticket = bridged.ticket}, now);
  outbox.release(now);
  // The rules may have been reloaded meanwhile.
  layers_.switchboard.set_rights(*session, session->rights, now);
  session->bridged_from = Incarnation::none;
  layers_.dispatcher.wake(*session);
  arrival.stage = Stage::bridged;
  arrival.since = now;
}

bool Arrivals::review(std::uint64_t ticket, Arrival& arrival, Instant now) {
  Session* session = session_of(arrival);
  if (session == nullptr) {
    Session* left = layers_.sessions.find(arrival.client);
    // Unless it has said farewell, the client goes back to its last broker.
    if (arrival.stage == Stage::settled || (left == nullptr && arrival.come)) {
      shared_.post.send(arrival.from, letters::SettledT{.ticket = ticket});
    } else if (left != nullptr && left->connection == ConnectionId::none && left->arriving) {
      layers_.sessions.expel(*left, "its hand-over broke off");
    }
    return true;
  }
  if (arrival.stage == Stage::settled)
    shared_.post.send(arrival.from, letters::SettledT{.ticket = ticket});
  // Until it answers, the client may turn to either broker.
  if (arrival.stage >= Stage::settling)
    return arrival.stage == Stage::settled || now >= arrival.since + bridge_patience;
  if (arrival.stage == Stage::subscribed) {
    arrival.stage = Stage::expected;
    shared_.post.send(
        arrival.from,
        letters::ExpectedT{.ticket = ticket, .summary_version = layers_.summaries.own().version()});
    layers_.connections.send(arrival.connection,
                             wire::TransferT{.step = wire::Step::ready, .ticket = ticket});
  }
  const bool bridged = arrival.stage == Stage::bridged;
  if (bridged && arrival.come) {
    if (now < arrival.since + probation) return false;
    ++layers_.counters.clients_taken_over;
    session->arriving = false;
    arrival.stage = Stage::settling;
    layers_.connections.send(arrival.connection,
                             wire::TransferT{.step = wire::Step::settled, .ticket = ticket});
    return false;
  }
  if (now < arrival.since + bridge_patience && (bridged || shared_.reaches(arrival.from)))
    return false;
  layers_.sessions.expel(*session, "its last broker did not finish the hand-over");
  return true;
}

void Arrivals::advance(Instant now) {
  if (now < review_at_ || arrivals_.empty()) return;
  review_at_ = now + arrival_review;
  for (auto at = arrivals_.begin(); at != arrivals_.end();)
    at = review(at->first, at->second, now) ? arrivals_.erase(at) : std::next(at);
}

void Arrivals::sweep() {
  std::erase_if(guests_, [&](const auto& guest) {
    const Session* session = layers_.sessions.find(guest.first);
    return session == nullptr || (guest.second.home == shared_.self && !session->arriving);
  });
}

}  // namespace plait::broker::offload
