#include "overlay/link_state_database.hpp"

#include <cmath>
#include <tuple>

#include <fmt/format.h>

#include "protocol/base/errors.hpp"
#include "protocol/base/limits.hpp"

namespace plait::overlay {
namespace {

/// Records come in bursts, and nothing that a review does is urgent.
constexpr Duration review_delay = 50ms;
constexpr std::uint64_t max_uptime_ms = std::chrono::years(100) / 1ms;

void check_record(const wire::LinkStateT& record) {
  if (record.name != protocol::hubs_name)
    protocol::check_received([&] { protocol::check_broker_name(record.name); });
  const auto is_finite = [](const auto& load) {
    return std::isfinite(load.capacity() + load.used());
  };
  const auto is_sane = [](const wire::AdjacencyT& link) {
    return link.loss >= 0 && link.loss <= 1 && link.repair_share >= 0 && link.repair_share <= 1 &&
           link.bandwidth >= 0 && link.bandwidth < 1e15F;
  };
  if (!std::ranges::all_of(record.links, is_sane) || !is_finite(record.load) ||
      !std::isfinite(record.load.workers()) || !std::ranges::all_of(record.link_loads, is_finite) ||
      record.link_loads.size() > LinkStateDatabase::max_brokers ||
      record.address.size() + record.mqtt_address.size() > protocol::max_topic_size ||
      record.site.size() > protocol::max_topic_size ||
      record.links.size() > LinkStateDatabase::max_brokers ||
      record.given_up.size() > LinkStateDatabase::max_brokers ||
      record.sightings.size() > LinkStateDatabase::max_brokers || !std::isfinite(record.capacity) ||
      record.uptime_ms > max_uptime_ms ||
      !std::ranges::is_sorted(record.links, {}, &wire::AdjacencyT::peer)) {
    throw protocol::WireError("a link-state record is malformed");
  }
}

/// How often the record's broker has given up `broker`, in whichever incarnation.
std::optional<std::uint64_t> entry_for(BrokerId broker, const wire::LinkStateT& record) {
  for (const wire::GivenUp& each : record.given_up) {
    if (protocol::is_incarnation_of(broker, each.incarnation())) return each.times();
  }
  return std::nullopt;
}

const wire::AdjacencyT* live_link(const wire::LinkStateT* record, BrokerId peer) {
  if (record == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(record->links, peer, {}, &wire::AdjacencyT::peer);
  const bool live = found != record->links.end() && found->peer == peer &&
                    found->health != wire::LinkHealth::down;
  return live ? &*found : nullptr;
}

Edge join_reports(Vertex to, const wire::AdjacencyT& a, const wire::AdjacencyT& b) {
  return {.to = to,
          .latency = protocol::from_micros(std::max(a.latency_us, b.latency_us)),
          .settled = protocol::from_micros(std::max(a.settled_us, b.settled_us)),
          .suspect = a.health != wire::LinkHealth::up || b.health != wire::LinkHealth::up,
          .held_down = a.held_down || b.held_down,
          .loss = std::max(a.loss, b.loss)};
}

}  // namespace

bool newer(const wire::LinkStateT& a, const wire::LinkStateT& b) {
  return std::tie(a.generation, a.incarnation, a.sequence) >
         std::tie(b.generation, b.incarnation, b.sequence);
}

Duration uptime_of(const wire::LinkStateT& record) {
  return std::chrono::milliseconds(
      static_cast<std::int64_t>(std::min(record.uptime_ms, max_uptime_ms)));
}

wire::LinkStateT Member::record_at(Instant now) const {
  wire::LinkStateT aged = record;
  aged.routine = false;
  aged.uptime_ms = std::min(record.uptime_ms + static_cast<std::uint64_t>((now - received) / 1ms),
                            max_uptime_ms);
  return aged;
}

bool LinkStateDatabase::offer(wire::LinkStateT record, Instant now) {
  const BrokerId broker = protocol::broker_id(record.name);
  auto found = members_.find(broker);
  if (found != members_.end() && !newer(record, found->second.record)) return false;
  check_record(record);

  if (found == members_.end()) {
    make_room();
    found = members_.emplace(broker, Member{.outage_told = record.forgotten, .first_heard = true})
                .first;
    if (broker != self_) events_.emplace_back(NewIncarnation{broker});
  } else if (record.incarnation != found->second.record.incarnation) {
    events_.emplace_back(NewIncarnation{broker});
    note_replacement(found->second, record);
    found->second = {.outage_told = record.forgotten};
  } else {
    record.forgotten = found->second.record.forgotten;
    if (found->second.retired) events_.emplace_back(NewIncarnation{broker});
    // The broker has learned of another earlier incarnation, and has no store to account for it.
    if (!found->second.first_heard && broker != self_ && record.store == 0 &&
        record.generation > found->second.record.generation)
      events_.emplace_back(PossibleLoss{record.name});
  }
  if (entry_for(self_, record).value_or(0) > entry_for(self_, found->second.record).value_or(0)) {
    events_.emplace_back(PossibleLoss{record.name, !record.published, true});
  }
  Instant& since = found->second.running_since;
  since = std::min(since, now - uptime_of(record));
  if (record.after_loss && broker != self_ && std::exchange(found->second.first_heard, false))
    events_.emplace_back(UnheardLoss{record.name, since});
  record.forgotten = record.forgotten || record.left;
  if (record.forgotten && broker != self_ && (record.left || !found->second.record.forgotten))
    events_.emplace_back(BrokerAway{broker});
  found->second.retired = false;
  found->second.received = now;
  found->second.record = std::move(record);
  ++version_;
  review_at_ = std::min(review_at_, now + review_delay);
  return true;
}

void LinkStateDatabase::assume(std::string_view name, Incarnation incarnation, Instant now) {
  const BrokerId broker = protocol::broker_id(name);
  has_hubs_ = broker == protocol::hubs_id();
  Member& member = members_[broker];
  member.assumed = true;
  member.record.name = name;
  member.record.store = member.record.continuity = static_cast<std::uint64_t>(broker);
  if (std::exchange(member.record.incarnation, incarnation) == incarnation) return;
  events_.emplace_back(NewIncarnation{broker});
  ++version_;
  review_at_ = std::min(review_at_, now + review_delay);
}

void LinkStateDatabase::set_distant(std::map<BrokerId, Distant> distant) {
  distant_ = std::move(distant);
  ++version_;
}

std::vector<BrokerId> LinkStateDatabase::fellows() {
  return has_hubs_ ? std::vector{self_} : graph().brokers;
}

bool LinkStateDatabase::reachable(BrokerId broker) {
  const BrokerId by = stand_in(broker);
  return graph().find(by) && (by == broker || incarnation_of(broker) != Incarnation::none);
}

void LinkStateDatabase::note_handshake(BrokerId broker, Incarnation incarnation) {
  const auto found = members_.find(broker);
  if (found != members_.end() && found->second.record.incarnation != incarnation &&
      found->second.glimpsed == Incarnation::none)
    found->second.glimpsed = incarnation;
}

void LinkStateDatabase::note_replacement(const Member& member, const wire::LinkStateT& record) {
  const wire::LinkStateT& old = member.record;
  // Messages that the old incarnation still held are lost unless the new one has its store. If the
  // continuity token differs, an incarnation that nobody heard of may have lost some.
  const bool comparable = old.store != 0 && old.store == record.store;
  const bool continued = comparable && old.continuity != 0 && old.continuity == record.continuity;
  const bool clean =
      old.left && (comparable ? continued : !entry_for(self_, old) && !record.after_loss);
  // An incarnation that published before we heard of it may not have known our subscribers.
  const bool incarnation_between =
      !continued && member.glimpsed != Incarnation::none && member.glimpsed != record.incarnation;
  const bool silent_since =
      !record.published && record.generation <= old.generation + 1 && !incarnation_between;
  if (!clean || !silent_since)
    events_.emplace_back(
        PossibleLoss{record.name, silent_since && !old.published, false, continued});
}

std::vector<wire::GivenUp> LinkStateDatabase::given_up() const {
  std::vector<wire::GivenUp> incarnations;
  for (const auto& [broker, member] : members_) {
    if (member.times_given_up)
      incarnations.emplace_back(member.record.incarnation, *member.times_given_up);
  }
  return incarnations;
}

void LinkStateDatabase::make_room() {
  if (members_.size() < max_brokers) return;
  const auto victim = std::ranges::min_element(members_, {}, [](const auto& entry) {
    return std::pair(!entry.second.record.forgotten, entry.second.unreachable_since);
  });
  if (!victim->second.record.forgotten) {
    throw protocol::WireError(fmt::format("the overlay has more than {} brokers", max_brokers));
  }
  events_.emplace_back(BrokerGone{victim->first});
  members_.erase(victim);
}

void LinkStateDatabase::note_undelivered(BrokerId broker, bool dropped) {
  const auto found = members_.find(broker);
  if (found == members_.end()) return;
  std::optional<std::uint64_t>& times = found->second.times_given_up;
  times = times.value_or(0) + (dropped ? 1 : 0);
}

bool LinkStateDatabase::retire(BrokerId broker) {
  const auto found = members_.find(broker);
  if (found == members_.end() || std::exchange(found->second.retired, true)) return false;
  wire::LinkStateT& record = found->second.record;
  if (!record.left) note_undelivered(broker, true);
  if (!record.left || entry_for(self_, record))
    events_.emplace_back(PossibleLoss{record.name, !record.published});
  events_.emplace_back(BrokerGone{broker});
  record.left = record.forgotten = true;
  record.store = record.continuity = 0;
  ++version_;
  return true;
}

void LinkStateDatabase::advance(Instant now) {
  if (now < review_at_) return;
  review_at_ = never;
  for (auto& [broker, member] : members_) review(broker, member, now);
}

void LinkStateDatabase::review(BrokerId broker, Member& member, Instant now) {
  wire::LinkStateT& record = member.record;
  if (record.left) return;
  if (reachable(broker)) {
    member.unreachable_since = never;
    record.forgotten = false;
    if (std::exchange(member.outage_told, false))
      events_.emplace_back(Outage{record.name, !record.published, true});
    return;
  }
  member.unreachable_since = std::min(member.unreachable_since, now);
  if (record.forgotten) return;
  // A broker that has died will never say so, and our subscribers should not wait the full time.
  const Instant outage_at = member.unreachable_since + forget_after_ / 2;
  const Instant forget_at = member.unreachable_since + forget_after_;
  if (now >= outage_at && !std::exchange(member.outage_told, true))
    events_.emplace_back(Outage{record.name, !record.published});
  if (now >= forget_at) {
    record.forgotten = true;
    events_.emplace_back(BrokerAway{broker});
  } else {
    review_at_ = std::min(review_at_, member.outage_told ? forget_at : outage_at);
  }
}

const wire::LinkStateT* LinkStateDatabase::find(BrokerId broker) const {
  const auto found = members_.find(broker);
  return found == members_.end() ? nullptr : &found->second.record;
}

Incarnation LinkStateDatabase::incarnation_of(BrokerId broker) const {
  const wire::LinkStateT* record = find(broker);
  if (record != nullptr) return record->incarnation;
  const auto distant = distant_.find(broker);
  return distant != distant_.end() ? distant->second.incarnation : Incarnation::none;
}

std::string LinkStateDatabase::name_of(BrokerId broker) const {
  const wire::LinkStateT* record = find(broker);
  if (record != nullptr) return record->name;
  const auto distant = distant_.find(broker);
  return distant != distant_.end() ? distant->second.name
                                   : fmt::format("{:x}", static_cast<std::uint64_t>(broker));
}

const Graph& LinkStateDatabase::graph() {
  if (std::exchange(graph_version_, version_) != version_) rebuild_graph();
  return graph_;
}

void LinkStateDatabase::rebuild_graph() {
  std::vector<const wire::LinkStateT*> records = {find(self_)};
  graph_ = {};
  graph_.add(self_, records[0] == nullptr || records[0]->transit);
  parents_ = {0};
  if (records[0] == nullptr) return;
  const auto leads_on = [&](Vertex vertex) { return vertex == 0 || graph_.transit[vertex]; };
  const auto add_edges = [&](Vertex from) {
    for (const wire::AdjacencyT& there : records[from]->links) {
      if (there.health == wire::LinkHealth::down) continue;
      std::optional<Vertex> to = graph_.find(there.peer);
      if (!to && !leads_on(from)) continue;
      const wire::LinkStateT* peer = to ? records[*to] : find(there.peer);
      const bool assumed = peer != nullptr && from == 0 && members_.at(there.peer).assumed;
      const wire::AdjacencyT* back = assumed ? &there : live_link(peer, graph_.brokers[from]);
      if (back == nullptr) continue;
      if (!to) {
        to = graph_.add(there.peer, peer->transit);
        parents_.push_back(from);
        records.push_back(peer);
      }
      graph_.edges[from].push_back(join_reports(*to, there, *back));
    }
  };
  for (Vertex from = 0; from < records.size(); ++from) {
    if (leads_on(from)) add_edges(from);
  }
  // The others add no broker, but their own paths begin with their links to those that were found.
  for (Vertex from = 0; from < records.size(); ++from) {
    if (!leads_on(from)) add_edges(from);
  }
}

std::vector<BrokerId> LinkStateDatabase::path_to(BrokerId broker) {
  const std::optional<Vertex> end = graph().find(broker);
  if (!end) return {};
  std::vector<BrokerId> path;
  for (Vertex at = *end; at != 0; at = parents_[at]) path.push_back(graph_.brokers[at]);
  path.push_back(self_);
  std::ranges::reverse(path);
  return path;
}

}  // namespace plait::overlay
