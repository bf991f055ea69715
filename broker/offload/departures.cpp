#include "broker/offload/departures.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration departure_review = 10ms;
constexpr Duration prompt_bridge = 1s;
constexpr Duration invitation_patience = 5s;
/// Longer than a client takes to notice that its next broker has gone silent.
constexpr Duration parking_patience = 30s;
constexpr Duration shunning_time = 10s;
constexpr Duration longest_shunning = 10min;
/// The cache waits while this much is on its way to the next broker.
constexpr std::size_t crossing_backlog = 4 * MiB;

letters::CrossingT crossing_of(const Recent::Entry& entry, Instant now) {
  const qos::Arrival& arrival = entry.arrival;
  letters::CrossingT crossing{.provenance = arrival.batch->provenance(),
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

void Departures::invite(const Session& session, const wire::LinkStateT& standby, BrokerId home,
                        const MovePtr& move, Instant now) {
  const std::uint64_t ticket = layers_.random.next();
  const bool publishes = layers_.intake.record_of(session.publisher) != Intake::Record::silent;
  const wire::Passport passport(shared_.self, layers_.overlay.self().incarnation,
                                standby.incarnation, ticket, home, session.rights->digest(),
                                publishes ? shared_.policies_digest() : 0,
                                static_cast<float>(shared_.load_of(session)));
  layers_.connections.send(
      session.connection,
      wire::InviteT{.broker = standby.name, .address = standby.address, .passport = passport});
  const Holder holder(protocol::broker_id(standby.name), standby.incarnation);
  departures_.emplace(ticket, Departure{session.publisher, session.connection, holder, move, now});
  clients_.insert(session.publisher);
}

void Departures::handle(const Session& session, const wire::TransferT& transfer, Instant now) {
  const auto found = departures_.find(transfer.ticket);
  if (found == departures_.end() || found->second.client != session.publisher ||
      found->second.stage != Stage::invited)
    return;
  Departure& departure = found->second;
  if (transfer.step == wire::Step::stay) {
    fail(departure, transfer.reason, now);
    forget(found);
    return;
  }
  departure.stage = Stage::leaving;
  departure.backlog = session.outbox.added();
  review_at_ = {};
  // Otherwise what it publishes at its next broker could overtake what it has published here.
  if (layers_.intake.record_of(session.publisher) == Intake::Record::silent) return;
  for (const auto& [broker, member] : shared_.roster.members())
    layers_.outbound.extend(departure.fence, broker);
}

void Departures::handle(const Holder& from, const letters::ContentUnion& letter) {
  const letters::ExpectedT* expected = letter.AsExpected();
  const auto found =
      departures_.find(expected != nullptr ? expected->ticket : letter.AsSettled()->ticket);
  if (found == departures_.end() || found->second.standby != from) return;
  Departure& departure = found->second;
  if (expected != nullptr) {
    departure.summary_version = expected->summary_version;
    ask_for_flush(departure);
  } else if (departure.stage >= Stage::cut) {
    departure.stage = Stage::settled;
  }
}

void Departures::fail(const Departure& departure, std::string_view hindrance, Instant now) {
  constexpr std::size_t longest_hindrance = 200;
  Move& move = *departure.move;
  move.hindrance = protocol::printable(hindrance.substr(0, longest_hindrance));
  if (move.stayed++ == 0) {
    layers_.effects.log(overlay::Severity::warning, "a client stays, and does not move to {}: {}",
                        move.to, move.hindrance);
  }
  if (departure.stage >= Stage::cut) --move.gone;
  ++layers_.counters.handovers_failed;
  if (now >= sweep_at_) {
    sweep_at_ = now + shunning_time;
    std::erase_if(shunned_,
                  [&](const auto& entry) { return now >= entry.second.until + longest_shunning; });
  }
  Shunning& shunning = shunned_[{departure.client, departure.standby.broker()}];
  shunning.length = std::clamp(4 * shunning.length, shunning_time, longest_shunning);
  shunning.until = now + shunning.length;
}

Departures::Table::iterator Departures::forget(Table::iterator departure) {
  clients_.erase(departure->second.client);
  return departures_.erase(departure);
}

bool Departures::shuns(PublisherId client, BrokerId standby, Instant now) const {
  const auto found = shunned_.find({client, standby});
  return found != shunned_.end() && now < found->second.until;
}

bool Departures::in_progress(Instant now) const {
  return std::ranges::any_of(departures_, [&](const auto& entry) {
    return entry.second.stage < Stage::bridged && now < entry.second.since + prompt_bridge;
  });
}

void Departures::cut(std::uint64_t ticket, Departure& departure, Session& session, Instant now) {
  Bridge& bridge = bridges_[departure.standby];
  session.outbox.add(wire::TransferT{.step = wire::Step::cut, .ticket = ticket}, now);

  session.parked = bridge.recent;
  // Its groups turn to their other members, among them its own at the next broker.
  layers_.switchboard.set_presence(session, Presence::interrupted);
  layers_.dispatcher.wake(session);
  departure.stage = Stage::cut;
  departure.since = now;
  departure.first = bridge.recent->end();
  departure.told = session.outbox.added();
  ++departure.move->gone;
}

void Departures::send_gaps(std::uint64_t ticket, Departure& departure, Outbox& outbox,
                           Instant now) {
  std::vector<wire::GapT> gaps = outbox.gaps_after(departure.told, now);
  departure.told = outbox.added();
  if (gaps.empty()) return;
  shared_.post.send(departure.standby, letters::GapsT{.ticket = ticket, .gaps = std::move(gaps)});
}

void Departures::ask_for_flush(Departure& departure) const {
  queries::Context& context = layers_.queries.context();
  departure.flush = context.flushes.ask(departure.standby, departure.summary_version);
  departure.asked = context.liveness.runs();
}

bool Departures::is_flushed(Departure& departure) const {
  if (departure.flush == 0) return false;
  const queries::Context& context = layers_.queries.context();
  departure.doubts = context.liveness.runs();
  if (departure.doubts != departure.asked) ask_for_flush(departure);
  std::erase_if(departure.doubts, [&](const Holder& run) {
    return context.flushes.answered(run, departure.standby, departure.flush);
  });
  // A silent origin may hold messages for this broker, so the bridge stays open until it is back,
  // or the next broker gives up and the client returns.
  return std::ranges::none_of(departure.doubts, [&](const Holder& run) {
    const wire::LinkStateT* record = shared_.roster.find(run.broker());
    return shared_.reaches(run) || (record != nullptr && record->published && !record->forgotten);
  });
}

bool Departures::review(std::uint64_t ticket, Departure& departure, Instant now) {
  Session* session = layers_.sessions.find(departure.client);
  if (departure.stage >= Stage::cut) {
    // The next broker gives up a client whose bridge never ends.
    return session == nullptr || !session->parked ||
           review_parked(ticket, departure, *session, now);
  }
  if (session == nullptr || session->connection != departure.connection) {
    fail(departure, "its connection ended", now);
    return true;
  }
  if (departure.stage == Stage::leaving && layers_.outbound.passed(departure.fence) &&
      session->outbox.written() >= std::min(departure.backlog, session->outbox.added())) {
    cut(ticket, departure, *session, now);
    return review_parked(ticket, departure, *session, now);
  }
  if (now < departure.since + invitation_patience) return false;
  const char* const held_up = layers_.outbound.passed(departure.fence)
                                  ? "it reads too slowly"
                                  : "what it has published has not reached every broker";
  fail(departure, departure.stage == Stage::invited ? "it did not answer in time" : held_up, now);
  layers_.connections.send(session->connection,
                           wire::TransferT{.step = wire::Step::stay, .ticket = ticket});
  return true;
}

bool Departures::review_parked(std::uint64_t ticket, Departure& departure, Session& session,
                               Instant now) {
  Bridge& bridge = bridges_.at(departure.standby);
  const bool back =
      session.connection != ConnectionId::none && session.connection != departure.connection;
  // Only a client that comes back needs what has crossed already.
  if (departure.first < (back ? bridge.recent->first() : bridge.uncrossed) &&
      !std::exchange(departure.holed, true))
    layers_.dispatcher.report(session, {.cause = wire::GapCause::slow_consumer}, now);
  if (back) {
    fail(departure, "it came back", now);
    session.parked.reset();
    bridge.returned.insert(&session);
    bridge.replay_from = std::min(bridge.replay_from, departure.first);
  } else if (departure.stage == Stage::settled || now >= departure.since + parking_patience) {
    ++layers_.counters.clients_handed_over;
    // Its groups get back all that it is not known to have worked through.
    if (departure.stage == Stage::settled)
      session.outbox.consume(std::min(session.outbox.last_transfer(), session.outbox.written()),
                             now);
    layers_.sessions.expel(session, "it was handed over");
    return true;
  } else if (departure.stage == Stage::cut) {
    send_gaps(ticket, departure, session.outbox, now);
    if (!departure.last && is_flushed(departure)) departure.last = bridge.recent->end();
    if (departure.last && bridge.sent >= *departure.last) {
      shared_.post.send(departure.standby,
                        letters::BridgedT{.ticket = ticket, .doubts = departure.doubts});
      departure.stage = Stage::bridged;
    }
  }
  bridge.open = bridge.open || (session.parked && departure.stage == Stage::cut);
  bridge.needed = std::min(bridge.needed, departure.first);
  return !session.parked;
}

void Departures::serve(const Holder& standby, Bridge& bridge, Instant now) {
  Recent& recent = *bridge.recent;
  // A client drops what it has had, so those that have come back share one pass over the cache.
  const auto has_returned = [&](const Subscription& each) {
    return bridge.returned.contains(each.session);
  };
  for (auto at = std::max(recent.first(), bridge.replay_from); at < recent.end(); ++at)
    layers_.dispatcher.replay(recent.at(at).lane, recent.at(at).arrival, has_returned, now);
  bridge.returned.clear();
  bridge.replay_from = UINT64_MAX;

  if (!bridge.open) bridge.sent = recent.end();
  if (bridge.sent == recent.end()) return;
  // A gap goes ahead of the messages that follow it.
  for (auto& [ticket, departure] : departures_) {
    if (departure.stage != Stage::cut || departure.standby != standby) continue;
    if (Session* session = layers_.sessions.find(departure.client))
      send_gaps(ticket, departure, session->outbox, now);
  }
  while (bridge.sent < recent.end() && shared_.post.backlog(standby) < crossing_backlog)
    shared_.post.send(standby, crossing_of(recent.at(bridge.sent++), now));
}

void Departures::trim(Bridge& bridge) const {
  Recent& recent = *bridge.recent;
  while (recent.first() < recent.end() &&
         (recent.first() < bridge.needed || recent.bytes() > layers_.options.clients.buffer))
    recent.drop_first();
  if (bridge.sent < recent.first()) bridge.sent = bridge.uncrossed = recent.first();
}

void Departures::advance(Instant now) {
  if (now >= review_at_ && !departures_.empty()) {
    review_at_ = now + departure_review;
    for (auto& [standby, bridge] : bridges_) {
      bridge.open = false;
      bridge.needed = bridge.recent->end();
    }
    for (auto at = departures_.begin(); at != departures_.end();)
      at = review(at->first, at->second, now) ? forget(at) : std::next(at);
  }
  for (auto& [standby, bridge] : bridges_) {
    serve(standby, bridge, now);
    trim(bridge);
  }
  if (departures_.empty()) bridges_.clear();
}

}  // namespace plait::broker::offload
