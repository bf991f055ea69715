#include "broker/clients/subscriptions.hpp"

#include <ranges>

#include "protocol/topic.hpp"

namespace plait::broker {

void Subscriptions::subscribe(Session& session, wire::SubscribeT request) {
  const SubscriptionId id = request.id;
  if (id == SubscriptionId::none) throw protocol::WireError("a subscription has no id");
  auto held = session.subscriptions.find(id);
  if (held == session.subscriptions.end()) {
    try {
      held = session.subscriptions.emplace(id, add(session, std::move(request))).first;
    } catch (const protocol::InputError& error) {
      connections_.send(session.connection, wire::SubscribedT{.id = id, .error = error.what()});
      return;
    }
  }
  Subscription& subscription = slots_[held->second];
  if (subscription.ticket != 0) return;
  subscription.ticket = ++tickets_;
  unconfirmed_.push_back({held->second, subscription.ticket, 0});
  // While confirmations are held up, a client that comes and goes must not grow the queue.
  if (unconfirmed_.size() > 2 * size() + 1024) {
    std::erase_if(unconfirmed_, [&](const Unconfirmed& entry) { return obsolete(entry); });
  }
}

routing::MatchIndex::Id Subscriptions::add(Session& session, wire::SubscribeT request) {
  if (size() >= limit_) {
    throw protocol::InputError(fmt::format("the broker has its limit of {} subscriptions", limit_));
  }
  protocol::check_pattern(request.pattern);
  auto filter = request.filter.empty() ? nullptr : protocol::Filter::compile(request.filter);
  Subscription subscription{.session = &session,
                            .id = request.id,
                            .interest = {std::move(request.pattern), std::move(request.filter)}};
  if (request.budget_us != 0) subscription.budget = protocol::from_micros(request.budget_us);
  summary_.add(subscription.interest, subscription.budget);

  const routing::MatchIndex::Id slot = index_.add(subscription.interest.pattern, std::move(filter));
  if (slot >= slots_.size()) slots_.resize(slot + 1);
  slots_[slot] = std::move(subscription);
  return slot;
}

void Subscriptions::unsubscribe(Session& session, SubscriptionId id) {
  if (const auto held = session.subscriptions.extract(id)) remove(held.mapped());
}

void Subscriptions::unsubscribe_all(Session& session) {
  for (const auto& [id, slot] : std::exchange(session.subscriptions, {})) remove(slot);
}

void Subscriptions::remove(routing::MatchIndex::Id slot) {
  const Subscription subscription = std::exchange(slots_[slot], {});
  summary_.remove(subscription.interest, subscription.budget);
  index_.remove(slot);
}

bool Subscriptions::obsolete(const Unconfirmed& entry) const {
  return slots_[entry.slot].ticket != entry.ticket;
}

void Subscriptions::confirm(Instant now) {
  for (Unconfirmed& entry : std::views::reverse(unconfirmed_)) {
    if (entry.ticket <= versioned_) break;
    entry.version = summary_.version();
  }
  versioned_ = tickets_;

  const std::uint64_t known = unconfirmed_.empty() ? 0 : confirmations_.confirm(now);
  std::optional<wire::SubscribedT> answer;
  for (; !unconfirmed_.empty() && unconfirmed_.front().version <= known; unconfirmed_.pop_front()) {
    if (obsolete(unconfirmed_.front())) continue;
    Subscription& subscription = slots_[unconfirmed_.front().slot];
    subscription.ticket = 0;
    subscription.started = true;
    subscription.confirmed_at = std::min(subscription.confirmed_at, now);
    if (!answer) answer = {.unreachable = confirmations_.unreachable()};
    answer->id = subscription.id;
    connections_.send(subscription.session->connection, *answer);
  }
  if (unconfirmed_.empty()) confirmations_.stop();
}

}  // namespace plait::broker
