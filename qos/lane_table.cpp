#include "qos/lane_table.hpp"

#include <algorithm>
#include <iterator>

#include "protocol/topic.hpp"

namespace plait::qos {

bool LaneSpec::may_carry(std::string_view pattern) const {
  return policy.pattern.empty() || protocol::overlap(policy.pattern, pattern);
}

LaneTable::LaneTable() {
  set_policies({});
}

std::vector<std::string> LaneTable::set_policies(std::vector<Policy> policies) {
  std::ranges::sort(policies, protocol::more_specific, &Policy::pattern);
  std::vector<Policy> changed;
  std::ranges::set_symmetric_difference(policies_, policies, std::back_inserter(changed),
                                        protocol::more_specific, &Policy::pattern,
                                        &Policy::pattern);
  policies_ = std::move(policies);

  index_ = {};
  by_match_.clear();
  lanes_.clear();
  const auto add_lane = [&](const Policy& policy) {
    const LaneId id{protocol::stable_hash(policy.pattern)};
    return &(lanes_[id] = {id, policy});
  };
  default_lane_ = add_lane({});
  for (const Policy& policy : policies_) {
    index_.add(policy.pattern, nullptr);
    by_match_.push_back(add_lane(policy));
  }

  std::vector<std::string> patterns;
  std::ranges::transform(changed, std::back_inserter(patterns), &Policy::pattern);
  return patterns;
}

const LaneSpec& LaneTable::lane_of(std::string_view topic) {
  matched_.clear();
  index_.match(topic, no_fields_, matched_);
  return matched_.empty() ? *default_lane_ : *by_match_[std::ranges::min(matched_)];
}

LaneParts LaneTable::split(const protocol::Batch& batch, const protocol::Selection& selection) {
  if (index_.empty()) return {{default_lane_->id, selection}};
  if (batch.single_topic())
    return {{lane_of(batch.message(selection.first()).topic).id, selection}};

  LaneParts parts;
  std::string_view topic;
  auto part = parts.end();
  for (const wire::Run run : selection.runs()) {
    for (std::size_t i = run.first(); i < protocol::end_of(run); ++i) {
      if (const std::string_view next = batch.message(i).topic; next != topic) {
        topic = next;
        const LaneId lane = lane_of(topic).id;
        part = std::ranges::find(parts, lane, &LanePart::lane);
        if (part == parts.end()) part = parts.insert(parts.end(), {lane, {}});
      }
      part->selection.add(protocol::run_between(i, i + 1));
    }
  }
  return parts;
}

const LaneSpec* LaneTable::find(LaneId id) const {
  const auto found = lanes_.find(id);
  return found == lanes_.end() ? nullptr : &found->second;
}

}  // namespace plait::qos
