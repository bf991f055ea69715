#include "broker/edge/hub/loss_reporter.hpp"

#include "protocol/pattern_set.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {
namespace {

constexpr Duration loss_spacing = 50ms;
/// A report that waits is overtaken by the edge's next messages, so a few go without spacing.
constexpr int loss_burst = 16;
/// An advertisement takes the stream, and may be this far behind the datagrams.
constexpr Duration advertisement_lag = 5s;

std::vector<std::string> beyond(std::vector<std::string> scopes,
                                const std::vector<std::string>& known) {
  std::erase_if(scopes, [&](const std::string& scope) {
    return std::ranges::any_of(
        known, [&](const std::string& each) { return protocol::covers(each, scope); });
  });
  return scopes;
}

}  // namespace

void LossReporter::report(const qos::Loss& loss, Instant now) {
  report(loss, view_.scopes(), now);
  if (loss.cause != wire::GapCause::expired || loss.count == 0) return;
  auto& [count, at] = recent_;
  count = loss.count + (now < at + advertisement_lag ? count : 0);
  at = now;
}

void LossReporter::report(const qos::Loss& loss, const std::vector<std::string>& scopes,
                          Instant now) {
  using enum wire::GapCause;
  protocol::PatternSet patterns(advertised_patterns);
  link_.spend(50ns * static_cast<int>(scopes.size() * loss.patterns.size()));
  for (const std::string& scope : scopes) {
    const auto add_part = [&](std::string_view pattern) {
      if (protocol::overlap(scope, pattern)) patterns.add(protocol::intersection(scope, pattern));
      return false;
    };
    if (loss.any_pattern(add_part)) patterns.add(scope);
  }
  if (patterns.patterns().empty()) return;
  const bool plausible = loss.cause == expired || loss.cause == origin_overflow ||
                         loss.cause == retention || loss.cause == query_loss;
  qos::Loss own{.pattern = {},
                .origin = link_.name,
                .cause = plausible ? loss.cause : origin_lost,
                .count = loss.count,
                .confirmed_since = loss.confirmed_since};
  if (const auto owed = owed_.find(own.cause); owed != owed_.end()) {
    const qos::Loss& earlier = owed->second.loss;
    for (const std::string& pattern : owed->second.patterns) patterns.add(pattern);
    own.count = own.count == 0 || earlier.count == 0 ? 0 : own.count + earlier.count;
    own.confirmed_since = std::min(own.confirmed_since, earlier.confirmed_since);
  }
  owed_.insert_or_assign(own.cause, Owed{patterns.patterns(), own});
  advance(now);
}

void LossReporter::handle_crash(const std::vector<std::string>& scopes, Instant now) {
  reported_ = session_.rights->owned();
  std::ranges::copy(beyond(scopes, *reported_), std::back_inserter(*reported_));
  report({{}, {}, wire::GapCause::origin_lost, 0}, *reported_, now);
}

void LossReporter::handle_advertisement(const std::vector<std::string>& before, Instant now) {
  link_.spend(50ns * static_cast<int>(before.size() * view_.scopes().size()));
  if (const auto reported = std::exchange(reported_, std::nullopt))
    report({{}, {}, wire::GapCause::origin_lost, 0}, beyond(view_.scopes(), *reported), now);
  if (const auto [count, at] = recent_; now < at + advertisement_lag)
    report({{}, {}, wire::GapCause::expired, count}, beyond(view_.scopes(), before), now);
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
  if (owed_.empty() || now < quiet_until_) return;
  quiet_until_ = std::max(quiet_until_, now - (loss_burst * loss_spacing)) + loss_spacing;
  for (auto& [cause, owed] : std::exchange(owed_, {})) {
    owed.loss.patterns = owed.patterns;
    send(qos::to_wire(owed.loss, now), [](BrokerId) { return true; }, now);
  }
}

void LossReporter::send(const wire::LossT& loss, const std::function<bool(BrokerId)>& concerns,
                        Instant now) {
  if (concerns(hub_))
    live_.report(
        qos::from_wire(loss, now),
        [&](const Subscription& each) { return each.session != &session_; }, now);
  for (const auto& [broker, held] : summaries_.all()) {
    if (concerns(broker) &&
        std::ranges::any_of(loss.patterns, std::bind_front(wants_any, std::cref(held))))
      outbound_.send_loss(broker, qos::Outbound::loss_lane(table_.plain_lane()), loss, true, now);
  }
}

}  // namespace plait::broker::edge
