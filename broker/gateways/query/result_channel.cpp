#include "broker/gateways/query/result_channel.hpp"

namespace plait::broker::query {

void ResultChannel::confirm(const std::vector<std::string>& unreachable) {
  session_.listener->handle_confirmed(session_, subscription_, unreachable);
}

void ResultChannel::write(ByteView records, std::size_t count, Now now) {
  const protocol::Selection all(protocol::run_between(0, count));
  // A stream of its own, so that its offsets are not taken for those of the broker's.
  const wire::Provenance provenance(publisher_, written_ + 1, overlay_.self().id,
                                    Incarnation{static_cast<std::uint64_t>(publisher_)}, written_,
                                    now.wall.time_since_epoch().count());
  written_ += count;
  session_.outbox.add(
      {{std::make_shared<const protocol::Batch>(provenance, all, records), all, now.steady, trail_},
       {{subscription_, protocol::run_between(0, count)}}},
      now.steady);
  overlay_.connections().wake(session_.connection);
}

void ResultChannel::report_gap(std::uint64_t count, Instant now) {
  session_.outbox.add(wire::GapT{.subscription = subscription_,
                                 .cause = wire::GapCause::query_loss,
                                 .count = count,
                                 .origin = overlay_.self().name},
                      now);
  overlay_.connections().wake(session_.connection);
}

void ResultChannel::end(Instant now) {
  session_.outbox.add(wire::EndedT{.subscription = subscription_}, now);
  overlay_.connections().wake(session_.connection);
}

void ResultChannel::fail(const std::string& reason) {
  session_.listener->handle_revoked(session_, subscription_, "the query stopped: " + reason);
  session_.queries.erase(SubscriptionId{subscription_});
}

}  // namespace plait::broker::query
