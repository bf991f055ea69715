#include "broker/edge/hub/interests.hpp"

#include "broker/edge/hub/budget_share.hpp"
#include "protocol/base/units.hpp"
#include "protocol/refusal.hpp"

namespace plait::broker::edge {
namespace {

/// Interests may be twice their limit while a summary changes, and groups have as much again.
constexpr std::size_t max_entries = 3 * routing::edge_summary_limits.entries;
constexpr std::size_t max_entry_bytes = 3 * routing::edge_summary_limits.bytes;
constexpr std::size_t max_edge_budgets = 16;
/// Beyond these the hub sends all of a pattern, and the edge runs the filters. See
/// Filter::weight().
constexpr std::size_t max_pattern_weight = 256;
constexpr std::size_t max_edge_weight = 4096;
/// With more edges than this, each of them has to send for the others anyway.
constexpr int max_marked = 2;
constexpr std::size_t max_unreadable = 16;
constexpr Duration absence_review = 2s;
constexpr Duration entry_cost = 10us;

std::size_t bytes_of(const routing::Interest& interest) {
  return interest.pattern.size() + interest.filter.size();
}

bool asks_for_messages(const wire::InterestT& entry) {
  return entry.budget_us == 0 && entry.clock.empty() && entry.check.empty();
}

}  // namespace

void Interests::handle(const wire::SummaryDigestT& digest) {
  told_ = 0;
  for (const wire::SummaryVersion& held : digest.versions) {
    if (held.broker() == link_.id && held.version() > version_)
      return link_.send(wire::SummaryRequestT{.broker = link_.id});
  }
}

void Interests::handle(const wire::SummaryT& update) {
  link_.spend(entry_cost * static_cast<int>(1 + update.added.size() + update.removed.size()));
  if (update.version <= version_) return;
  if (update.base != 0 && update.base != version_)
    return link_.send(wire::SummaryRequestT{.broker = link_.id});
  std::vector<wire::InterestT> removed = update.removed;
  if (update.base == 0) {
    link_.spend(entry_cost * static_cast<int>(entries_.size()));
    std::set<routing::Share> staying;
    for (const wire::InterestT& entry : update.added) {
      if (asks_for_messages(entry)) staying.insert({entry.group, {entry.pattern, entry.filter}});
    }
    for (const auto& [share, held] : entries_) {
      if (!staying.contains(share)) removed.push_back(routing::to_wire(share, false));
    }
    for (const routing::RequestedBudget& each : budgets_) removed.push_back(routing::to_wire(each));
  }
  // No message comes between the two, and the hub's summary takes both in one step.
  const std::size_t awaited = unconfirmed_.size();
  const std::uint64_t sure = confirmed();
  for (const wire::InterestT& entry : removed) remove(entry);
  // What is added may stand for an entry that was still waiting to be confirmed.
  if (unconfirmed_.size() < awaited) version_ = sure;
  for (const wire::InterestT& entry : update.added) add(entry);
  version_ = update.version;
  request_budgets();
}

void Interests::add(const wire::InterestT& entry) {
  protocol::check_received([&] { routing::check_interest_pattern(entry.pattern); });
  if (entry.pattern == routing::every_dollar_topic) return;
  if (entry.budget_us != 0) {
    const routing::RequestedBudget requested{entry.pattern, protocol::from_micros(entry.budget_us)};
    protocol::check_received([&] { protocol::check_budget(requested.budget); });
    if (budgets_.size() < max_edge_budgets) budgets_.insert(requested);
  }
  if (!asks_for_messages(entry)) return;
  const auto [at, fresh] = entries_.try_emplace({entry.group, {entry.pattern, entry.filter}});
  if (fresh) bytes_ += bytes_of(at->first.interest);
  if (entries_.size() > max_entries || bytes_ > max_entry_bytes) {
    throw protocol::Refusal(
        wire::RefusalCause::limit,
        fmt::format("an edge's summary is over its limit of {} entries or {} KiB", max_entries,
                    max_entry_bytes / KiB));
  }
  if (std::exchange(at->second.away, entry.away) != entry.away || fresh) subscribe(*at);
}

void Interests::remove(const wire::InterestT& entry) {
  budgets_.erase({entry.pattern, protocol::from_micros(entry.budget_us)});
  const auto found = entries_.find({entry.group, {entry.pattern, entry.filter}});
  if (!asks_for_messages(entry) || found == entries_.end()) return;
  unsubscribe(*found);
  bytes_ -= bytes_of(found->first.interest);
  entries_.erase(found);
}

void Interests::subscribe(Entries::value_type& entry) {
  const auto& [group, interest] = entry.first;
  Held& held = entry.second;
  const Rights& rights = *session_.rights;
  if (group != GroupId::none ? !rights.allows(Action::subscribe, interest.pattern)
                             : !rights.allows_part(Action::subscribe, interest.pattern))
    return;
  release(entry);
  const bool fresh = held.id == SubscriptionId::none;
  if (fresh) held.id = SubscriptionId{++last_id_};
  held.marked = group == GroupId::none && is_advertised(interest.pattern) &&
                (!marked_.contains(interest) || marked_.at(interest) < max_marked);
  if (held.marked) ++marked_[interest];

  const routing::MarkedFilter filter = routing::MarkedFilter::parse(interest.filter);
  Wanted wanted{.interest = {interest.pattern, std::string(filter.text)},
                .no_local = group == GroupId::none,
                .latest = filter.latest && group == GroupId::none,
                .members = group,
                .away = held.away,
                .edge = held.marked ? link_.id : BrokerId::none};
  link_.spend(entry_cost + (100ns * static_cast<int>(filter.text.size())));
  try {
    if (!filter.text.empty()) held.weight = protocol::Filter::compile(filter.text)->weight();
  } catch (const protocol::InputError&) {
    // It is from a newer release.
    held.weight = SIZE_MAX / 2;
  }
  std::size_t& on_pattern = weights_[interest.pattern];
  if (on_pattern + held.weight > max_pattern_weight || weight_ + held.weight > max_edge_weight) {
    wanted.interest.filter.clear();
    held.weight = 0;
  }
  on_pattern += held.weight;
  weight_ += held.weight;

  Subscription& subscription = subscriptions_.add(session_, held.id, std::move(wanted));
  // It is given the retained messages that come to this hub in no lane, and is owed word of loss.
  if (group == GroupId::none) subscription.retained_at = 0;
  subscription.started = true;
  if (fresh) unconfirmed_.emplace(held.id, version_);
  if (unconfirmed_.contains(held.id)) subscriptions_.request_confirmation(subscription);
}

void Interests::release(Entries::value_type& entry) {
  const routing::Interest& interest = entry.first.interest;
  Held& held = entry.second;
  if (std::exchange(held.marked, false) && --marked_.at(interest) == 0) marked_.erase(interest);
  weight_ -= held.weight;
  const std::size_t left = weights_[interest.pattern] -= std::exchange(held.weight, 0);
  if (left == 0) weights_.erase(interest.pattern);
}

void Interests::unsubscribe(Entries::value_type& entry) {
  release(entry);
  const SubscriptionId id = std::exchange(entry.second.id, SubscriptionId::none);
  unconfirmed_.erase(id);
  manager_.unsubscribe(session_, id, {});
}

bool Interests::is_advertised(std::string_view pattern) const {
  return std::ranges::any_of(advertised_, std::bind_front(protocol::overlap, pattern));
}

void Interests::set_advertised(std::vector<std::string> patterns) {
  advertised_ = std::move(patterns);
  link_.spend(50ns * static_cast<int>(entries_.size() * advertised_.size()));
  for (auto& entry : entries_) {
    const routing::Interest& interest = entry.first.interest;
    const bool markable = entry.first.group == GroupId::none &&
                          (!marked_.contains(interest) || marked_.at(interest) < max_marked);
    if (!entry.second.marked && markable && is_advertised(interest.pattern)) subscribe(entry);
  }
}

void Interests::handle_rights() {
  for (auto& entry : entries_) {
    if (entry.second.id == SubscriptionId::none) subscribe(entry);
  }
  request_budgets();
}

void Interests::request_budgets() {
  std::set<routing::RequestedBudget> wanted;
  for (const auto& [pattern, budget] : budgets_) {
    if (session_.rights->allows(Action::subscribe, pattern))
      wanted.insert({pattern, less_onward(budget, link_.hop)});
  }
  for (const qos::Policy& policy : table_.policies()) {
    if (!policy.budget || less_onward(*policy.budget, link_.hop) == *policy.budget) continue;
    const auto is_read = [&](const auto& entry) {
      return entry.second.id != SubscriptionId::none &&
             protocol::overlap(entry.first.interest.pattern, policy.pattern);
    };
    link_.spend(50ns * static_cast<int>(entries_.size()));
    if (std::ranges::any_of(entries_, is_read))
      wanted.insert({policy.pattern, less_onward(*policy.budget, link_.hop)});
  }
  std::erase_if(wanted, [&](const routing::RequestedBudget& each) {
    return requested_.erase(each) == 0 && !summary_.try_add(each);
  });
  for (const routing::RequestedBudget& each : std::exchange(requested_, std::move(wanted)))
    summary_.remove(each);
}

std::vector<std::string> Interests::unreadable() const {
  std::set<std::string> patterns;
  for (const auto& [share, held] : entries_) {
    if (held.id == SubscriptionId::none && patterns.size() < max_unreadable)
      patterns.insert(share.interest.pattern);
  }
  return {patterns.begin(), patterns.end()};
}

void Interests::mark_busy(const std::set<routing::ShareId>& shares) {
  for (const SubscriptionId id : session_.memberships) {
    Subscription& member = *subscriptions_.find(session_, id);
    member.busy = shares.contains(member.share());
  }
}

void Interests::clear() {
  for (auto& entry : entries_) unsubscribe(entry);
  entries_.clear();
  bytes_ = 0;
  budgets_.clear();
  request_budgets();
  handle_restart();
}

void Interests::handle_confirmed(SubscriptionId id, const std::vector<std::string>& unreachable) {
  unconfirmed_.erase(id);
  if (std::exchange(unreachable_, unreachable) != unreachable) told_ = 0;
  link_.stir();
}

void Interests::handle_revoked(SubscriptionId id) {
  for (auto& entry : entries_) {
    if (entry.second.id == id) unsubscribe(entry);
  }
}

void Interests::review(overlay::LinkStateDatabase& link_state, Instant now) {
  if (now < next_deadline()) return;
  review_at_ = now + absence_review;
  const auto is_back = [&](const std::string& name) {
    const wire::LinkStateT* record = link_state.find(protocol::broker_id(name));
    return record == nullptr || record->forgotten ||
           link_state.reachable(protocol::broker_id(name));
  };
  if (!unconfirmed_.empty() || std::ranges::none_of(unreachable_, is_back)) return;
  if (session_.subscriptions.empty()) return handle_confirmed({}, {});
  const auto subscribed = std::ranges::find_if(
      entries_, [](const auto& entry) { return entry.second.id != SubscriptionId::none; });
  unconfirmed_.emplace(subscribed->second.id, version_);
  subscriptions_.request_confirmation(*subscriptions_.find(session_, subscribed->second.id));
}

bool Interests::answer(Incarnation edge, bool asks) {
  if (confirmed() == 0) return false;
  const bool news = std::exchange(told_, confirmed()) != confirmed();
  if (!news && !asks) return false;
  wire::SummaryAnswerT answer{.incarnation = edge,
                              .version = told_,
                              .answerer = link_.overlay.self().incarnation,
                              .unreachable = unreachable_};
  if (apart_) answer.unreachable.emplace_back(protocol::hubs_name);
  link_.send_note(std::move(answer));
  return news;
}

}  // namespace plait::broker::edge
