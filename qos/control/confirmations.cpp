#include "qos/control/confirmations.hpp"

namespace plait::qos {

void Confirmations::handle_query(const wire::RoutedT& routed) {
  answer(routed.path.front(), overlay::way_back(routed));
}

void Confirmations::handle_edges_told(BrokerId broker) {
  stale_ = true;
  if (broker != overlay_.self().id) answer(broker, router_.note_path(broker));
}

void Confirmations::answer(BrokerId broker, routing::Path way_back) {
  wire::SummaryAnswerT answer;
  if (const auto held = summaries_.remote().all().find(broker);
      held != summaries_.remote().all().end()) {
    answer = {.incarnation = held->second.incarnation,
              .version = held_by_edges(broker).value_or(held->second.version)};
  }
  answer.answerer = overlay_.self().incarnation;
  overlay_.links().send_note(std::move(way_back), answer);
}

void Confirmations::handle_answer(BrokerId from, const wire::SummaryAnswerT& answer) {
  const auto peer = peers_.find(from);
  const wire::LinkStateT* record = overlay_.link_state().find(from);
  if (peer == peers_.end() || record == nullptr || record->incarnation != answer.answerer ||
      answer.incarnation != overlay_.self().incarnation) {
    return;
  }
  peer->second.holds = std::max(peer->second.holds, answer.version);
  if (from == protocol::hubs_id()) beyond_reach_ = answer.unreachable;
  stale_ = true;
}

std::uint64_t Confirmations::confirm(Instant now) {
  const std::uint64_t announced = summaries_.own().announced_version();
  const std::pair basis(router_.version(), announced);
  if (!stale_ && now < retry_at_ && basis == basis_) return confirmed_;
  stale_ = false;
  basis_ = basis;
  retry_at_ = never;
  confirmed_ = held_by_edges(overlay_.self().id).value_or(announced);
  for (const BrokerId broker : std::span(overlay_.link_state().graph().brokers).subspan(1)) {
    Peer& peer = peers_[broker];
    if (peer.holds >= announced) continue;
    confirmed_ = std::min(confirmed_, peer.holds);
    // One question at a time, so that a burst of subscriptions costs a query per round trip.
    if (peer.holds >= peer.asked_for || peer.query.due(now)) ask(broker, peer, now);
    retry_at_ = std::min(retry_at_, peer.query.next_deadline());
  }
  return confirmed_;
}

void Confirmations::ask(BrokerId broker, Peer& peer, Instant now) {
  peer.asked_for = summaries_.own().announced_version();
  peer.query.handle_sent(router_.latency_to(broker), now);
  overlay_.links().send_note(router_.note_path(broker), wire::SummaryQueryT{});
}

std::vector<std::string> Confirmations::unreachable() {
  std::vector<std::string> names = beyond_reach_;
  for (const auto& [broker, member] : overlay_.link_state().members()) {
    if ((!member.record.left || member.record.store != 0) &&
        !overlay_.link_state().reachable(broker)) {
      names.push_back(member.record.name);
    }
  }
  return names;
}

}  // namespace plait::qos
