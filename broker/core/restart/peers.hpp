// Decides what this broker keeps for each other one as that comes and goes, and tells subscribers
// what they may have missed. A broker that runs on, or comes back with its store, is the same
// destination: its summary and its messages wait for it, also through a shutdown here. One that
// comes back without a store is new.
#pragma once

#include "broker/core/publish/intake.hpp"
#include "broker/core/restart/incarnation_history.hpp"
#include "broker/core/restart/peer_archive.hpp"

namespace plait::broker::restart {

class Peers {
 public:
  /// Throws WireError if the store's records are malformed.
  Peers(const overlay::Options& options, overlay::Overlay& overlay,
        routing::SummaryExchange& summaries, qos::Confirmations& confirmations,
        qos::Outbound& outbound, Intake& intake, LiveDelivery& live, store::Storage& storage,
        store::PageStore& pages, IncarnationHistory& history, qos::SavePoints& saves,
        protocol::Random& random);
  /// Resends what the last incarnation owed. Call it once, when the lanes are known.
  void resume(Instant now);
  /// Until the store has forgotten that the last incarnation ended well, no publish may be taken.
  [[nodiscard]] bool resuming() const { return !saves_.reached(resumed_at_) && !saves_.failing(); }

  PeerArchive& archive() { return archive_; }
  [[nodiscard]] bool inherited_store() const { return history_.inherited(); }

  void handle(const overlay::NewIncarnation& event, Instant now);
  void handle(const overlay::BrokerAway& event, Instant now);
  void handle(const overlay::BrokerGone& event, Instant now);
  void handle(const overlay::Outage& event, Instant now);
  void handle(const overlay::PossibleLoss& event, Instant now);
  void handle(const overlay::UnheardLoss& event, Instant now);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return review_at_; }
  /// Puts the incarnations that have been heard of, to be saved with the gaps that they have
  /// caused.
  void save();
  /// Stores or gives up what is still owed, and tells the overlay that this broker is going.
  void leave(const Subscriptions& subscriptions, Instant now);

 private:
  [[nodiscard]] bool is_same_destination(BrokerId broker, const stored::PeerT& known,
                                         const wire::LinkStateT& record) const;
  void drop(BrokerId broker);
  void hand_back(const std::vector<qos::Parcel>& claimed);
  void tell_restored(std::string_view origin, wire::GapCause cause, Instant now);
  /// Notes how far that broker's last incarnation had come with this one's messages. Returns
  /// whether it is news.
  bool sight(BrokerId broker, stored::PeerT& peer);
  void look_for_rollback(bool link_state_changed, Instant now);
  void note_stale_summaries();
  void give_up_unsummarised(Instant now);
  void note_absences(Instant now);
  void announce_store(Instant now);
  /// Returns whether a retirement is still to take effect.
  bool follow_retirements(Instant now);

  overlay::Overlay& overlay_;
  routing::SummaryExchange& summaries_;
  qos::Confirmations& confirmations_;
  qos::Outbound& outbound_;
  Intake& intake_;
  LiveDelivery& live_;
  store::Storage& storage_;
  qos::SavePoints& saves_;
  protocol::Random& random_;
  PeerArchive archive_;
  IncarnationHistory& history_;
  std::map<BrokerId, stored::PeerT> known_;
  std::set<BrokerId> unsaved_;
  /// The peers that only the store knows, and when subscribers are told that they are out of reach.
  std::set<BrokerId> unheard_;
  Instant outage_at_;
  /// Since when each of the known ones has been out of reach.
  std::map<BrokerId, Instant> apart_since_;
  /// Those whose summary has yet to come, and whether a publish came before their record.
  std::map<BrokerId, bool> unsummarised_;
  /// What the last incarnation still owed, until resume() sends it.
  std::vector<qos::Owed> owed_;
  std::uint64_t continuity_ = 0;
  qos::SavePoint resumed_at_{};
  store::StoreTime announced_time_{};
  bool told_of_rollback_ = false;
  /// The first summary is that of the last incarnation's stored sessions.
  std::uint64_t summary_version_ = 1;
  std::uint64_t reviewed_ = 0;
  Instant review_at_;
};

}  // namespace plait::broker::restart
