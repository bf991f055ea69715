// Says which lane a topic travels in. Topics share a lane if the same policy governs them and the
// same subscribers' budgets cover them, so every message of a lane has one budget per destination.
#pragma once

#include <map>
#include <vector>

#include "qos/budgets/policy.hpp"
#include "qos/lane_key.hpp"
#include "qos/terms.hpp"
#include "routing/match/batch_matcher.hpp"

namespace plait::qos {

/// The tightest budget that each broker's subscribers ask for.
using BudgetByBroker = std::map<BrokerId, Duration>;
using RequestedBudgets = std::map<std::string, BudgetByBroker>;

struct LaneSpec {
  LaneId id;
  Policy policy;
  /// The patterns with a subscriber's budget that match the lane's topics, and what they ask for.
  std::vector<std::string> budget_patterns;
  BudgetByBroker budgets;

  /// Whether a topic under `pattern` could travel in this lane.
  [[nodiscard]] bool may_carry(std::string_view pattern) const;
  /// With the tightest budget that that broker's subscribers ask for.
  /// A requested budget counts as longer by `added`.
  [[nodiscard]] Terms terms_for(BrokerId destination, Duration added = {}) const;
};

/// The messages of one batch that travel in one lane.
struct LanePart {
  LaneId lane;
  protocol::Selection selection;
};

using LaneParts = boost::container::small_vector<LanePart, 1>;

/// Divides messages by the lanes that `lane_of` gives their topics.
template <class LaneOf>
LaneParts split_by_topic(const protocol::Batch& batch, const protocol::Selection& selection,
                         LaneOf lane_of) {
  if (batch.single_topic()) return {{lane_of(batch.message(selection.first()).topic), selection}};
  LaneParts parts;
  std::string_view topic;
  auto part = parts.end();
  selection.for_each([&](std::size_t i) {
    if (const std::string_view next = batch.message(i).topic; next != topic) {
      topic = next;
      const LaneId lane = lane_of(topic);
      part = std::ranges::find(parts, lane, &LanePart::lane);
      if (part == parts.end()) part = parts.insert(parts.end(), {lane, {}});
    }
    part->selection.add(protocol::run_of(i));
  });
  return parts;
}

class LaneTable {
 public:
  /// Overlapping requested budgets combine in many ways. Past this many lanes, a topic that needs
  /// one more travels in a lane with all of them: tighter than was asked for, and never looser.
  static constexpr std::size_t max_lanes = 4096;

  LaneTable() { lanes_.emplace(plain_lane(), spec_for({})); }

  /// Returns the patterns under which topics may have changed lanes.
  std::vector<std::string> set(std::vector<Policy> policies, RequestedBudgets budgets);
  /// The patterns that clients keep a window for: the policies', and requested budgets' that fit.
  [[nodiscard]] std::vector<std::string> patterns() const;

  /// Grows whenever topics may have changed lanes.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  /// The most specific first.
  [[nodiscard]] const std::vector<Policy>& policies() const { return policies_; }

  LaneParts split(const protocol::Batch& batch, const protocol::Selection& selection);
  const LaneSpec& lane_of(std::string_view topic);
  /// Of the topics that have neither a policy nor a requested budget.
  static LaneId plain_lane() { return id_of({}); }
  /// Of the lane with those patterns, each after a zero byte but its policy's.
  static LaneId id_of(std::string_view patterns) { return LaneId{protocol::stable_hash(patterns)}; }
  /// Null if the table has no such lane any more. A side lane gives the lane that it runs beside.
  [[nodiscard]] const LaneSpec* find(LaneId id) const;

 private:
  /// Ids of the index, in order: at most one policy's, then those of requested budgets.
  using Key = std::vector<routing::MatchIndex::Id>;

  [[nodiscard]] LaneSpec spec_for(const Key& key) const;
  /// Updates the lane's policy and requested budgets. Returns false if one of them is gone.
  bool refresh(LaneSpec& lane) const;

  /// The most specific first. In the index, their ids come before those of requested budgets.
  std::vector<Policy> policies_;
  RequestedBudgets budgets_;
  std::vector<std::string> budget_patterns_;
  routing::MatchIndex index_;

  std::map<LaneId, LaneSpec> lanes_;
  std::map<Key, const LaneSpec*> by_key_;
  bool overflowed_ = false;
  std::uint64_t version_ = 0;

  protocol::FieldReader no_fields_;
  Key matched_;
};

}  // namespace plait::qos
