// What Views does: it finds the edges that a summary's change concerns, and what each is to be
// told.
#include "broker/edge/hub/budget_share.hpp"
#include "broker/edge/hub/view.hpp"

namespace plait::broker::edge {
namespace {

/// Under one scope. Beyond these, the edge sends all of it and the hub filters.
constexpr std::size_t max_view_patterns = 16;
constexpr std::size_t max_view_entries = 256;
constexpr std::size_t max_view_bytes = 16 * KiB;
constexpr std::size_t max_view_budgets = 16;
constexpr std::size_t max_view_watches = 16;

/// The entries for one scope, cut down to it.
class Gathering {
 public:
  Gathering(const std::string& scope, BrokerId edge) : scope_(scope), edge_(edge) {}

  /// Each returns false once the edge has to send all of the scope.
  bool add(ViewEntry entry) {
    ++looked_at_;
    if (all_ || !protocol::overlap(entry.pattern, scope_)) return !all_;
    entry.pattern = protocol::intersection(entry.pattern, scope_);
    patterns_.insert(entry.pattern);
    const std::size_t size = entry.pattern.size() + entry.filter.size();
    all_ = entry == ViewEntry{scope_};
    if (entries_.insert(std::move(entry)).second) bytes_ += size;
    all_ = all_ || patterns_.size() > max_view_patterns || entries_.size() > max_view_entries ||
           bytes_ > max_view_bytes;
    return !all_;
  }
  bool add(const routing::Interest& interest) {
    routing::MarkedFilter filter = routing::MarkedFilter::parse(interest.filter);
    return std::exchange(filter.edge, {}) == edge_ ||
           add(ViewEntry{interest.pattern, filter.announced()});
  }
  void add(const routing::Watch& watch) {
    ++looked_at_;
    if (!protocol::overlap(watch.pattern, scope_)) return;
    const ViewEntry entry{.pattern = protocol::intersection(watch.pattern, scope_),
                          .clock = watch.clock};
    // Without a watch, a query tells the time by all of the messages.
    if (watches_.size() < max_view_watches) {
      watches_.insert(entry);
    } else if (!watches_.contains(entry)) {
      add(ViewEntry{watch.pattern});
    }
  }
  /// It is of a subscriber that is `onward` from the hub.
  void add(const routing::RequestedBudget& requested, Duration onward) {
    ++looked_at_;
    if (budgets_.size() >= max_view_budgets || !protocol::overlap(requested.pattern, scope_))
      return;
    const Duration budget = less_onward(requested.budget, onward);
    Duration& tightest =
        budgets_.try_emplace(protocol::intersection(requested.pattern, scope_), budget)
            .first->second;
    tightest = std::min(tightest, budget);
  }

  template <class Interests, class Watches>
  void add_summary(const Interests& interests, const Watches& watches,
                   const std::set<routing::RequestedBudget>& budgets, Duration onward) {
    if (!all_)
      for_each_interest(interests, scope_,
                        [&](const routing::Interest& each) { return add(each); });
    for (const routing::Watch& watch : watches) add(watch);
    for (const routing::RequestedBudget& requested : budgets) add(requested, onward);
  }

  std::size_t finish(ViewEntries& entries) {
    entries.merge(all_ ? ViewEntries{{scope_}} : std::move(entries_));
    entries.merge(watches_);
    for (const auto& [pattern, budget] : budgets_)
      entries.insert({.pattern = pattern, .budget_us = protocol::to_micros(budget)});
    return looked_at_;
  }

