#include "broker/edge/hub/loss_reporter.hpp"

#include "protocol/pattern_set.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {
namespace {

constexpr Duration loss_spacing = 50ms;

}  // namespace

void LossReporter::report(std::string_view pattern, wire::GapCause cause, std::uint64_t count,
                          Instant now) {
  using enum wire::GapCause;
  protocol::PatternSet patterns(advertised_patterns);
  for (const std::string& scope : view_.scopes()) {
    if (pattern.empty() || protocol::overlap(scope, pattern))
      patterns.add(pattern.empty() ? scope : protocol::intersection(scope, pattern));
  }
  if (patterns.patterns().empty()) return;
  if (cause != expired && cause != origin_overflow && cause != retention) cause = origin_lost;
  if (owed_) {
    for (const std::string& earlier : owed_->patterns) patterns.add(earlier);
    count = count == 0 || owed_->count == 0 ? 0 : count + owed_->count;
    // Only this one reaches the readers of logs.
    if (wire::GapCause{owed_->cause} == retention) cause = retention;
  }
  owed_ = {.patterns = patterns.patterns(),
           .origin = link_.name,
           .cause = static_cast<std::uint8_t>(cause),
           .count = count};
  advance(now);
}

void LossReporter::warn(std::span<const BrokerId> brokers, Instant now) {
  if (brokers.empty() || view_.scopes().empty()) return;
  const std::set<BrokerId> unsure(brokers.begin(), brokers.end());
  send(
      {.patterns = view_.scopes(),
       .origin = link_.name,
       .cause = static_cast<std::uint8_t>(wire::GapCause::origin_lost)},
      [&](BrokerId broker) { return unsure.contains(broker); }, now);
}

void LossReporter::advance(Instant now) {
  if (!owed_ || now < quiet_until_) return;
  quiet_until_ = now + loss_spacing;
  send(std::exchange(owed_, std::nullopt).value(), [](BrokerId) { return true; }, now);
}

void LossReporter::send(const wire::LossT& loss, const std::function<bool(BrokerId)>& concerns,
                        Instant now) {
  if (concerns(hub_))
    live_.report(
        qos::from_wire(loss), [&](const Subscription& each) { return each.session != &session_; },
        now);
  for (const auto& [broker, held] : summaries_.all()) {
    if (concerns(broker) &&
        std::ranges::any_of(loss.patterns, std::bind_front(wants_any, std::cref(held))))
      outbound_.send_loss(broker, qos::Outbound::loss_lane(table_.plain_lane()), loss, true, now);
  }
}

}  // namespace plait::broker::edge
