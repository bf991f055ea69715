#include "broker/offload/client_mover.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration shortest_visit = 5s;
/// So that a broker's estimate of its capacity can follow, guests take this much of its room at
/// once.
constexpr double instalment = 0.5;

bool is_loopback(const std::string& address) {
  try {
    return protocol::Address::parse(address).is_loopback();
  } catch (const protocol::InputError&) {
    return false;
  }
}

}  // namespace

template <class Visit>
void ClientMover::for_each_client(const Visit& visit) {
  layers_.sessions.for_each(visit);
  for (const auto& [publisher, client] : layers_.mqtt_sessions.all()) visit(client.session);
}

std::string ClientMover::obstacle() const {
  for (const auto& [broker, member] : shared_.roster.members()) {
    const wire::LinkStateT& record = member.record;
    // Subscribers have had their gap for one that is mourned.
    if (record.published && !record.forgotten && !member.mourned &&
        !shared_.roster.reachable(broker))
      return fmt::format("{} is out of reach, and may hold messages for them", record.name);
  }
  return {};
}

std::string_view ClientMover::tie_of(const Session& session) const {
  const overlay::Connection* connection = layers_.connections.find(session.connection);
  if (connection == nullptr || session.arriving || departures_.has(session.publisher))
    return "are not connected, or have only just come";
  if (layers_.mqtt_sessions.has(session.publisher)) {
    const mqtt::Client& client = layers_.mqtt_sessions.all().at(session.publisher);
    // A session that outlives its connection would stay behind.
    const bool referable = layers_.options.offload.redirect_mqtt && !connection->web_socket &&
                           client.channel != nullptr && client.channel->encoder.v5() &&
                           client.expiry == 0s;
    return referable ? "" : "use MQTT, and cannot be redirected";
  }
  if (!session.movable) return "do not follow hand-overs";
  if (!session.queries.empty()) return "run a query";
  const Intake::Record record = layers_.intake.record_of(session.publisher);
  // A live subscriber would not wait for the last messages of its old log.
  if (record == Intake::Record::stored) return "have published to a durable topic";
  if (record != Intake::Record::silent && owes_the_unreachable())
    return "publish, while messages wait for a broker that is out of reach";
  return "";
}

bool ClientMover::owes_the_unreachable() const {
  qos::Outbound::Fence owed;
  for (const auto& [broker, member] : shared_.roster.members()) {
    if (!shared_.roster.reachable(broker)) layers_.outbound.extend(owed, broker);
  }
  return !owed.empty();
}

ClientMover::Census ClientMover::take_census() {
  Census census;
  if (!obstacle().empty()) return census;
  for_each_client([&](const Session& session) {
    if (shared_.load_of(session) > 0 && is_movable(session))
      census[session.usage.flow].push_back(&session);
  });
  return census;
}

bool ClientMover::admits(const Standbys::Standby& standby, const Session& session,
                         Instant now) const {
  const wire::LinkStateT& record = *standby.record;
  const bool mqtt = layers_.mqtt_sessions.has(session.publisher);
  const std::string& address = mqtt ? record.mqtt_address : record.address;
  return !address.empty() && !departures_.shuns(session.publisher, standby.id, now) &&
         (!mqtt || record.access == shared_.roster.find(shared_.self)->access) &&
         (!is_loopback(address) ||
          is_loopback(layers_.connections.find(session.connection)->remote));
}

bool ClientMover::place(const Session& session, Standbys& standbys, Party& party, Now now) {
  const Standbys::Standby* best = nullptr;
  double most_room = shared_.load_of(session);
  for (const Standbys::Standby& standby : standbys.all()) {
    if (best != nullptr && standby.rank() != best->rank()) break;
    const auto is_met = [&](const Usage::Budget& each) {
      return standbys.meets(standby, each.origin, each.budget, true);
    };
    const double room = shared_.headroom.believed(standby.id, shared_.gauge.best_capacity()) -
                        (party.moves.contains(standby.id) ? 0 : party.intake);
    if (room > most_room && admits(standby, session, now.steady) &&
        std::ranges::all_of(session.usage.budgets, is_met)) {
      best = &standby;
      most_room = room;
    }
  }
  if (best != nullptr) send(session, *best, party, now);
  return best != nullptr;
}

