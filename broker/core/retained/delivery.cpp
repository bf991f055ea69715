#include "broker/core/retained/delivery.hpp"

namespace plait::broker::retained {

std::size_t Delivery::deliver_retained(Subscription& subscription, Instant now) {
  if (subscription.recalling) return 0;
  subscription.recalling = recall && recall(subscription);
  subscription.retained_at = retained_.changes();
  return subscription.recalling ? 0 : deliver_held(subscription, now);
}

void Delivery::finish_recall(Subscription& subscription, Instant now) {
  if (!std::exchange(subscription.recalling, false)) return;
  subscription.recalled_at = retained_.changes();
  deliver_held(subscription, now);
  subscriptions_.request_confirmation(subscription);
}

std::size_t Delivery::deliver_held(Subscription& subscription, Instant now) {
  std::size_t searched = 0;
  FieldChecks& checks = subscriptions_.field_checks();
  std::optional<routing::FieldSurvey> survey = checks.survey_for(subscription.ledger);
  retained_.for_each(subscription.pattern, now, [&](const Entry& entry) {
    ++searched;
    if (!subscription.is_given(entry.stored, entry.source)) return;
    fields_.load(entry.message(), entry.batch->taken());
    if (!subscription.filter || subscription.filter->accepts(fields_)) {
      enqueue_retained(subscription, entry, now);
    }
    if (survey) survey->observe_filtered(entry.message(), fields_);
  });
  if (survey && searched > 0) checks.add(subscription.ledger, survey->take_findings(), now);
  return searched;
}

void Delivery::deliver_missed(const Entry& entry, bool replaces, Instant now) {
  // A deletion is news only to those who may have been given what it deletes.
  if (!entry.live(now) && !(replaces && entry.message().payload.empty())) return;
  for (const routing::Hit& hit : subscriptions_.match_all(*entry.batch, entry.batch->present())) {
    Subscription& subscription = subscriptions_[hit.id];
    if (subscription.retained_at && !subscription.recalling)
      enqueue_retained(subscription, entry, now);
  }
}

void Delivery::enqueue_retained(Subscription& subscription, const Entry& entry, Instant now) {
  Session& session = *subscription.session;
  if ((subscription.no_local && session.has_published(*entry.batch)) ||
      !session.rights->allows(Action::subscribe, entry.message().topic)) {
    return;
  }
  subscription.started = true;
  const bool kept =
      session.outbox.add({{entry.batch, entry.batch->present(), entry.born, entry.trail},
                          {{subscription.id, protocol::run_of(0)}},
                          true},
                         now, retained_.bytes());
  ++(kept ? counters_.delivered : counters_.dropped_for_client);
  session.wake(connections_);
}

}  // namespace plait::broker::retained
