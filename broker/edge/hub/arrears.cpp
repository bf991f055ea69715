#include "broker/edge/hub/arrears.hpp"

namespace plait::broker::edge {
namespace {

constexpr Duration arrears_review = 1s;

}  // namespace

bool Arrears::take_over(const qos::Outbound::Stretch& stretch) {
  const auto [owed, fresh] = owed_.try_emplace(stretch.destination, Owed{number_ + 1});
  changed_ = changed_ || fresh;
  qos::Outbound::Stretch& last =
      owed->second.lanes.try_emplace(stretch.lane, stretch).first->second;
  if (stretch.stream != last.stream || stretch.until > last.until) last = stretch;
  return known_ >= owed->second.since;
}

void Arrears::handle_takeover() {
  for (const qos::Outbound::Stretch& stretch : outbound_.fence_of(qos::Outbound::notice_lane()))
    take_over(stretch);
  changed_ = true;
}

void Arrears::advance(Instant now) {
  if (now >= next_deadline()) {
    review_at_ = now + arrears_review;
    const auto is_paid = [&](const auto& owed) {
      return std::ranges::all_of(owed.second.lanes,
                                 [&](const auto& lane) { return outbound_.consumed(lane.second); });
    };
    changed_ = std::erase_if(owed_, is_paid) > 0 || changed_;
  }
  if (!std::exchange(changed_, false)) return;
  wire::OwingT owing{.number = ++number_};
  for (const auto& [broker, owed] : owed_) owing.brokers.push_back(broker);
  link_.send(owing);
}

}  // namespace plait::broker::edge
