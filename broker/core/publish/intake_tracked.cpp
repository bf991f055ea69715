// The batches that come to the Intake from no client: a query's results, and an edge's messages.
// Each has a callback in place of an acknowledgement.
#include "broker/core/publish/intake.hpp"

namespace plait::broker {

void Intake::publish_results(const protocol::Batch& results, std::uint64_t epoch, Published done,
                             Now now) {
  const WallTime time = clock_.take(results.present().end(), now);
  const wire::Provenance provenance(
      results.provenance().publisher(), results.provenance().first_sequence(), self_.id,
      self_.incarnation, next_offset_, time.time_since_epoch().count());
  const auto tell = [done = std::move(done)](const Outcome& outcome) {
    done(outcome.sent.audience, outcome.refusal);
  };
  tracked_.emplace(next_offset_, Tracked{{tell}, results.present().size()});
  next_offset_ += results.present().end();
  has_news_ = true;
  enqueue({results.relabelled(provenance), results.present(), now.steady, trail_, {epoch}});
}

std::vector<Refused> Intake::relay(Session& session, const std::shared_ptr<protocol::Batch>& batch,
                                   qos::Arrival arrival, Tracker tracker, Now now) {
  const wire::Provenance old = batch->provenance();
  const std::uint64_t offset = std::exchange(next_offset_, next_offset_ + batch->present().end());
  batch->set_provenance(
      {old.publisher(), old.first_sequence(), self_.id, self_.incarnation, offset, 0});
  std::vector<Refused> refused =
      vetting_.vet(session, *batch, conditions_.handle_taken(*batch), now.steady);
  protocol::Selection barred;
  for (const Refused& each : refused) barred.add(each.messages);
  counters_.publishes_refused += barred.size();
  arrival.wanted = batch->present().without(barred);
  if (arrival.wanted.empty()) {
    tracker.done({});
    return refused;
  }
  stamp(*batch, now);
  arrival.batch = batch;
  arrival.trail = trail_;
  tracked_.emplace(offset, Tracked{std::move(tracker), arrival.wanted.size()});
  has_news_ = true;
  enqueue(arrival);
  return refused;
}

}  // namespace plait::broker
