// Says which lane a topic travels in. There is a lane for each policy pattern and one for the rest.
#pragma once

#include <map>
#include <vector>

#include "qos/policy.hpp"
#include "routing/batch_matcher.hpp"

namespace plait::qos {

struct LaneSpec {
  LaneId id;
  Policy policy;

  /// Whether a topic under `pattern` could travel in this lane.
  [[nodiscard]] bool may_carry(std::string_view pattern) const;
};

/// The messages of one batch that travel in one lane.
struct LanePart {
  LaneId lane;
  protocol::Selection selection;
};

using LaneParts = boost::container::small_vector<LanePart, 1>;

class LaneTable {
 public:
  LaneTable();

  /// Returns the patterns that came or went: topics under them may have changed lanes.
  std::vector<std::string> set_policies(std::vector<Policy> policies);
  /// The most specific first.
  [[nodiscard]] const std::vector<Policy>& policies() const { return policies_; }

  LaneParts split(const protocol::Batch& batch, const protocol::Selection& selection);
  const LaneSpec& lane_of(std::string_view topic);
  /// Null if the table no longer has that lane.
  [[nodiscard]] const LaneSpec* find(LaneId id) const;

 private:
  std::vector<Policy> policies_;
  routing::MatchIndex index_;
  /// By the index's ids, which rise as policies get less specific.
  std::vector<const LaneSpec*> by_match_;
  std::map<LaneId, LaneSpec> lanes_;
  const LaneSpec* default_lane_ = nullptr;

  protocol::FieldReader no_fields_;
  std::vector<routing::MatchIndex::Id> matched_;
};

}  // namespace plait::qos
