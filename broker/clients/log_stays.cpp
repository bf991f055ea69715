#include "broker/clients/log_stays.hpp"

namespace plait::broker {

void LogStays::handle_refusal(std::uint64_t end) {
  refusal_ends_.insert(end);
  if (refusal_ends_.size() > max_refusals) refusal_ends_.erase(refusal_ends_.begin());
}

qos::Arrival LogStays::take_first(qos::Arrival& part, const std::string& policy) const {
  const std::uint64_t base = part.batch->provenance().first_sequence();
  const auto next = refusal_ends_.upper_bound(base + part.wanted.first());
  qos::Arrival first = part;
  if (next != refusal_ends_.end()) first.wanted = part.wanted.within(0, *next - base);
  part.wanted = part.wanted.without(first.wanted);

  std::uint64_t& stay = first.stay.first_sequence;
  if (next != refusal_ends_.begin()) stay = std::max(stay, *std::prev(next));
  if (const auto move = moves_.find(policy); move != moves_.end())
    stay = std::max(stay, move->second);
  return first;
}

}  // namespace plait::broker
