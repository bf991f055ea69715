// What Outbound owes each site over all lanes: when that slows publishers, goes to the store, or is
// dropped.
#include "qos/lanes/outbound.hpp"

namespace plait::qos {
namespace {

/// More than a flow leaves behind when it moves to a side lane.
constexpr std::size_t light_lane = 512 * KiB;

}  // namespace

const Backlog* Outbound::slow_backlog(BrokerId destination) const {
  return slow_.contains(destination) && !away_.contains(destination) ? &sites_.at(destination)
                                                                     : nullptr;
}

bool Outbound::holds(LaneId lane, BrokerId destination) const {
  const Backlog* slow = slow_backlog(destination);
  if (slow == nullptr && !spilling_.contains(destination)) return false;
  const Backlog& site = sites_.at(destination);
  if ((slow == nullptr || slow->room() > 0) &&
      site.room_for_store(options_.lane_window, spill_mark(destination)) > 0)
    return false;
  const LaneSender* sender = owing(lane, destination);
  if (sender == nullptr) return false;
  // A hub itself holds back the topics that wait there, and no others.
  const std::size_t bytes = memory_.tight() ? sender->bytes() : sender->outstanding();
  return bytes >= std::min(light_lane, site.bytes() / 2);
}

std::size_t Outbound::busy_with(BrokerId destination) const {
  const auto site = sites_.find(destination);
  if (site == sites_.end() || !site->second.half_full()) return 0;
  // A window may only be on its way.
  return 1 + site->second.bytes() - std::min(site->second.bytes(), site->second.window());
}

bool Outbound::behind(LaneId lane, BrokerId destination) const {
  const LaneSender* sender = owing(lane, destination);
  return sender != nullptr && 2 * sender->bytes() >= std::min(light_lane, options_.lane_window);
}

std::vector<LaneSender*> Outbound::senders_to(BrokerId destination) {
  std::vector<LaneSender*> senders;
  for (auto& [id, lane] : lanes_) {
    const auto found = lane.senders.find(destination);
    if (found != lane.senders.end() && found->second.bytes() > 0 && !found->second.keeps_all())
      senders.push_back(&found->second);
  }
  return senders;
}

Backlog* Outbound::backlog_of(BrokerId destination) {
  const auto site = sites_.find(destination);
  return site == sites_.end() ? nullptr : &site->second;
}

/// The brokers that are away share one buffer.
std::size_t Outbound::spill_mark(BrokerId destination) const {
  return options_.destination_buffer / (away_.contains(destination) ? 16 : 3);
}

bool Outbound::wants_to_spill(BrokerId destination) const {
  return sites_.at(destination).wants_to_spill(options_.lane_window, spill_mark(destination));
}

std::pair<BrokerId, std::size_t> Outbound::largest_stuck() const {
  std::pair<BrokerId, std::size_t> largest{};
  for (const auto& [broker, site] : sites_) {
    if ((site.stuck() || away_.contains(broker)) && site.resident() > largest.second)
      largest = {broker, site.resident()};
  }
  return largest;
}

void Outbound::trim(BrokerId destination, std::size_t bytes, Instant now) {
  const std::vector<LaneSender*> senders = senders_to(destination);
  const Backlog& site = sites_.at(destination);
  const std::size_t left = site.bytes() - std::min(site.bytes(), bytes);
  while (site.bytes() > left && !senders.empty() && longest_of(senders).bytes() > 0)
    longest_of(senders).drop_oldest(now);
}

void Outbound::enforce_shared_buffer(const protocol::Batch& added, Instant now) {
  absent_.add(added);
  if (!absent_.may_overflow()) return;
  std::vector<LaneSender*> senders;
  for (const BrokerId broker : away_)
    std::ranges::copy(senders_to(broker), std::back_inserter(senders));
  absent_.enforce(senders, now);
}

}  // namespace plait::qos
