// How Outbound makes frames of what its senders have ready, and hands them to the Forwarder.
#include "protocol/wire/packing.hpp"
#include "qos/lanes/outbound.hpp"
#include "qos/lanes/stripes.hpp"

namespace plait::qos {
namespace {

/// Polls go last, behind what they ask about.
std::uint64_t order_of(const Sending& sending) {
  return sending.parcel != nullptr ? sending.parcel->order
                                   : std::numeric_limits<std::uint64_t>::max();
}

Transit striped(Transit transit, Sending& sending) {
  transit.stripe = cut_stripe(*sending.parcel->batch, sending.parcel->wanted, sending.stripes,
                              sending.stripe, transit.header);
  transit.header.destinations.push_back(std::move(sending.destination));
  return transit;
}

}  // namespace

void Outbound::send(Lane& lane, Instant now) {
  lane.touched = false;
  sendings_.clear();
  const bool over = lane.retired && lane.idle();
  for (auto& [broker, sender] : lane.senders) {
    std::erase_if(sender.barriers(), [&, to = broker](const wire::LaneBarrier& barrier) {
      return consumed({to, barrier.lane(), barrier.stream(), barrier.until()});
    });
    if (!sender.idle()) update_plan(lane, broker, sender, now);
    sender.poll(sendings_, now);
    if (over) sender.end(sendings_);
    wake_at_ = std::min(wake_at_, sender.next_deadline());
  }
  if (lane.senders.size() > 1) send_along(lane, now);
  if (!std::ranges::is_sorted(sendings_, {}, order_of))
    std::ranges::stable_sort(sendings_, {}, order_of);

  for (auto next = sendings_.begin(); next != sendings_.end();) {
    const auto end = std::ranges::upper_bound(next, sendings_.end(), order_of(*next), {}, order_of);
    send_frame(lane.spec, {std::exchange(next, end), end}, now);
  }
}

void Outbound::send_frame(const LaneSpec& spec, std::span<Sending> sendings, Instant now) {
  const Parcel* parcel = sendings.front().parcel;
  Transit transit{
      .header = {.provenance = {PublisherId::none, 0, self_.id, self_.incarnation, 0, 0},
                 .lane = spec.id,
                 .timely = spec.policy.delivery == Delivery::timely},
      .born = now};
  if (parcel != nullptr) {
    transit.header.provenance = parcel->batch->provenance();
    if (transit.header.provenance.incarnation() != self_.incarnation)
      transit.header.owner = self_.incarnation;
    transit.header.via = parcel->batch->via();
    transit.born = parcel->born;
  }
  std::vector<wire::DestinationT> whole;
  for (Sending& each : sendings) {
    if (each.introduce) each.envelope.pattern = spec.policy.pattern;
    const auto abandoned = abandoned_.find(each.destination.path.back());
    if (abandoned != abandoned_.end()) each.envelope.abandoned = abandoned->second;
    each.destination.envelope = protocol::pack(each.envelope);
    if (each.stripes == 0) {
      whole.push_back(std::move(each.destination));
    } else {
      forwarder_.send(striped(transit, each), now);
    }
  }
  transit.header.destinations = std::move(whole);
  if (parcel != nullptr) transit.batch = parcel->batch;
  forwarder_.send(std::move(transit), now);
}

void Outbound::send_along(Lane& lane, Instant now) {
  std::uint64_t first = UINT64_MAX;
  std::uint64_t last = 0;
  for (const Sending& sending : sendings_) {
    if (sending.parcel == nullptr) continue;
    first = std::min(first, sending.parcel->order);
    last = std::max(last, sending.parcel->order);
  }
  for (auto& [broker, sender] : lane.senders) {
    if (sender.next_order() < first || sender.next_order() > last) continue;
    sender.follow(last);
    sender.poll(sendings_, now);
  }
}

}  // namespace plait::qos
