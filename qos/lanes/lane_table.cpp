#include "qos/lanes/lane_table.hpp"

#include <iterator>
#include <set>

#include "protocol/base/ids.hpp"
#include "protocol/topic.hpp"

namespace plait::qos {

bool LaneSpec::may_carry(std::string_view pattern) const {
  const auto overlaps = [&](const std::string& own) { return protocol::overlap(own, pattern); };
  return (policy.pattern.empty() || overlaps(policy.pattern)) &&
         (policy.delivery == Delivery::durable || budget_patterns.empty() ||
          std::ranges::any_of(budget_patterns, overlaps));
}

Terms LaneSpec::terms_for(BrokerId destination, Duration added) const {
  Terms terms{.budget = policy.budget.value_or(0s),
              .timely = policy.delivery == Delivery::timely,
              .durable = policy.delivery == Delivery::durable};
  if (const auto requested = budgets.find(destination); requested != budgets.end()) {
    // A requested budget only ever tightens, even the default shelf life of a timely message.
    const Duration limit = terms.budgeted() || terms.timely ? terms.shelf_life() : Duration::max();
    if (const Duration aim = std::min(requested->second + added, limit); aim != terms.budget)
      terms.requested = aim;
  }
  return terms;
}

std::vector<std::string> LaneTable::set(std::vector<Policy> policies, RequestedBudgets budgets) {
  std::ranges::sort(policies, protocol::more_specific, &Policy::pattern);
  std::vector<Policy> changed;
  const auto before = [](const Policy& a, const Policy& b) {
    if (a.pattern != b.pattern) return protocol::more_specific(a.pattern, b.pattern);
    return a.delivery != Delivery::durable && b.delivery == Delivery::durable;
  };
  std::ranges::set_symmetric_difference(policies_, policies, std::back_inserter(changed), before);
  policies_ = std::move(policies);
  budgets_ = std::move(budgets);
  const std::vector<std::string> old_patterns = std::exchange(budget_patterns_, {});

  index_ = {};
  for (const Policy& policy : policies_) index_.add(policy.pattern, nullptr);
  for (const auto& [pattern, requested] : budgets_) {
    index_.add(pattern, nullptr);
    budget_patterns_.push_back(pattern);
  }
  by_key_.clear();
  for (auto at = lanes_.begin(); at != lanes_.end();) {
    at = refresh(at->second) ? std::next(at) : lanes_.erase(at);
  }

  std::vector<std::string> moved;
  if (std::exchange(overflowed_, false)) {
    std::ranges::set_union(old_patterns, budget_patterns_, std::back_inserter(moved));
  } else {
    std::ranges::set_symmetric_difference(old_patterns, budget_patterns_,
                                          std::back_inserter(moved));
  }
  std::ranges::transform(changed, std::back_inserter(moved), &Policy::pattern);
  version_ += moved.empty() ? 0 : 1;
  return moved;
}

bool LaneTable::refresh(LaneSpec& lane) const {
  const bool was_durable = lane.policy.delivery == Delivery::durable;
  if (const std::string& pattern = lane.policy.pattern; !pattern.empty()) {
    const auto policy =
        std::ranges::lower_bound(policies_, pattern, protocol::more_specific, &Policy::pattern);
    if (policy == policies_.end() || policy->pattern != pattern) return false;
    lane.policy = *policy;
  }
  lane.budgets.clear();
  // A log is one ordered stream, so it has one lane, with every requested budget that concerns it.
  if (lane.policy.delivery == Delivery::durable) {
    if (lane.id != id_of(lane.policy.pattern)) return false;
    lane.budget_patterns.clear();
    std::ranges::copy_if(budget_patterns_, std::back_inserter(lane.budget_patterns),
                         [&](const std::string& pattern) { return lane.may_carry(pattern); });
  } else if (was_durable) {
    lane.budget_patterns.clear();
  }
  for (const std::string& pattern : lane.budget_patterns) {
    const auto requested = budgets_.find(pattern);
    if (requested == budgets_.end()) return false;
    for (const auto& [broker, budget] : requested->second) {
      Duration& tightest = lane.budgets.try_emplace(broker, budget).first->second;
      tightest = std::min(tightest, budget);
    }
  }
  return true;
}

std::vector<std::string> LaneTable::patterns() const {
  std::set<std::string> patterns;
  for (const Policy& policy : policies_) patterns.insert(policy.pattern);
  for (const std::string& pattern : budget_patterns_) {
    if (patterns.size() < max_policies) patterns.insert(pattern);
  }
  return {patterns.begin(), patterns.end()};
}

const LaneSpec& LaneTable::lane_of(std::string_view topic) {
  matched_.clear();
  if (!index_.empty()) index_.match(topic, no_fields_, matched_);
  std::ranges::sort(matched_);
  const auto first_budget = std::ranges::lower_bound(matched_, policies_.size());
  if (first_budget != matched_.begin()) matched_.erase(matched_.begin() + 1, first_budget);
  const bool durable = !matched_.empty() && matched_[0] < policies_.size() &&
                       policies_[matched_[0]].delivery == Delivery::durable;
  if (durable) matched_.resize(1);
  if (const auto found = by_key_.find(matched_); found != by_key_.end()) return *found->second;

  LaneSpec spec = spec_for(matched_);
  if (lanes_.size() >= max_lanes && !lanes_.contains(spec.id) && !spec.budget_patterns.empty() &&
      !durable) {
    overflowed_ = true;
    matched_.resize(matched_.size() - spec.budget_patterns.size());
    for (auto id = static_cast<Key::value_type>(policies_.size()); id < index_.size(); ++id) {
      matched_.push_back(id);
    }
    if (const auto found = by_key_.find(matched_); found != by_key_.end()) return *found->second;
    spec = spec_for(matched_);
  }
  return *(by_key_[matched_] = &lanes_.try_emplace(spec.id, spec).first->second);
}

LaneSpec LaneTable::spec_for(const Key& key) const {
  LaneSpec spec;
  std::string name;
  for (const routing::MatchIndex::Id id : key) {
    if (id < policies_.size()) {
      spec.policy = policies_[id];
      name = spec.policy.pattern;
    } else {
      name += '\0' + spec.budget_patterns.emplace_back(budget_patterns_[id - policies_.size()]);
    }
  }
  spec.id = id_of(name);
  refresh(spec);
  return spec;
}

LaneParts LaneTable::split(const protocol::Batch& batch, const protocol::Selection& selection) {
  if (index_.empty()) return {{lane_of({}).id, selection}};
  return split_by_topic(batch, selection,
                        [&](std::string_view topic) { return lane_of(topic).id; });
}

const LaneSpec* LaneTable::find(LaneId id) const {
  const auto found = lanes_.lower_bound(family_of(id));
  return found == lanes_.end() || family_of(found->first) != family_of(id) ? nullptr
                                                                           : &found->second;
}

}  // namespace plait::qos
