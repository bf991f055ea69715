#include "broker/edge/hub/cover_check.hpp"

namespace plait::broker::edge {
namespace {

constexpr Duration cover_timeout = 10s;

}  // namespace

std::optional<CoverCheck> CoverCheck::begin(const Core& core, BrokerId standby, Instant now) {
  const auto held = core.summaries.all().find(standby);
  if (held == core.summaries.all().end() ||
      !core.link_state.reachable(standby, held->second.incarnation))
    return std::nullopt;
  const qos::Instance witness(standby, held->second.incarnation);
  return CoverCheck(witness, core.barriers.ask(witness, held->second.version), now);
}

std::optional<std::vector<std::string>> CoverCheck::result(const Core& core, Instant now) {
  review_at_ = now + std::clamp<Duration>((now - began_) / 2, 10ms, 1s);
  std::vector<std::string> unsure;
  for (const qos::Instance& origin : core.barriers.origins()) {
    const wire::LinkStateT& record = *core.link_state.find(origin.broker());
    if (core.barriers.answered(origin, standby_, barrier_) || (record.left && record.store == 0))
      continue;
    if (core.link_state.reachable(origin.broker()) && now < began_ + cover_timeout)
      return std::nullopt;
    unsure.push_back(record.name);
  }
  return unsure;
}

}  // namespace plait::broker::edge
