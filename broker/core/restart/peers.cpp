#include "broker/core/restart/peers.hpp"

namespace plait::broker::restart {
namespace {

using durable::retired_prefix;

/// How stale the summaries in the store, and the store's time in the overlay, may be.
constexpr Duration peer_review_interval = 5s;
/// A broker that has only just been heard of is out of reach until its links have been, too.
constexpr Duration retirement_timeout = 2s;

/// Stands for the continuity of a broker whose store lacks some of this one's subscriptions.
constexpr std::uint64_t never_continued = 1;

/// Whether an incarnation that was last heard of before this broker's restart may have lost
/// messages since.
bool may_have_lost(const stored::PeerT& known, const wire::LinkStateT& record) {
  if (known.continuity == never_continued) return record.incarnation != known.incarnation;
  if (record.continuity != known.continuity) return true;
  if (record.continuity != 0) return false;
  return record.incarnation != known.incarnation || (record.left && !record.given_up.empty());
}

/// A query closes its windows without an absent origin, and a client that was handed over has left
/// behind the broker for which that origin keeps its messages.
bool stops_waiting(const Subscription& subscription) {
  return subscription.trusting || subscription.carried;
}

}  // namespace

Peers::Peers(const overlay::Options& options, overlay::Overlay& overlay,
             routing::SummaryExchange& summaries, qos::Confirmations& confirmations,
             qos::Outbound& outbound, Intake& intake, LiveDelivery& live, store::Storage& storage,
             store::PageStore& pages, IncarnationHistory& history, qos::SavePoints& saves,
             protocol::Random& random)
    : overlay_(overlay),
      summaries_(summaries),
      confirmations_(confirmations),
      outbound_(outbound),
      intake_(intake),
      live_(live),
      storage_(storage),
      saves_(saves),
      random_(random),
      archive_(summaries.remote(), storage, pages),
      history_(history),
      known_(archive_.load()),
      outage_at_(overlay.self().started.steady + options.forget_after / 2) {
  LeftOver left = archive_.take_left_over();
  continuity_ = left.continuity;
  owed_ = std::move(left.owed);
  if (continuity_ != 0) resumed_at_ = saves.require();
  for (auto& [broker, peer] : known_) {
    if (!std::exchange(peer.owed_gap, false)) continue;
    continuity_ = 0;
    unsaved_.insert(broker);
  }
  if (continuity_ == 0 && history_.any())
    overlay.announcer().note_earlier_loss(overlay.self().started.steady);
  if (continuity_ == 0 && storage.present()) continuity_ = random.next();
  for (const auto& [broker, peer] : known_) {
    unheard_.insert(broker);
    outbound.handle_away(broker);
  }
  // The overlay may have forgotten the earlier incarnations, and would take this one for the first.
  if (history_.any()) overlay.announcer().raise_generation(1, overlay.self().started.steady);
  // A store may be a copy of another broker's.
  handle(overlay::BrokerGone{overlay.self().id}, {});
  // An edge may have been in the core, and a core broker an edge.
  for (const BrokerId broker : std::set(unheard_)) {
    if (overlay.is_edge() != (broker == protocol::hubs_id()))
      handle(overlay::BrokerGone{broker}, {});
  }
  if (storage.present()) announce_store(overlay.self().started.steady);
}

void Peers::resume(Instant now) {
  std::erase_if(owed_, [&](const qos::Owed& each) {
    return !summaries_.remote().all().contains(each.destination);
  });
  // The broker whose store this was reports its own overflow.
  for (qos::Owed& each : owed_) {
    if (history_.inherited()) each.parcel.dropped_before = 0;
  }
  intake_.resend(std::exchange(owed_, {}), now);
}

bool Peers::is_same_destination(BrokerId broker, const stored::PeerT& known,
                                const wire::LinkStateT& record) const {
  if (record.store != 0) return record.store == known.store;
  return record.incarnation == known.incarnation && summaries_.remote().all().contains(broker);
}

void Peers::handle(const overlay::NewIncarnation& event, Instant now) {
  const BrokerId broker = event.broker;
  const wire::LinkStateT* record = overlay_.link_state().find(broker);
  if (record == nullptr || broker == overlay_.self().id) return;
  const auto known = known_.find(broker);
  // Of a broker that is new to the store, only an earlier incarnation can have lost anything.
  if (known == known_.end() ? record->generation > 0
                            : unheard_.erase(broker) > 0 && may_have_lost(known->second, *record)) {
    tell_restored(record->name, wire::GapCause::origin_lost, now);
  }
  // A store that lists no incarnations is of format 1, for whose sessions nobody has kept anything.
  if (known == known_.end() && !history_.any() && !history_.inherited() && record->published)
    tell_restored({}, wire::GapCause::session_lost, now);
  const bool still_stale =
      known != known_.end() && known->second.continuity == never_continued && record->left;
  confirmations_.handle_gone(broker);
  if (known != known_.end() && is_same_destination(broker, known->second, *record)) {
    if (sight(broker, known->second)) announce_store(now);
    summaries_.remote().pass_on(broker, record->incarnation);
    outbound_.handle_restart(broker, record->incarnation);
  } else {
    drop(broker);
    known_[broker] = {};
    unsummarised_[broker] = intake_.had_publish();
  }
  stored::PeerT& peer = known_[broker];
  peer.name = record->name;
  peer.incarnation = record->incarnation;
  peer.store = record->store;
  if (!still_stale) peer.continuity = record->continuity;
  unsaved_.insert(broker);
  saves_.suggest();
}

void Peers::handle(const overlay::BrokerAway& event, Instant now) {
  const wire::LinkStateT* record = overlay_.link_state().find(event.broker);
  if (record == nullptr) return;
  if (record->left && record->store == 0) return drop(event.broker);
  hand_back(outbound_.handle_away(event.broker));
  review_at_ = now;
}

void Peers::handle(const overlay::BrokerGone& event, Instant /*now*/) {
  drop(event.broker);
  unheard_.erase(event.broker);
  if (known_.erase(event.broker) > 0) archive_.erase(event.broker);
}

void Peers::handle(const overlay::Outage& event, Instant now) {
  live_.report({{}, event.origin, wire::GapCause::origin_lost, 0, false, event.silent},
               stops_waiting, now);
  if (event.back) {
    outbound_.handle_return(protocol::broker_id(event.origin));
  } else {
    live_.report({{}, event.origin, wire::GapCause::unreachable, 0}, std::not_fn(stops_waiting),
                 now);
  }
}

void Peers::handle(const overlay::PossibleLoss& event, Instant now) {
  // Those who have retired this broker take it back with its next record.
  if (event.given_up) overlay_.announcer().announce(now);
  const auto apart = apart_since_.find(protocol::broker_id(event.origin));
  const Instant known_until = apart != apart_since_.end() ? apart->second : now;
  const auto concerns = [&](const Subscription& each) {
    return !event.continued || stops_waiting(each) || each.restored ||
           each.confirmed_at >= known_until;
  };
  live_.report({{}, event.origin, wire::GapCause::origin_lost, 0, false, event.unlikely}, concerns,
               now);
}

void Peers::handle(const overlay::UnheardLoss& event, Instant now) {
  // Restored subscriptions were told at the NewIncarnation, by what the store knows.
  live_.report({.origin = event.origin,
                .cause = wire::GapCause::origin_lost,
                .confirmed_until = event.by - 1ns},
               std::not_fn(&Subscription::restored), now);
}

void Peers::drop(BrokerId broker) {
  summaries_.remote().erase(broker);
  hand_back(outbound_.handle_gone(broker));
  archive_.erase_summary(broker);
  unsaved_.insert(broker);
  saves_.suggest();
}

void Peers::hand_back(const std::vector<qos::Parcel>& claimed) {
  for (const qos::Parcel& parcel : claimed)
    intake_.hand_back({.batch = parcel.batch, .born = parcel.born, .claims = parcel.claims});
}

void Peers::tell_restored(std::string_view origin, wire::GapCause cause, Instant now) {
  live_.report({{}, origin, cause, 0}, &Subscription::restored, now);
}

bool Peers::sight(BrokerId broker, stored::PeerT& peer) {
  const std::int64_t time = outbound_.take_saved_time(broker);
  if (time == 0) return false;
  peer.sighted_incarnation = peer.incarnation;
  peer.sighted_ns = time;
  unsaved_.insert(broker);
  return true;
}

void Peers::look_for_rollback(bool link_state_changed, Instant now) {
  for (const auto& [sighting, running_since] : overlay_.announcer().take_earlier_incarnations()) {
    history_.measure_time_off(sighting, running_since, now);
    history_.check(sighting);
  }
  if (link_state_changed && storage_.present()) {
    for (const auto& [broker, member] : overlay_.link_state().members()) {
      for (const wire::Sighting& each : member.record.sightings) history_.check(each);
    }
  }
  if (!storage_.rolled_back() || std::exchange(told_of_rollback_, true)) return;
  tell_restored({}, wire::GapCause::session_lost, now);
  if (resumed_at_ == qos::SavePoint::none) return;
  // The snapshot was taken after a shutdown, so the others have taken this start for a clean one.
  for (const auto& [broker, peer] : known_) overlay_.link_state().note_undelivered(broker, true);
  continuity_ = random_.next();
  announce_store(now);
}

/// A broker that is down takes publishes by the summary in its store when it starts again.
void Peers::note_stale_summaries() {
  const std::uint64_t version = summaries_.own().version();
  if (version <= summary_version_) return;
  summary_version_ = version;
  for (auto& [broker, peer] : known_) {
    const wire::LinkStateT* record = overlay_.link_state().find(broker);
    if (peer.store == 0 || !(record != nullptr ? record->left : unheard_.contains(broker)) ||
        std::exchange(peer.continuity, never_continued) == never_continued) {
      continue;
    }
    unsaved_.insert(broker);
    saves_.suggest();
  }
}

/// A restarted broker keeps nothing for a peer until that peer's summary has come. The peer may
/// have seen the restart as clean, from a record sent before any publish. So it is told of a loss
/// if publishes came before its own record did, or while it was cut off with its summary missing.
void Peers::give_up_unsummarised(Instant now) {
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  std::erase_if(unsummarised_, [&](const auto& entry) {
    const auto& [broker, heard_late] = entry;
    const auto member = link_state.members().find(broker);
    if (member == link_state.members().end()) return true;
    const bool summarised = summaries_.remote().all().contains(broker);
    const bool missed =
        summarised ? heard_late : intake_.had_publish() && !link_state.reachable(broker);
    // If this is a first incarnation, or the peer is the younger, no subscription has been
    // interrupted.
    const wire::LinkStateT* own = link_state.find(overlay_.self().id);
    if (!missed || own == nullptr || own->generation == 0 ||
        member->second.running_since > overlay_.self().started.steady)
      return summarised;
    link_state.note_undelivered(broker, true);
    overlay_.announcer().announce(now);
    return true;
  });
}

void Peers::note_absences(Instant now) {
  const std::map<BrokerId, Instant> before = std::exchange(apart_since_, {});
  for (const auto& [broker, peer] : known_) {
    const auto since = before.find(broker);
    if (!overlay_.link_state().reachable(broker))
      apart_since_[broker] = since != before.end() ? since->second : now;
  }
}

void Peers::announce_store(Instant now) {
  // What a failing disk should have kept is as good as rolled back.
  announced_time_ = saves_.failing() ? storage_.clock().at(now) : storage_.saved_time();
  wire::LinkStateT& record = overlay_.announcer().record();
  record.sightings.clear();
  for (const auto& [broker, peer] : known_) {
    if (peer.sighted_ns != 0)
      record.sightings.emplace_back(peer.store, peer.sighted_incarnation, peer.sighted_ns);
  }
  record.store = storage_.id();
  record.store_time_ns = announced_time_.time_since_epoch().count();
  record.continuity = continuity_;
  overlay_.announcer().announce(now);
}

void Peers::advance(Instant now) {
  if (saves_.failing() && announced_time_ <= storage_.saved_time()) announce_store(now);

  const std::uint64_t basis =
      overlay_.registry().version(retired_prefix) + overlay_.link_state().version();
  const bool changed = std::exchange(reviewed_, basis) != basis;
  look_for_rollback(changed, now);
  give_up_unsummarised(now);
  if (changed) note_absences(now);
  if (changed && follow_retirements(now))
    review_at_ = std::min(review_at_, now + retirement_timeout);
  if (now < review_at_) return;
  review_at_ = follow_retirements(now) ? now + retirement_timeout : never;
  if (!storage_.present()) return;
  review_at_ = std::min(review_at_, now + peer_review_interval);
  if (!storage_.full()) archive_.put_summaries(known_);
  if (announced_time_ < storage_.saved_time()) announce_store(now);
  if (now < outage_at_) return;
  outage_at_ = never;
  for (const BrokerId broker : unheard_)
    tell_restored(known_.at(broker).name, wire::GapCause::unreachable, now);
}

bool Peers::follow_retirements(Instant now) {
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  bool pending = false;
  for (const auto& [name, value] : overlay_.registry().under(retired_prefix)) {
    const BrokerId broker = protocol::broker_id(name);
    if (link_state.reachable(broker)) continue;
    const auto member = link_state.members().find(broker);
    if (member == link_state.members().end()) {
      if (!unheard_.contains(broker)) continue;
      tell_restored(name, wire::GapCause::origin_lost, now);
      handle(overlay::BrokerGone{broker}, now);
    } else if (!member->second.record.left &&
               member->second.unreachable_since > now - retirement_timeout) {
      pending = true;
    } else if (link_state.retire(broker)) {
      overlay_.announcer().announce(now);
    }
  }
  return pending;
}

void Peers::save() {
  note_stale_summaries();
  for (const BrokerId broker : std::exchange(unsaved_, {})) {
    if (const auto known = known_.find(broker); known != known_.end())
      archive_.put(broker, known->second);
  }
}

void Peers::leave(const Subscriptions& subscriptions, Instant now) {
  overlay::LinkStateDatabase& link_state = overlay_.link_state();
  bool delivered = true;
  for (auto& [broker, peer] : known_) sight(broker, peer);
  std::vector<qos::Owed> owed;
  for (const auto& [broker, debt] : outbound_.debts()) {
    if (debt.whole && debt.parcels.empty()) continue;
    const bool kept = known_.contains(broker) && storage_.present() && !storage_.full();
    if (kept) {
      for (qos::Parcel& parcel : to_resend(debt.parcels))
        owed.push_back({broker, std::move(parcel)});
    } else {
      outbound_.handle_gone(broker);
    }
    const bool lost = !kept || !debt.whole;
    if (lost) continuity_ = 0;
    link_state.note_undelivered(broker, lost);
    delivered = delivered && !link_state.reachable(broker);
  }
  if (storage_.present()) {
    // Without the summaries, the next incarnation would keep nothing for the brokers that are away.
    if (storage_.full()) continuity_ = 0;
    if (!storage_.full()) archive_.put_summaries(known_);
    archive_.put({continuity_, std::move(owed)});
    routing::OwnSummary last(overlay_.self().id, overlay_.self().incarnation, overlay_.is_edge());
    // An edge's queries have no backups, and resume from its store.
    subscriptions.summarise_stored(last, overlay_.is_edge());
    summaries_.announce_last(last);
  }
  announce_store(now);
  if (delivered) overlay_.announcer().leave(now);
}

}  // namespace plait::broker::restart
