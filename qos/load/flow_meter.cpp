#include "qos/load/flow_meter.hpp"

namespace plait::qos {
namespace {

constexpr std::size_t messages_per_sample = 64;
/// After this many periods nothing is left of any sum.
constexpr int longest_memory = 128;

/// The index of the message that is `place` messages into the selection.
std::size_t index_at(const protocol::Selection& messages, std::size_t place) {
  for (const wire::Run run : messages.runs()) {
    if (place < run.count()) return run.first() + place;
    place -= run.count();
  }
  return messages.first();
}

}  // namespace

float FlowMeter::price(Use use, std::size_t messages, std::size_t bytes) {
  const std::size_t per_batch = use == Use::deliver ? 1000 : 2000;
  const std::size_t per_message = use == Use::take || use == Use::relay ? 40 : 4;
  const std::size_t price = per_batch + (per_message * messages) + (bytes / 4);
  return static_cast<float>(price);
}

FlowMeter::Flow* FlowMeter::add(Use use, BrokerId origin, std::string_view topic, float cost) {
  Flow* flow = cache_.add(protocol::stable_hash(topic) ^ static_cast<std::uint64_t>(origin), cost);
  if (flow == nullptr) return nullptr;
  flow->of(use) += cost;
  if (flow->topic_size == 0) {
    flow->origin = origin;
    flow->topic_size =
        static_cast<std::uint8_t>(topic.copy(flow->topic_start.data(), flow->topic_start.size()));
  }
  return flow;
}

const FlowMeter::Flow* FlowMeter::spread(Use use, LaneKey lane, const protocol::Batch& batch,
                                         const protocol::Selection& messages, float cost,
                                         float bytes_on_link) {
  reading_.work += cost;
  throttle_.spend(lane, cost);
  const std::size_t samples =
      batch.single_topic() ? 1 : 1 + (messages.size() / messages_per_sample);
  const float part = 1 / static_cast<float>(samples);
  const Flow* hottest = nullptr;
  for (std::size_t sample = 0; sample < samples; ++sample) {
    // A golden-ratio sequence samples evenly, and cannot fall in step with a pattern of topics.
    sample_phase_ += 0x9E37'79B9;
    const std::size_t index = index_at(messages, (sample_phase_ * messages.size()) >> 32U);
    Flow* flow = add(use, batch.provenance().origin(), batch.message(index).topic, cost * part);
    if (flow == nullptr) continue;
    flow->lane = lane;
    flow->on_link += bytes_on_link * part;
    if (hottest == nullptr || flow->weight > hottest->weight) hottest = flow;
  }
  return hottest;
}

const FlowMeter::Flow* FlowMeter::charge_query(BrokerId self, std::string_view name,
                                               Duration time) {
  // No topic has a wildcard.
  return add(Use::query, self, "#" + std::string(name), static_cast<float>(time.count()));
}

void FlowMeter::charge_arrival(LaneKey lane, const Arrival& arrival, Instant now) {
  if (!enabled_) return;
  const std::size_t count = arrival.wanted.size();
  spread(Use::take, lane, *arrival.batch, arrival.wanted,
         price(Use::take, count, arrival.batch->size_of(arrival.wanted)), 0);
  // A lane that is held back is late on purpose.
  if (throttle_.limits(lane)) return;
  // Light flows pass the queue, so the mean age is weighted by size.
  const std::size_t weight = 1 + arrival.batch->size_of(arrival.wanted) / KiB;
  reading_.arrivals += weight;
  reading_.total_age += weight * (now - arrival.born);
  const Terms& terms = arrival.terms;
  if (!terms.budgeted() || terms.fastest > 0s) return;
  reading_.budgeted += count;
  if (now + delay_ - arrival.born > terms.aim()) reading_.late[lane] += count;
}

void FlowMeter::charge_sending(Use use, LaneKey lane, const protocol::Batch& batch,
                               const protocol::Selection& messages, BrokerId peer) {
  if (!enabled_) return;
  const std::size_t bytes = batch.size_of(messages);
  spread(use, lane, batch, messages, price(use, messages.size(), bytes),
         peer == watched_ ? static_cast<float>(bytes + frame_overhead) : 0);
}

void FlowMeter::watch_link(BrokerId peer) {
  if (std::exchange(watched_, peer) == peer) return;
  for (Flow& flow : cache_.flows()) flow.on_link = 0;
}

void FlowMeter::advance(Instant now) {
  throttle_.advance(now);
  period_began_ = std::max(period_began_, now - longest_memory * FlowCache::period);
  for (; now - period_began_ >= FlowCache::period; period_began_ += FlowCache::period) {
    if (enabled_) cache_.end_period();
    period_ = Period{static_cast<std::uint32_t>(period_) + 1};
  }
  span_ = protocol::to_seconds(FlowCache::period) * FlowCache::decay / (1 - FlowCache::decay) +
          protocol::to_seconds(now - period_began_);
}

}  // namespace plait::qos
