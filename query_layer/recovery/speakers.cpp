#include "query_layer/recovery/speakers.hpp"

#include "qos/lane_key.hpp"

namespace plait::query_layer {
namespace {

/// Further publishers of a source are remembered as one, which never leaves.
constexpr std::size_t max_speakers = 256;

}  // namespace

void Speakers::hear(const Messages& messages, Instant now) {
  if (messages.retained || messages.batch->durable() || messages.batch->holds_results()) return;
  hear({messages.batch->provenance().publisher(), messages.source.origin, messages.source.lane},
       now);
}

void Speakers::hear(const control::Speaker& speaker, Instant now) {
  std::pair key(speaker.publisher(), qos::family_of(speaker.lane()));
  if (heard_.size() >= max_speakers && !heard_.contains(key))
    key.first = PublisherId{static_cast<std::uint64_t>(speaker.origin())};
  Heard& heard = heard_.try_emplace(key, Heard{speaker.origin(), now}).first->second;
  const bool moved = heard.origin != speaker.origin();
  if (moved) heard.ever.clear();
  if (heard.ever.insert(speaker.lane()).second && (moved || key.first == speaker.publisher())) {
    for (const LaneId lane : std::exchange(heard.lanes, {})) left_[{heard.origin, lane}] = moved;
  }
  heard.lanes.insert(speaker.lane());
  heard.origin = speaker.origin();
  heard.when = now;
}

std::vector<Source> Speakers::take_deserted(std::span<const BrokerId> unreachable, Duration idle,
                                            Instant now) {
  const auto is_away = [&](BrokerId origin) { return std::ranges::count(unreachable, origin) > 0; };
  std::erase_if(heard_, [&](const auto& entry) {
    return now - entry.second.when > idle && !is_away(entry.second.origin);
  });
  std::vector<Source> deserted;
  std::erase_if(left_, [&](const auto& left) {
    const Source& source = left.first;
    const auto stays = [&](const auto& entry) {
      return entry.second.origin == source.origin && entry.second.lanes.contains(source.lane);
    };
    if (std::ranges::any_of(heard_, stays)) return true;
    const bool over = !left.second || is_away(source.origin);
    if (over) deserted.push_back(source);
    return over;
  });
  return deserted;
}

std::vector<control::Speaker> Speakers::to_wire() const {
  std::vector<control::Speaker> speakers;
  for (const auto& [key, heard] : heard_) {
    for (const LaneId lane : heard.lanes) speakers.emplace_back(key.first, heard.origin, lane);
  }
  return speakers;
}

void Speakers::restart(Instant now) {
  for (auto& [key, heard] : heard_) heard.when = now;
}

}  // namespace plait::query_layer
