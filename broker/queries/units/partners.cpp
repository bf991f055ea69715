#include "broker/queries/units/partners.hpp"

namespace plait::broker::queries {
namespace {

constexpr Duration first_shunning = 250ms;
constexpr Duration longest_shunning = 1min;
/// Brokers count as near up to twice the latency of the nearest, and this.
constexpr Duration near_margin = 10ms;

}  // namespace

void Partners::shun(BrokerId broker, Instant now) {
  auto& [until, length] = shunned_[broker];
  length = std::clamp(2 * length, first_shunning, longest_shunning);
  until = now + length;
}

bool Partners::shuns(BrokerId broker, Instant now) const {
  const auto found = shunned_.find(broker);
  return found != shunned_.end() && now < found->second.until;
}

std::optional<Holder> Partners::choose_backup(const Seat& seat, bool inherited, Instant now) const {
  std::vector<Liveness::Candidate> near = context_.liveness.candidates();
  std::erase_if(near, [&](const Liveness::Candidate& each) {
    return shuns(each.holder.broker(), now) || (inherited && each.holder == seat.backup);
  });
  if (near.empty()) return std::nullopt;
  std::erase_if(near, [bound = (2 * near.front().latency) + near_margin](const auto& each) {
    return each.latency > bound;
  });
  // The backup gets half of a split, so one that has no other part is better.
  const std::vector<const Seat*> parts = context_.seats.of(seat.key.query());
  const auto burden = [&](const Liveness::Candidate& each) {
    return std::pair(context_.backups[each.holder.broker()],
                     std::ranges::count(parts, each.holder, &Seat::owner));
  };
  return std::ranges::min(near, {}, burden).holder;
}

bool Partners::is_better_backup(BrokerId other, BrokerId current) const {
  routing::Router& router = context_.services.router;
  const Duration nearest = context_.liveness.candidates().front().latency;
  return context_.backups[other] + 1 < context_.backups[current] ||
         (router.latency_to(current) > (2 * nearest) + (3 * near_margin / 2) &&
          router.latency_to(other) <= (2 * nearest) + near_margin);
}

}  // namespace plait::broker::queries
