#include "qos/lanes/side_lanes.hpp"

namespace plait::qos {
namespace {

constexpr Duration silence = 30s;

}  // namespace

LaneId SideLanes::Moved::lane_of(std::string_view topic) const {
  if (topics.empty()) return others;
  const auto own =
      std::ranges::find(topics, protocol::stable_hash(topic), &decltype(topics)::value_type::first);
  return own == topics.end() ? others : own->second;
}

LaneParts SideLanes::split(LaneId lane, const protocol::Batch& batch,
                           const protocol::Selection& messages) const {
  const auto found = moved_.find({lane, producer_of(batch)});
  if (found == moved_.end()) return {{lane, messages}};
  const Moved& moved = found->second;
  if (moved.topics.empty()) return {{moved.others, messages}};
  return split_by_topic(batch, messages, std::bind_front(&Moved::lane_of, &moved));
}

LaneId SideLanes::enter(LaneId lane, LaneId current, Arrival& part, std::size_t bytes,
                        Instant now) {
  const protocol::Batch& batch = *part.batch;
  const std::pair key(lane, producer_of(batch));
  // The flow has been given its lane already, so it must not be sent back now.
  if (const auto own = moved_.find(key); own != moved_.end()) own->second.used = now;
  if (now >= sweep_at_) sweep(now);
  auto found = moved_.find(key);
  const auto note = [&](LaneId taken) {
    if (found == moved_.end()) return taken;
    Moved& moved = found->second;
    moved.spread = moved.spread || moved.last != current;
    moved.last = taken;
    part.epoch.overtakes = part.epoch.overtakes || moved.spread;
    return taken;
  };
  if (bytes == 0 || (found != moved_.end() && current != found->second.others))
    return note(current);

  Round& round = rounds_[current];
  if (outbound_.passed(round.fence)) {
    round.fence = outbound_.fence_of(current);
    // A round that began in an empty lane lasts until its first part has arrived.
    if (round.fence.empty() || !round.began_empty) round.bytes.clear();
    round.began_empty = round.fence.empty();
  }
  const auto producer = static_cast<std::uint64_t>(key.second);
  const std::uint64_t topic = protocol::stable_hash(batch.message(part.wanted.first()).topic);
  const bool all_heavy = (round.bytes[producer] += bytes) >= 2 * heavy_topic_ && current == lane;
  const bool topic_heavy = batch.single_topic() &&
                           (round.bytes[producer + topic] += bytes) >= heavy_topic_ &&
                           (found == moved_.end() || found->second.topics.size() < max_topics_each);
  if (!(all_heavy || topic_heavy) || (found == moved_.end() && moved_.size() >= max_producers))
    return note(current);

  if (found == moved_.end())
    found = moved_.emplace(key, Moved{.others = lane, .last = lane, .used = now}).first;
  const LaneId side = take_side_lane(lane);
  if (topic_heavy) {
    found->second.topics.emplace_back(topic, side);
    round.bytes[producer] = 0;
  } else {
    found->second.others = side;
  }
  if (side != current) outbound_.chain(current, side, now);
  // Its earlier messages may still be in the first lane, for a broker that `current` owes nothing.
  if (current != lane) outbound_.chain(lane, side, now);
  return note(side);
}

LaneId SideLanes::take_side_lane(LaneId lane) {
  LaneId best{};
  std::size_t fewest = SIZE_MAX;
  // The last one is for Outbound::report_loss().
  for (std::uint64_t bits = 1; bits < side_lane_bits && fewest > 0; ++bits) {
    const LaneId side{static_cast<std::uint64_t>(lane) ^ bits};
    const auto users = users_.find(side);
    const std::size_t count = users == users_.end() ? 0 : users->second;
    if (count < fewest) std::tie(best, fewest) = std::pair(side, count);
  }
  ++users_[best];
  return best;
}

void SideLanes::sweep(Instant now) {
  sweep_at_ = now + silence / 4;
  const auto is_empty = [&](LaneId lane) { return outbound_.fence_of(lane).empty(); };
  std::erase_if(rounds_, [&](const auto& round) { return is_empty(round.first); });
  std::erase_if(moved_, [&](const auto& entry) {
    const auto& [key, moved] = entry;
    if (now < moved.used + silence) return false;
    std::vector<LaneId> sides;
    for (const auto& [topic, side] : moved.topics) sides.push_back(side);
    if (moved.others != key.first) sides.push_back(moved.others);
    if (!std::ranges::all_of(sides, is_empty)) return false;
    for (const LaneId side : sides) {
      if (--users_.at(side) == 0) users_.erase(side);
    }
    return true;
  });
}

}  // namespace plait::qos
