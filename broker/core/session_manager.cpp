#include "broker/core/session_manager.hpp"

#include "protocol/refusal.hpp"

namespace plait::broker {
namespace {

constexpr Duration search_cost = 2us;
constexpr Duration search_burst = 1s;

}  // namespace

void SessionManager::subscribe(Session& session, SubscriptionId id, Wanted wanted, Instant now) {
  if (Subscription* held = subscriptions_.find(session, id)) {
    subscriptions_.request_confirmation(*held);
  } else {
    replace(session, id, std::move(wanted), now);
  }
}

const Subscription& SessionManager::replace(Session& session, SubscriptionId id, Wanted wanted,
                                            Instant now) {
  const bool retained = wanted.retained && wanted.group.empty();
  if (retained && session.searched_until > now + search_burst) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        "this client's subscriptions have searched over 500,000 retained messages a "
        "second; try again in a second, or skip the retained messages");
  }
  std::string group = wanted.group;
  const bool settles = wanted.settles;
  std::string from = wanted.replay && !group.empty() ? wanted.replay->from.text() : "";
  Subscription& subscription = subscriptions_.add(session, id, std::move(wanted));
  if (!group.empty()) members_.add(subscription, std::move(group), std::move(from), settles);
  if (retained) {
    const auto searched = static_cast<std::int64_t>(retained_.deliver_retained(subscription, now));
    session.searched_until = std::max(session.searched_until, now) + searched * search_cost;
  }
  subscriptions_.request_confirmation(subscription);
  return subscription;
}

void SessionManager::unsubscribe(Session& session, SubscriptionId id, Untaken untaken) {
  session.queries.erase(id);
  Subscription* subscription = subscriptions_.find(session, id);
  if (subscription == nullptr) return;
  if (subscription->group != GroupId::none) {
    members_.leave(session, id, untaken);
    for (qos::Arrival& held : session.outbox.held_for(id, untaken.serial, untaken.taken)) {
      intake_.hand_back(std::move(held), subscription->group);
    }
  }
  subscriptions_.remove(*subscription);
}

void SessionManager::set_rights(Session& session, RightsPtr rights, Instant now) {
  session.rights = std::move(rights);
  for (auto next = session.subscriptions.begin(); next != session.subscriptions.end();) {
    const auto [id, slot] = *next++;
    try {
      Subscriptions::screen(subscriptions_[slot]);
      subscriptions_[slot].ledger = subscriptions_.field_checks().rescope(subscriptions_[slot]);
    } catch (const protocol::InputError& error) {
      // The client drops the jobs that its application has not taken, and cannot say which.
      members_.leave(session, id, {});
      unsubscribe(session, id, {session.outbox.written() + 1});
      session.listener->handle_revoked(session, id, error.what());
    }
  }
  session.censor(now);
}

void SessionManager::end(Session& session, Untaken untaken, bool may_return) {
  while (!session.memberships.empty()) unsubscribe(session, *session.memberships.begin(), untaken);
  members_.handle_end(session);
  session.queries.clear();
  subscriptions_.abandon(session);
  intake_.publishers().handle_departure(session.publisher, may_return);
}

}  // namespace plait::broker
