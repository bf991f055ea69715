// Spreads summaries. Changes flood as deltas. Links keep their order, so a delta usually fits the
// version held; whenever a neighbour shows a version that no delta will bring, as a new link's
// digest does, it is asked for the whole summary.
#pragma once

#include "overlay/overlay.hpp"
#include "routing/interest/own_summary.hpp"
#include "routing/interest/remote_summaries.hpp"

namespace plait::routing {

class SummaryExchange {
 public:
  SummaryExchange(overlay::Overlay& overlay, overlay::Connections& connections);

  /// `ready` is whether this broker has itself caught up with the overlay.
  void handle_link_opened(BrokerId peer, bool ready);
  /// A Summary frame. Throws WireError.
  void handle_update(const overlay::Link& from, const protocol::Frame& frame);
  void handle(const overlay::Link& from, const wire::SummaryRequestT& request);
  void handle(const overlay::Link& from, const wire::SummaryDigestT& digest);
  /// Takes a link-state record that was newer than the one held.
  void handle(const overlay::Link& from, const wire::LinkStateT& record);

  /// Floods what has changed in the own summary.
  void announce();
  [[nodiscard]] Instant next_deadline() const { return own_.changing() ? Instant() : never; }
  /// Floods what a broker that shuts down wants kept for it, in place of its own summary.
  void announce_last(OwnSummary& last);

  struct Progress {
    /// The neighbour has told everything that it knew when the link opened.
    bool caught_up = false;
    /// The neighbour was itself ready, so it knew every summary.
    bool was_ready = false;
  };
  [[nodiscard]] Progress progress(BrokerId peer) const;

  /// Called with each update that has been taken or announced.
  std::function<void(const wire::SummaryT&)> on_update = [](const wire::SummaryT&) {};

  OwnSummary& own() { return own_; }
  RemoteSummaries& remote() { return remote_; }

 private:
  struct Neighbour {
    bool digest_arrived = false;
    bool was_ready = false;
    /// Requests that it has yet to answer.
    std::set<BrokerId> asked;
  };

  void ask_if_behind(const overlay::Link& link, BrokerId broker, Incarnation incarnation,
                     std::uint64_t version);
  void ask(const overlay::Link& link, BrokerId broker);
  [[nodiscard]] bool is_current(BrokerId broker, Incarnation incarnation) const;

  overlay::Overlay& overlay_;
  overlay::Connections& connections_;
  OwnSummary own_;
  RemoteSummaries remote_;
  std::map<BrokerId, Neighbour> neighbours_;
};

}  // namespace plait::routing
