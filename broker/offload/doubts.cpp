#include "broker/offload/doubts.hpp"

namespace plait::broker::offload {

void Doubts::add(const Holder& run, Session& session, Instant now) {
  const wire::LinkStateT* record = shared_.roster.find(run.broker());
  // The end of a run may have been reported here before the client came.
  if (record == nullptr || record->incarnation != run.run() || record->published)
    return report(session, record, now);
  Doubt& doubt = doubts_[run];
  doubt.clients.insert(session.publisher);
  doubt.flush = 0;
}

void Doubts::report(Session& session, const wire::LinkStateT* origin, Instant now) {
  layers_.dispatcher.report(
      session,
      {.cause = wire::GapCause::origin_lost, .origin = origin != nullptr ? origin->name : ""}, now);
}

bool Doubts::resolve(const Holder& run, Doubt& doubt, Instant now) {
  const wire::LinkStateT* record = shared_.roster.find(run.broker());
  // A run that has ended is reported as any lost origin is.
  if (record == nullptr || record->incarnation != run.run()) return true;
  if (record->published) {
    for (const PublisherId client : doubt.clients) {
      if (Session* session = layers_.sessions.find(client)) report(*session, record, now);
    }
    return true;
  }
  if (!shared_.reaches(run)) {
    doubt.flush = 0;
    return record->forgotten;
  }
  queries::Context& context = layers_.queries.context();
  const Holder self = context.liveness.self();
  if (doubt.flush == 0) doubt.flush = context.flushes.ask(self, layers_.summaries.own().version());
  return context.flushes.answered(run, self, doubt.flush);
}

void Doubts::review(Instant now) {
  for (auto at = doubts_.begin(); at != doubts_.end();)
    at = resolve(at->first, at->second, now) ? doubts_.erase(at) : std::next(at);
}

void Doubts::sweep() {
  for (auto& [run, doubt] : doubts_) {
    std::erase_if(doubt.clients,
                  [&](PublisherId client) { return layers_.sessions.find(client) == nullptr; });
  }
  std::erase_if(doubts_, [](const auto& entry) { return entry.second.clients.empty(); });
}

}  // namespace plait::broker::offload