void ClientMover::send(const Session& session, const Standbys::Standby& standby, Party& party,
                       Now now) {
  MovePtr& move = party.moves[standby.id];
  if (!move) {
    move = std::make_shared<Move>(Move{Move::Kind::clients, std::string(party.topic),
                                       standby.record->name, party.reason, now.steady});
    shared_.headroom.book({standby.id}, party.intake, now.steady);
  }
  ++move->invited;
  shared_.headroom.book({standby.id}, shared_.load_of(session), now.steady);
  if (layers_.mqtt_sessions.has(session.publisher)) {
    ++move->gone;
    ++layers_.counters.clients_handed_over;
    return layers_.mqtt_sessions.redirect(session.publisher, standby.record->mqtt_address, now);
  }
  const auto guest = arrivals_.guests().find(session.publisher);
  departures_.invite(session, *standby.record,
                     guest == arrivals_.guests().end() ? shared_.self : guest->second.home, move,
                     now.steady);
}

void ClientMover::record(const Party& party) {
  for (const auto& [standby, move] : party.moves) shared_.moves.add(move);
}

void ClientMover::relieve(std::vector<const Session*> clients, const qos::FlowCache::Flow* flow,
                          Standbys& standbys, const std::string& reason, double& excess, Now now) {
  // Far cheaper clients than the average are not the cause, and stay where they are.
  const double least = shared_.gauge.demand() / 4 / static_cast<double>(layers_.clients() + 1);
  const auto load_of = [&](const Session* session) { return shared_.load_of(*session); };
  std::ranges::stable_sort(clients, std::greater(), load_of);
  Party party{{}, reason};
  if (flow != nullptr) {
    party.topic = flow->topic();
    party.intake = shared_.load_of(flow->weight * flow->share(qos::Use::take));
  }
  for (const Session* session : clients) {
    const double load = load_of(session);
    if (excess <= 0 || load < least) break;
    if (place(*session, standbys, party, now)) excess -= load;
  }
  record(party);
}

void ClientMover::send_guests_home(Standbys& standbys, Now now) {
  if (!obstacle().empty()) return;
  for (const Standbys::Standby& home : standbys.all()) {
    Party party{{}, fmt::format("{} has room for them again", home.record->name)};
    const double reserved = (1 - instalment) * shared_.headroom.for_return({home.id});
    for (const auto& [client, guest] : arrivals_.guests()) {
      if (guest.home != home.id || now.steady < guest.since + shortest_visit) continue;
      const Session* session = layers_.sessions.find(client);
      if (session == nullptr || !is_movable(*session) || !admits(home, *session, now.steady))
        continue;
      const double room = shared_.headroom.for_return({home.id});
      if (shared_.load_of(*session) < room && room >= reserved) send(*session, home, party, now);
    }
    record(party);
  }
}

std::map<std::string, std::size_t> ClientMover::drain(Standbys& standbys, Now now) {
  std::vector<const Session*> clients;
  for_each_client([&](const Session& session) {
    const bool at_work = !session.subscriptions.empty() || !session.queries.empty() ||
                         layers_.intake.record_of(session.publisher) != Intake::Record::silent;
    if (at_work && session.connection != ConnectionId::none && !departures_.has(session.publisher))
      clients.push_back(&session);
  });
  if (!clients.empty() && !obstacle().empty())
    return {{"wait, because " + obstacle(), clients.size()}};
  Party party{{}, fmt::format("{} is drained", layers_.overlay.self().name)};
  std::map<std::string, std::size_t> staying;
  for (const Session* session : clients) {
    if (const std::string_view tie = tie_of(*session); !tie.empty()) {
      ++staying[std::string(tie)];
    } else if (!place(*session, standbys, party, now)) {
      ++staying["have no other broker that takes them within their budgets"];
    }
  }
  record(party);
  return staying;
}

}  // namespace plait::broker::offload
