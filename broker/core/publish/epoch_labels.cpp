#include "broker/core/publish/epoch_labels.hpp"

#include "protocol/topic.hpp"

namespace plait::broker {

void EpochLabels::handle_taken(const std::string& policy, std::uint64_t end) {
  // Topics without a policy match no log's pattern.
  if (policy.empty()) return;
  std::uint64_t& until = policies_[policy].taken_until;
  until = std::max(until, end);
}

void EpochLabels::complete(qos::ProducerEpoch& epoch, const std::string& policy) const {
  epoch.hole_end = std::max({qos::no_hole, refusal_end_, unknown_below_});
  for (const auto& [pattern, use] : policies_) {
    if (pattern == policy) {
      epoch.first_sequence = std::max(epoch.first_sequence, use.moved_at);
    } else if (protocol::more_specific(pattern, policy) && protocol::overlap(pattern, policy)) {
      epoch.hole_end = std::max(epoch.hole_end, use.taken_until);
    }
  }
}

}  // namespace plait::broker
