#include "routing/interest/remote_summaries.hpp"

#include <fmt/format.h>

namespace plait::routing {
namespace {

std::shared_ptr<const protocol::Filter> compile_or_widen(std::string_view filter) {
  if (filter.empty()) return nullptr;
  try {
    return protocol::Filter::compile(filter);
  } catch (const protocol::InputError&) {
    // It is from a newer release. Its broker matches exactly, so sending too much does no harm.
    return nullptr;
  }
}

void check_update(const wire::SummaryT& update, std::size_t held) {
  protocol::check_received([&] {
    for (const wire::InterestT& entry : update.added) check_interest_pattern(entry.pattern);
  });
  constexpr std::size_t limit = 2 * (max_summary_entries + max_budgets + max_watches + max_shares);
  if (held + update.added.size() > limit)
    throw protocol::WireError(fmt::format("a summary is over its limit of {} entries", limit));
}

}  // namespace

void RemoteSummaries::apply(const wire::SummaryT& update) {
  const auto old = held_.find(update.broker);
  const bool replaces = update.base == 0 || old == held_.end();
  check_update(update, replaces ? 0
                                : old->second.interests.size() + old->second.budgets.size() +
                                      old->second.watches.size() + old->second.shares.size());
  if (replaces) erase(update.broker);

  Held& held = held_[update.broker];
  held.incarnation = update.incarnation;
  held.version = update.version;
  for (const wire::InterestT& entry : update.removed) remove(update.broker, held, entry);
  for (const wire::InterestT& entry : update.added) add(update.broker, held, entry);
}

void RemoteSummaries::add(BrokerId broker, Held& held, const wire::InterestT& entry) {
  if (entry.budget_us != 0) {
    held.budgets.insert({entry.pattern, protocol::from_micros(entry.budget_us)});
    ++budgets_version_;
  } else if (!entry.clock.empty()) {
    held.watches.insert({entry.pattern, entry.clock});
    ++watches_version_;
  } else if (!entry.check.empty()) {
    if (auto check = check_in(entry); check && held.field_checks.size() < max_field_checks)
      held.field_checks.insert(std::move(*check));
    changed_checks_.insert(broker);
  } else if (entry.group != GroupId::none) {
    const auto [at, added] = held.shares.try_emplace({entry.group, {entry.pattern, entry.filter}});
    if (added) {
      at->second = index(entry, {broker, entry.group});
      ++shares_;
    }
    owners_[at->second].away = entry.away;
  } else if (const auto [at, added] = held.interests.try_emplace({entry.pattern, entry.filter});
             added) {
    at->second = index(entry, {broker});
  }
}

MatchIndex::Id RemoteSummaries::index(const wire::InterestT& entry, Owner owner) {
  const MarkedFilter filter = MarkedFilter::parse(entry.filter);
  owner.latest = filter.latest;
  if (owner.group != GroupId::none) owner.share = share_id(owner.group, entry.filter);
  const bool plain = !owner.latest && owner.group == GroupId::none;
  const MatchIndex::Id id = index_.add(entry.pattern, compile_or_widen(filter.text),
                                       plain ? &held_.at(owner.broker).party : nullptr);
  if (id >= owners_.size()) owners_.resize(id + 1);
  owners_[id] = owner;
  return id;
}

void RemoteSummaries::remove(BrokerId broker, Held& held, const wire::InterestT& entry) {
  if (entry.budget_us != 0) {
    budgets_version_ += held.budgets.erase({entry.pattern, protocol::from_micros(entry.budget_us)});
  } else if (!entry.clock.empty()) {
    watches_version_ += held.watches.erase({entry.pattern, entry.clock});
  } else if (!entry.check.empty()) {
    if (const auto check = check_in(entry)) held.field_checks.erase(*check);
    changed_checks_.insert(broker);
  } else if (entry.group != GroupId::none) {
    if (const auto node = held.shares.extract({entry.group, {entry.pattern, entry.filter}})) {
      index_.remove(node.mapped());
      --shares_;
    }
  } else if (const auto node = held.interests.extract({entry.pattern, entry.filter})) {
    index_.remove(node.mapped());
  }
}

void RemoteSummaries::erase(BrokerId broker) {
  const auto node = held_.extract(broker);
  if (!node) return;
  for (const auto& [interest, id] : node.mapped().interests) index_.remove(id);
  for (const auto& [share, id] : node.mapped().shares) index_.remove(id);
  shares_ -= node.mapped().shares.size();
  budgets_version_ += node.mapped().budgets.size();
  watches_version_ += node.mapped().watches.size();
  if (!node.mapped().field_checks.empty()) changed_checks_.insert(broker);
}

void RemoteSummaries::pass_on(BrokerId broker, Incarnation incarnation) {
  const auto found = held_.find(broker);
  if (found == held_.end()) return;
  found->second.incarnation = incarnation;
  found->second.version = 0;
}

std::uint64_t RemoteSummaries::version_of(BrokerId broker) const {
  const auto found = held_.find(broker);
  return found == held_.end() ? 0 : found->second.version;
}

wire::SummaryT RemoteSummaries::snapshot(BrokerId broker) const {
  wire::SummaryT whole{.broker = broker};
  const auto found = held_.find(broker);
  if (found == held_.end()) return whole;
  whole.incarnation = found->second.incarnation;
  whole.version = found->second.version;
  for (const auto& [interest, id] : found->second.interests)
    whole.added.push_back(to_wire(interest));
  for (const RequestedBudget& requested : found->second.budgets)
    whole.added.push_back(to_wire(requested));
  for (const Watch& watch : found->second.watches) whole.added.push_back(to_wire(watch));
  for (const FieldCheck& check : found->second.field_checks) whole.added.push_back(to_wire(check));
  for (const auto& [share, id] : found->second.shares) {
    whole.added.push_back(to_wire(share, owners_[id].away));
  }
  return whole;
}

}  // namespace plait::routing
