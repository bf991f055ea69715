// How Outbound tells destinations of messages that never entered a lane.
#include "qos/lanes/loss_notice.hpp"
#include "qos/lanes/outbound.hpp"

namespace plait::qos {

void Outbound::report_loss(LaneId id, const Recipients& recipients, Instant now) {
  for (const auto& [destination, selection] : recipients) {
    if (selection.empty()) continue;
    Lane& lane = open(loss_lane(id));
    sender_for(lane, destination, now).skip(selection.size());
    touch(lane);
  }
}

void Outbound::send_loss(BrokerId destination, LaneId id, const wire::LossT& loss, bool ahead,
                         Instant now) {
  const protocol::BatchPtr batch = make_loss_notice(self_, loss);
  push_to(destination, id, {.batch = batch, .wanted = batch->present(), .born = now}, now);
  if (!ahead) return;
  const LaneSender& own = lanes_.at(id).senders.at(destination);
  const Leftover notice{destination, id, own.stream(), own.next_sequence()};
  // One barrier stands for all such notices, however long their broker stays away.
  std::erase_if(leftovers_, [&](const Leftover& each) {
    return each.destination == destination && each.lane == id;
  });
  leftovers_.push_back(notice);
  for (auto& [other, lane] : lanes_) {
    const auto sender = lane.senders.find(destination);
    if (sender == lane.senders.end()) continue;
    for (wire::LaneBarrier& barrier : sender->second.barriers()) {
      if (barrier.stream() == notice.stream)
        barrier = {barrier.from(), id, notice.until, notice.stream};
    }
    wait_for(notice, lane, sender->second);
    if (loss.within_us == 0) continue;
    // The messages that were left out lie among those that wait.
    for (wire::LaneBarrier& barrier : sender->second.barriers()) {
      if (barrier.stream() == notice.stream)
        barrier = {sender->second.floor(), id, notice.until, notice.stream};
    }
  }
}

std::vector<const LaneSpec*> Outbound::lanes_owing(BrokerId destination) const {
  std::vector<const LaneSpec*> specs;
  for (const auto& [id, lane] : lanes_) {
    if (!lane.retired && owing(id, destination) != nullptr) specs.push_back(&lane.spec);
  }
  return specs;
}

}  // namespace plait::qos
