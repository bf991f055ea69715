#include "broker/offload/unconfirmed_origins.hpp"

namespace plait::broker::offload {

void UnconfirmedOrigins::add(const Instance& instance, Session& session, Instant now) {
  const wire::LinkStateT* record = overlay_.link_state().find(instance.broker());
  // The end of an incarnation may have been reported here before the client came.
  if (record == nullptr || record->incarnation != instance.incarnation() || record->published)
    return report(session, record, now);
  Origin& origin = unconfirmed_[instance];
  origin.clients.insert(session.publisher);
  origin.barrier = 0;
}

void UnconfirmedOrigins::report(Session& session, const wire::LinkStateT* origin, Instant now) {
  live_.report(
      session,
      {.cause = wire::GapCause::origin_lost, .origin = origin != nullptr ? origin->name : ""}, now);
}

void UnconfirmedOrigins::report(const Origin& origin, const wire::LinkStateT* record, Instant now) {
  for (const PublisherId client : origin.clients) {
    if (Session* session = sessions_.find(client)) report(*session, record, now);
  }
}

void UnconfirmedOrigins::handle_messages(const Instance& instance, Instant now) {
  if (const auto origin = unconfirmed_.extract(instance))
    report(origin.mapped(), overlay_.link_state().find(instance.broker()), now);
}

bool UnconfirmedOrigins::resolve(const Instance& instance, Origin& origin, Instant now) {
  const wire::LinkStateT* record = overlay_.link_state().find(instance.broker());
  // An incarnation that has ended is reported as any lost origin is.
  if (record == nullptr || record->incarnation != instance.incarnation()) return true;
  if (record->published) {
    report(origin, record, now);
    return true;
  }
  if (!overlay_.link_state().reachable(instance.broker(), instance.incarnation())) {
    origin.barrier = 0;
    return record->forgotten;
  }
  const Instance self = {overlay_.self().id, overlay_.self().incarnation};
  if (origin.barrier == 0) origin.barrier = barriers_.ask(self, barriers_.own_summary_version());
  return barriers_.answered(instance, self, origin.barrier);
}

void UnconfirmedOrigins::review(Instant now) {
  for (auto at = unconfirmed_.begin(); at != unconfirmed_.end();)
    at = resolve(at->first, at->second, now) ? unconfirmed_.erase(at) : std::next(at);
}

void UnconfirmedOrigins::sweep() {
  for (auto& [instance, origin] : unconfirmed_) {
    std::erase_if(origin.clients,
                  [&](PublisherId client) { return sessions_.find(client) == nullptr; });
  }
  std::erase_if(unconfirmed_, [](const auto& entry) { return entry.second.clients.empty(); });
}

}  // namespace plait::broker::offload
