#include "routing/interest/readiness.hpp"

namespace plait::routing {

Readiness::Readiness(const overlay::Options& options, overlay::Overlay& overlay,
                     const SummaryExchange& summaries)
    : overlay_(overlay),
      summaries_(summaries),
      wait_until_(overlay.self().started.steady + options.join_wait),
      give_up_at_(wait_until_ + options.down_after),
      deadline_(wait_until_) {}

void Readiness::advance(Instant now) {
  if (ready()) return;
  bool linking = overlay_.handshaking();
  bool informed = false;
  for (const auto& [peer, link] : overlay_.links().all()) {
    const SummaryExchange::Progress progress = summaries_.progress(peer);
    // An edge hears only from the hub that serves it.
    const bool stands_by = overlay_.is_edge() && peer != protocol::hubs_id();
    if (stands_by && overlay_.links().find(protocol::hubs_id()) != nullptr) continue;
    linking = linking || !progress.caught_up || !overlay_.link_state().reachable(peer);
    informed = informed || progress.was_ready;
  }
  // A listed peer may lead to a part of the overlay that the others cannot reach.
  for (const overlay::Dialler::Peer& peer : overlay_.dialler().peers()) {
    informed =
        informed && (peer.tried || overlay_.is_edge() || overlay_.link_state().reachable(peer.id));
  }

  if (now >= give_up_at_ || (!linking && (informed || now >= wait_until_))) {
    deadline_ = never;
  } else {
    deadline_ = now < wait_until_ ? wait_until_ : give_up_at_;
  }
}

}  // namespace plait::routing
