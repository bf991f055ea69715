#include "broker/edge/hub/held_topics.hpp"

#include "qos/lanes/remote_holds.hpp"

namespace plait::broker::edge {
namespace {

/// So much of a lane may wait at the hub, which leaves most of its window to the rest.
constexpr std::size_t most_waiting = qos::edge_lane_window / 32;
constexpr std::size_t max_held_lanes = 16;
constexpr std::size_t max_lane_publishers = 64;

}  // namespace

void HeldTopics::add(qos::LaneKey lane, PublisherId publisher, std::string_view topic) {
  if (lanes_.size() >= max_held_lanes && !lanes_.contains(lane)) return;
  Lane& held = lanes_[lane];
  const bool new_publisher =
      held.publishers.size() < max_lane_publishers && held.publishers.insert(publisher).second;
  if (held.topics.add(topic) || new_publisher) repeat_at_ = {};
  link_.stir();
}

void HeldTopics::advance(const std::function<std::size_t(qos::LaneKey)>& waiting, Instant now) {
  const auto has_made_room = [&](const auto& entry) {
    const std::size_t bytes = waiting(entry.first);
    return bytes == 0 || bytes + (most_waiting / 4) <= entry.second.waiting;
  };
  if (lanes_.empty() || (now < repeat_at_ && std::ranges::none_of(lanes_, has_made_room))) return;
  repeat_at_ = now + (qos::RemoteHolds::lease / 6);
  std::erase_if(lanes_, [&](const auto& entry) { return waiting(entry.first) == 0; });
  wire::HoldsT note{.number = static_cast<std::uint64_t>(now.time_since_epoch().count())};
  for (auto& [lane, held] : lanes_) {
    held.waiting = waiting(lane);
    for (const std::string& pattern : held.topics.patterns()) {
      note.holds.push_back({.pattern = pattern,
                            .publishers = {held.publishers.begin(), held.publishers.end()},
                            .credit = most_waiting - std::min(held.waiting, most_waiting)});
    }
  }
  link_.send_note(std::move(note));
}

}  // namespace plait::broker::edge
