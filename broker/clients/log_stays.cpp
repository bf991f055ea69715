#include "broker/clients/log_stays.hpp"

#include "protocol/topic.hpp"

namespace plait::broker {

void LogStays::handle_taken(const std::string& policy, std::uint64_t end) {
  // Topics without a policy match no log's pattern.
  if (policy.empty()) return;
  std::uint64_t& until = policies_[policy].taken_until;
  until = std::max(until, end);
}

void LogStays::complete(qos::Stay& stay, const std::string& policy) const {
  stay.refusal_end = refusal_end_;
  stay.hole_end = std::max({qos::no_hole, refusal_end_, unknown_below_});
  for (const auto& [pattern, use] : policies_) {
    if (pattern == policy) {
      stay.first_sequence = std::max(stay.first_sequence, use.moved_at);
    } else if (protocol::more_specific(pattern, policy) && protocol::overlap(pattern, policy)) {
      stay.hole_end = std::max(stay.hole_end, use.taken_until);
    }
  }
}

}  // namespace plait::broker
