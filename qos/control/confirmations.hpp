// Finds out which version of this broker's summary every reachable broker holds. A message that
// matches no summary leaves no trace, so this is where the promise of delivery starts.
//
// Brokers are asked only while a subscriber waits. The question follows the flooded change down the
// same links, so one round trip usually settles it.
#pragma once

#include <map>

#include "qos/control/request.hpp"
#include "routing/interest/summary_exchange.hpp"
#include "routing/paths/router.hpp"

namespace plait::qos {

class Confirmations {
 public:
  Confirmations(overlay::Overlay& overlay, routing::Router& router,
                routing::SummaryExchange& summaries)
      : overlay_(overlay), router_(router), summaries_(summaries) {}

  void handle_query(const wire::RoutedT& routed);
  void handle_answer(BrokerId from, const wire::SummaryAnswerT& answer);
  void handle_gone(BrokerId broker) { peers_.erase(broker); }

  /// Asks the brokers that are behind the announced version, and returns the oldest version held.
  std::uint64_t confirm(Instant now);
  void stop() {
    retry_at_ = never;
    stale_ = true;
  }
  [[nodiscard]] Instant next_deadline() const { return retry_at_; }

  /// At a hub: the newest version of that broker's summary which its edges have been told of, if
  /// some have yet to answer. Call handle_edges_told() when that has grown.
  std::function<std::optional<std::uint64_t>(BrokerId)> held_by_edges = [](BrokerId) {
    return std::nullopt;
  };
  void handle_edges_told(BrokerId broker);

  /// The brokers that a confirmation leaves out.
  std::vector<std::string> unreachable();

 private:
  struct Peer {
    std::uint64_t holds = 0;
    std::uint64_t asked_for = 0;
    Request query{{3, {100ms, 100ms}}};
  };

  void answer(BrokerId broker, routing::Path way_back);
  void ask(BrokerId broker, Peer& peer, Instant now);

  overlay::Overlay& overlay_;
  routing::Router& router_;
  routing::SummaryExchange& summaries_;
  std::map<BrokerId, Peer> peers_;
  /// At an edge: those that its hub could not reach.
  std::vector<std::string> beyond_reach_;

  Instant retry_at_ = never;
  std::uint64_t confirmed_ = 0;
  /// What `confirmed_` was worked out from: the router's version and the summary's.
  std::pair<std::uint64_t, std::uint64_t> basis_;
  bool stale_ = true;
};

}  // namespace plait::qos
