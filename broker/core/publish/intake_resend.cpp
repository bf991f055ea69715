// Messages that enter the Intake a second time: after a restart, or on their way back to a group.
#include "broker/core/publish/intake.hpp"

namespace plait::broker {

void Intake::resend(std::vector<qos::Owed> owed, Instant now) {
  // The topics of a batch in the store are unknown, so all that its broker is owed takes one lane.
  std::set<BrokerId> paged;
  for (const auto& [destination, parcel] : owed) {
    if (!parcel.batch) paged.insert(destination);
  }
  const LaneId one_lane = qos::LaneTable::plain_lane();
  std::map<protocol::BatchPtr, protocol::BatchPtr> relabelled;
  for (auto& [destination, parcel] : owed) {
    if (!parcel.batch) {
      parcel.paged.first_offset = std::exchange(next_offset_, next_offset_ + parcel.wanted.end());
    } else {
      protocol::BatchPtr& batch = relabelled[parcel.batch];
      if (!batch) {
        const wire::Provenance& old = parcel.batch->provenance();
        batch = parcel.batch->relabelled({old.publisher(), old.first_sequence(), self_.id,
                                          self_.incarnation, next_offset_, old.time_ns()});
        next_offset_ += batch->present().end();
      }
      parcel.batch = batch;
    }
    const bool whole = paged.contains(destination) && !(parcel.batch && parcel.batch->durable());
    for (qos::LanePart& part : whole ? qos::LaneParts{{one_lane, parcel.wanted}}
                                     : table_.split(*parcel.batch, parcel.wanted)) {
      parcel.wanted = std::move(part.selection);
      distributor_.resend(destination, part.lane, parcel, now);
      parcel.dropped_before = 0;
    }
  }
  for (const BrokerId destination : paged) distributor_.put_first(one_lane, destination);
}

void Intake::hand_back(qos::Arrival arrival, GroupId group) {
  arrival.claims = std::make_shared<const qos::Claims>(qos::Claims{{{group, arrival.wanted}}});
  hand_back(arrival);
}

/// The messages start again from here, under identities of their own, so that no filter of repeats
/// drops them.
void Intake::hand_back(const qos::Arrival& arrival) {
  const ByteView via = arrival.batch->edge().empty() ? ByteView() : arrival.batch->via();
  for (const auto& [group, messages] : arrival.claims->groups) {
    const wire::Provenance provenance(PublisherId{static_cast<std::uint64_t>(self_.incarnation)},
                                      next_handed_back_, self_.id, self_.incarnation, next_offset_,
                                      arrival.batch->provenance().time_ns());
    Bytes records;
    arrival.batch->append_records(records, messages);
    const protocol::Selection all(protocol::run_between(0, messages.size()));
    enqueue({.batch = std::make_shared<const protocol::Batch>(provenance, all, records,
                                                              wire::Place(), via),
             .wanted = all,
             .born = arrival.born,
             .trail = trail_,
             .claims = std::make_shared<const qos::Claims>(qos::Claims{{{group, all}}, true})});
    next_handed_back_ += all.size();
    next_offset_ += all.size();
    counters_.handed_back += all.size();
  }
}

}  // namespace plait::broker
