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
  add_leftover(notice);
  for (auto& [other, lane] : lanes_) {
    const auto found = lane.senders.find(destination);
    if (found == lane.senders.end()) continue;
    LaneSender& sender = found->second;
    // A loss of some earlier time lies before or among the messages that wait.
    std::uint64_t from =
        loss.within_us != 0 || loss.before_us != 0 ? sender.floor() : sender.next_sequence();
    // One barrier stands for all such notices, however long their broker stays away.
    for (const wire::LaneBarrier& barrier : sender.barriers()) {
      if (barrier.stream() == notice.stream) from = std::min(from, barrier.from());
    }
    wait_for(notice, lane, sender, from);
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