 private:
  const std::string& scope_;
  BrokerId edge_;
  ViewEntries entries_;
  ViewEntries watches_;
  std::map<std::string, Duration> budgets_;
  std::set<std::string> patterns_;
  std::size_t bytes_ = 0;
  std::size_t looked_at_ = 0;
  bool all_ = false;
};

}  // namespace

Views::Views(routing::SummaryExchange& summaries, routing::Router& router,
             const qos::LaneTable& table, qos::Confirmations& confirmations)
    : summaries_(summaries), router_(router), table_(table), confirmations_(confirmations) {
  summaries.on_update = [this](const wire::SummaryT& update) { handle(update); };
  confirmations.held_by_edges = [this](BrokerId broker) -> std::optional<std::uint64_t> {
    const auto first = std::ranges::find(updates_, broker, &Update::broker);
    return first != updates_.end() ? std::optional(first->base) : std::nullopt;
  };
}

std::size_t Views::gather(const std::string& scope, BrokerId edge, ViewEntries& entries) const {
  Gathering gathering(scope, edge);
  // The core keeps retained and durable messages for subscribers that are yet to come.
  gathering.add(ViewEntry{scope, routing::MarkedFilter{"$retained = TRUE", true}.announced()});
  for (const qos::Policy& policy : table_.policies()) {
    if (policy.delivery == qos::Delivery::durable) gathering.add(ViewEntry{policy.pattern});
  }
  const auto add_share = [&](const routing::Share& share, bool away) {
    gathering.add(ViewEntry{share.interest.pattern, share.interest.filter, share.group, away});
  };
  routing::OwnSummary& own = summaries_.own();
  gathering.add_summary(own.interests().announced(), own.watches().announced(), own.budgets(), {});
  for (const auto& [share, away] : own.shares().announced()) add_share(share, away);
  const routing::RemoteSummaries& remote = summaries_.remote();
  for (const auto& [broker, held] : remote.all()) {
    const Duration onward = in_budget_steps(router_.latency_to(broker));
    gathering.add_summary(held.interests, held.watches, held.budgets, onward);
    // Even with no way onward: an entry that came and went with the latency would move the edge's
    // topics between lanes, each time behind all that is held back there.
    for (const qos::Policy& policy : table_.policies()) {
      if (policy.budget && protocol::overlap(policy.pattern, scope) &&
          wants_any(held, protocol::intersection(policy.pattern, scope)))
        gathering.add({policy.pattern, *policy.budget}, onward);
    }
    for (const auto& [share, id] : held.shares) add_share(share, remote.owner(id).away);
  }
  return gathering.finish(entries);
}

void Views::handle(const wire::SummaryT& update) {
  if (by_scope_.empty()) return;
  const std::uint64_t number = ++last_update_;
  for (const wire::InterestT& entry : update.added) touch(entry, number);
  for (const wire::InterestT& entry : update.removed) touch(entry, std::nullopt);
  if (update.base == 0) {
    for (const auto& [scope, view] : by_scope_) view->handle_change(std::nullopt, now_);
  }
  if (std::exchange(touched_, false)) updates_.push_back({number, update.broker, update.base});
}

void Views::touch(const wire::InterestT& entry, std::optional<std::uint64_t> added_by) {
  if (!entry.check.empty()) return;
  const bool budgeted = std::ranges::any_of(table_.policies(), [&](const qos::Policy& policy) {
    return policy.budget && protocol::overlap(policy.pattern, entry.pattern);
  });
  const auto visit = [&](const auto& each) {
    const auto& [scope, edge] = each.first;
    const bool own = routing::MarkedFilter::parse(entry.filter).edge == edge;
    if (own || (added_by && entry.budget_us == 0 && entry.clock.empty() && !budgeted &&
                each.second->takes_all(scope) && !each.second->unsettled()))
      return true;
    each.second->handle_change(added_by, now_);
    touched_ = touched_ || added_by;
    return true;
  };
  if (entry.pattern == routing::every_dollar_topic) {
    std::ranges::for_each(by_scope_, visit);
    return;
  }
  protocol::for_each_overlapping(
      by_scope_.begin(), by_scope_.end(), entry.pattern,
      [&](const std::string& text) { return by_scope_.lower_bound({text, {}}); },
      [](const auto& each) -> const std::string& { return each.first.first; }, visit);
}

void Views::handle_policies() {
  for (const auto& [scope, view] : by_scope_) view->handle_change(last_update_ + 1, now_);
}

void Views::advance() {
  std::set<BrokerId> released;
  for (; !updates_.empty() && (awaited_.empty() || updates_.front().number < *awaited_.begin());
       updates_.pop_front())
    released.insert(updates_.front().broker);
  for (const BrokerId broker : released) confirmations_.handle_edges_told(broker);
}

}  // namespace plait::broker::edge
