#include "routing/interest/summary_exchange.hpp"

namespace plait::routing {

SummaryExchange::SummaryExchange(overlay::Overlay& overlay, overlay::Connections& connections)
    : overlay_(overlay),
      connections_(connections),
      own_(overlay.self().id, overlay.self().incarnation, overlay.is_edge()) {}

void SummaryExchange::handle_link_opened(BrokerId peer, bool ready) {
  std::erase_if(neighbours_, [&](const auto& entry) {
    return entry.first == peer || overlay_.links().find(entry.first) == nullptr;
  });
  const overlay::Link* link = overlay_.links().find(peer);
  if (link == nullptr) return;

  wire::SummaryDigestT digest{.ready = ready};
  digest.versions.emplace_back(overlay_.self().id, overlay_.self().incarnation,
                               own_.announced_version());
  for (const auto& [broker, held] : remote_.all()) {
    digest.versions.emplace_back(broker, held.incarnation, held.version);
  }
  connections_.send(link->connection, digest);
}

void SummaryExchange::handle(const overlay::Link& from, const wire::SummaryRequestT& request) {
  const bool ours = request.broker == overlay_.self().id;
  connections_.send(from.connection, ours ? own_.snapshot() : remote_.snapshot(request.broker));
}

void SummaryExchange::handle(const overlay::Link& from, const wire::SummaryDigestT& digest) {
  for (const wire::SummaryVersion& held : digest.versions)
    ask_if_behind(from, held.broker(), held.incarnation(), held.version());
  neighbours_[from.peer].digest_arrived = true;
  neighbours_[from.peer].was_ready = digest.ready;
}

void SummaryExchange::handle(const overlay::Link& from, const wire::LinkStateT& record) {
  ask_if_behind(from, protocol::broker_id(record.name), record.incarnation, record.summary_version);
}

void SummaryExchange::handle_update(const overlay::Link& from, const protocol::Frame& frame) {
  const wire::SummaryT& update = *frame.content.AsSummary();
  if (update.base == 0) neighbours_[from.peer].asked.erase(update.broker);
  const std::uint64_t held = remote_.version_of(update.broker);
  if (!is_current(update.broker, update.incarnation) || update.version <= held) return;
  if (update.base != 0 && update.base != held) {
    ask(from, update.broker);
    return;
  }
  remote_.apply(update);
  on_update(update);
  overlay_.links().flood(frame.encoded, &from);
}

void SummaryExchange::announce() {
  if (const auto update = own_.take_update()) {
    overlay_.announcer().record().summary_version = update->version;
    overlay_.links().flood(protocol::encode_frame(*update));
    on_update(*update);
  }
}

void SummaryExchange::announce_last(OwnSummary& last) {
  last.take_update();
  wire::SummaryT whole = last.snapshot();
  whole.version = own_.version() + 1;
  overlay_.announcer().record().summary_version = whole.version;
  overlay_.links().flood(protocol::encode_frame(whole));
}

SummaryExchange::Progress SummaryExchange::progress(BrokerId peer) const {
  const auto found = neighbours_.find(peer);
  if (found == neighbours_.end()) return {};
  const Neighbour& neighbour = found->second;
  return {neighbour.digest_arrived && neighbour.asked.empty(), neighbour.was_ready};
}

void SummaryExchange::ask_if_behind(const overlay::Link& link, BrokerId broker,
                                    Incarnation incarnation, std::uint64_t version) {
  if (version > remote_.version_of(broker) && is_current(broker, incarnation)) ask(link, broker);
}

void SummaryExchange::ask(const overlay::Link& link, BrokerId broker) {
  if (neighbours_[link.peer].asked.insert(broker).second) {
    connections_.send(link.connection, wire::SummaryRequestT{.broker = broker});
  }
}

bool SummaryExchange::is_current(BrokerId broker, Incarnation incarnation) const {
  const wire::LinkStateT* record = overlay_.link_state().find(broker);
  return broker != overlay_.self().id && record != nullptr &&
         (!record->left || record->store != 0) && record->incarnation == incarnation;
}

}  // namespace plait::routing
