#include "broker/offload/client_mover.hpp"

namespace plait::broker::offload {
namespace {

constexpr Duration shortest_visit = 5s;
/// The share of its room that returning guests fill at once, so that a broker's estimate of its
/// capacity can follow.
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
  sessions_.for_each(visit);
  for (const auto& [publisher, client] : mqtt_sessions_.all()) visit(client.session);
}

std::string ClientMover::obstacle() const {
  for (const auto& [broker, member] : overlay_.link_state().members()) {
    const wire::LinkStateT& record = member.record;
    // Subscribers who have been told of the outage have had their gap.
    if (record.published && !record.forgotten && !member.outage_told &&
        !overlay_.link_state().reachable(broker))
      return fmt::format("{} is out of reach, and may hold messages for them", record.name);
  }
  return {};
}

std::string_view ClientMover::tie_of(const Session& session) const {
  const overlay::Connection* connection = overlay_.connections().find(session.connection);
  if (connection == nullptr || session.arriving || outgoing_.has(session.publisher))
    return "are not connected, or have only just come";
  if (mqtt_sessions_.has(session.publisher)) {
    const mqtt::Client& client = mqtt_sessions_.all().at(session.publisher);
    // A session that outlives its connection would stay behind.
    const bool referable = options_.offload.redirect_mqtt && client.channel != nullptr &&
                           !client.channel->web_socket && client.channel->encoder.v5() &&
                           client.expiry == 0s;
    return referable ? "" : "use MQTT, and cannot be redirected";
  }
  if (!session.movable) return "do not follow hand-overs";
  if (!session.queries.empty()) return "run a query";
  if (session.outbox.unmatched_bytes() > protocol::full_batch_size)
    return "are behind with their filters";
  const Publishers::Record record = intake_.publishers().record_of(session.publisher);
  // A live subscriber would not wait for the last messages of its old log.
  if (record == Publishers::Record::stored) return "have published to a durable topic";
  if (record != Publishers::Record::silent && owes_the_unreachable())
    return "publish, while messages wait for a broker that is out of reach";
  return "";
}

bool ClientMover::owes_the_unreachable() const {
  qos::Outbound::Fence owed;
  for (const auto& [broker, member] : overlay_.link_state().members()) {
    if (!overlay_.link_state().reachable(broker)) outbound_.extend(owed, broker);
  }
  return !owed.empty();
}

ClientMover::Census ClientMover::take_census() {
  Census census;
  if (!obstacle().empty()) return census;
  for_each_client([&](const Session& session) {
    if (load_.load_of(session) > 0 && is_movable(session))
      census[session.usage.flow].push_back(&session);
  });
  return census;
}

bool ClientMover::admits(const Targets::Target& target, const Session& session, Instant now) const {
  const wire::LinkStateT& record = *target.record;
  const bool mqtt = mqtt_sessions_.has(session.publisher);
  const std::string& address = mqtt ? record.mqtt_address : record.address;
  return !address.empty() && !outgoing_.shuns(session.publisher, target.id, now) &&
         (!mqtt || record.access == overlay_.link_state().find(overlay_.self().id)->access) &&
         (!is_loopback(address) ||
          is_loopback(overlay_.connections().find(session.connection)->remote));
}

bool ClientMover::place(const Session& session, Targets& targets, Party& party, Now now) {
  const Targets::Target* best = nullptr;
  double most_room = load_.load_of(session);
  for (const Targets::Target& target : targets.all()) {
    if (best != nullptr && target.rank() != best->rank()) break;
    const auto is_met = [&](const Usage::Budget& each) {
      return targets.meets(target, each.origin, each.budget, true);
    };
    const double room = load_.headroom.believed(target.id, load_.gauge.best_capacity()) -
                        (party.moves.contains(target.id) ? 0 : party.intake);
    if (room > most_room && admits(target, session, now.steady) &&
        std::ranges::all_of(session.usage.budgets, is_met)) {
      best = &target;
      most_room = room;
    }
  }
  if (best != nullptr) send(session, *best, party, now);
  return best != nullptr;
}

void ClientMover::send(const Session& session, const Targets::Target& target, Party& party,
                       Now now) {
  MovePtr& move = party.moves[target.id];
  if (!move) {
    move = std::make_shared<Move>(Move{Move::Kind::clients, std::string(party.topic),
                                       target.record->name, party.reason, now.steady});
    load_.headroom.book({target.id}, party.intake, now.steady);
  }
  ++move->invited;
  load_.headroom.book({target.id}, load_.load_of(session), now.steady);
  if (mqtt_sessions_.has(session.publisher)) {
    ++move->gone;
    ++counters_.clients_handed_over;
    return mqtt_sessions_.redirect(session.publisher, target.record->mqtt_address, now);
  }
  const auto guest = incoming_.guests().find(session.publisher);
  outgoing_.invite(session, *target.record,
                   guest == incoming_.guests().end() ? overlay_.self().id : guest->second.home,
                   move, now.steady);
}

void ClientMover::record(const Party& party) {
  for (const auto& [target, move] : party.moves) moves_.add(move);
}

void ClientMover::relieve(std::vector<const Session*> clients, const qos::FlowCache::Flow* flow,
                          Targets& targets, const std::string& reason, double& excess, Now now) {
  // Far cheaper clients than the average are not the cause, and stay where they are.
  const double least = load_.gauge.demand() / 4 /
                       static_cast<double>(sessions_.connected() + mqtt_sessions_.connected() + 1);
  const auto load_of = [&](const Session* session) { return load_.load_of(*session); };
  std::ranges::stable_sort(clients, std::greater(), load_of);
  Party party{{}, reason};
  if (flow != nullptr) {
    party.topic = flow->topic();
    party.intake = load_.load_of(flow->weight * flow->share(qos::Use::take));
  }
  for (const Session* session : clients) {
    const double load = load_of(session);
    if (excess <= 0 || load < least) break;
    if (place(*session, targets, party, now)) excess -= load;
  }
  record(party);
}

void ClientMover::send_guests_home(Targets& targets, Now now) {
  if (!obstacle().empty()) return;
  for (const Targets::Target& home : targets.all()) {
    Party party{{}, fmt::format("{} has room for them again", home.record->name)};
    const double reserved = (1 - instalment) * load_.headroom.for_return({home.id});
    for (const auto& [client, guest] : incoming_.guests()) {
      if (guest.home != home.id || now.steady < guest.since + shortest_visit) continue;
      const Session* session = sessions_.find(client);
      if (session == nullptr || !is_movable(*session) || !admits(home, *session, now.steady))
        continue;
      const double room = load_.headroom.for_return({home.id});
      if (load_.load_of(*session) < room && room >= reserved) send(*session, home, party, now);
    }
    record(party);
  }
}

std::map<std::string, std::size_t> ClientMover::drain(Targets& targets, Now now) {
  std::vector<const Session*> clients;
  for_each_client([&](const Session& session) {
    const bool at_work =
        !session.subscriptions.empty() || !session.queries.empty() ||
        intake_.publishers().record_of(session.publisher) != Publishers::Record::silent;
    if (at_work && session.connection != ConnectionId::none && !outgoing_.has(session.publisher))
      clients.push_back(&session);
  });
  if (!clients.empty() && !obstacle().empty())
    return {{"wait, because " + obstacle(), clients.size()}};
  Party party{{}, fmt::format("{} is drained", overlay_.self().name)};
  std::map<std::string, std::size_t> staying;
  for (const Session* session : clients) {
    if (const std::string_view tie = tie_of(*session); !tie.empty()) {
      ++staying[std::string(tie)];
    } else if (!place(*session, targets, party, now)) {
      ++staying["have no other broker that takes them within their budgets"];
    }
  }
  record(party);
  return staying;
}

}  // namespace plait::broker::offload
