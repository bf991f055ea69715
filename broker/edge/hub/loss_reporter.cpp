#include "broker/edge/hub/loss_reporter.hpp"

#include <ranges>

#include "protocol/pattern_set.hpp"
#include "qos/lanes/loss_notice.hpp"

namespace plait::broker::edge {
namespace {

constexpr Duration loss_spacing = 50ms;
/// A report that waits is overtaken by the edge's next messages, so a few go without spacing.
constexpr int loss_burst = 16;
/// An advertisement takes the stream, and may be this far behind the datagrams.
constexpr Duration advertisement_lag = 5s;

}  // namespace

void LossReporter::report(const qos::Loss& loss, Instant now) {
  if (loss.confirmed_until != never) {
    // It may have overtaken the advertisement of its patterns.
    std::vector<std::string> patterns(loss.patterns.begin(), loss.patterns.end());
    if (!loss.pattern.empty()) patterns.emplace_back(loss.pattern);
    link_.spend(5us * static_cast<int>(patterns.size()));
    return report(loss, scopes_of(patterns, *session_.rights), now);
  }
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
                .confirmed_since = loss.confirmed_since,
                .confirmed_until = loss.confirmed_until};
  std::vector<std::string> told(loss.told.begin(), loss.told.end());
  if (const auto owed = owed_.find(own.cause); owed != owed_.end()) {
    told = owed->second.told;
    if (loss.told.empty()) told.clear();
    const qos::Loss& earlier = owed->second.loss;
    for (const std::string& pattern : owed->second.patterns) patterns.add(pattern);
    own.count = own.count == 0 || earlier.count == 0 ? 0 : own.count + earlier.count;
    own.confirmed_since = std::min(own.confirmed_since, earlier.confirmed_since);
    own.confirmed_until = std::max(own.confirmed_until, earlier.confirmed_until);
  }
  owed_.insert_or_assign(own.cause, Owed{patterns.patterns(), std::move(told), own});
  advance(now);
}

std::vector<std::string> LossReporter::with_owned(const std::vector<std::string>& scopes) const {
  std::vector<std::string> all = session_.rights->owned();
  std::ranges::copy(protocol::beyond(scopes, all), std::back_inserter(all));
  return all;
}

std::vector<std::string> LossReporter::handle_crash(const std::vector<std::string>& scopes,
                                                    Instant now) {
  std::vector<std::string> told = with_owned(scopes);
  report({{}, {}, wire::GapCause::origin_lost, 0}, told, now);
  return told;
}

void LossReporter::handle_advertisement(const std::vector<std::string>& before, Instant now) {
  link_.spend(50ns * static_cast<int>(before.size() * view_.scopes().size()));
  if (const auto [count, at] = recent_; now < at + advertisement_lag)
    report({{}, {}, wire::GapCause::expired, count}, protocol::beyond(view_.scopes(), before), now);
}

void LossReporter::handle_takeover(const wire::ServeT& serve,
                                   overlay::LinkStateDatabase& link_state, Instant now) {
  const wire::LinkStateT* last = link_state.find(serve.last_hub);
  if (serve.last_hub != BrokerId::none && !link_state.reachable(serve.last_hub) &&
      (last == nullptr || last->incarnation != serve.last_incarnation)) {
    warned_.emplace();
    return warn_newcomers(now);
  }
  const std::set<BrokerId> unsure(serve.unsure.begin(), serve.unsure.end());
  if (!unsure.empty()) warn([&](BrokerId broker) { return unsure.contains(broker); }, now);
}

void LossReporter::warn_newcomers(Instant now) {
  const auto is_new = [&](BrokerId broker) { return !warned_->contains(broker); };
  if (!warned_ ||
      (!is_new(hub_) && std::ranges::none_of(summaries_.all() | std::views::keys, is_new)))
    return;
  warn(is_new, now);
  warned_ = {hub_};
  for (const auto& [broker, held] : summaries_.all()) warned_->insert(broker);
}

void LossReporter::warn(const std::function<bool(BrokerId)>& concerns, Instant now) {
  if (view_.scopes().empty()) return;
  send({.patterns = view_.scopes(),
        .origin = link_.name,
        .cause = static_cast<std::uint8_t>(wire::GapCause::origin_lost)},
       concerns, now);
}

void LossReporter::advance(Instant now) {
  warn_newcomers(now);
  if (now < next_deadline()) return;
  quiet_until_ = std::max(quiet_until_, now - (loss_burst * loss_spacing)) + loss_spacing;
  for (auto& [cause, owed] : std::exchange(owed_, {})) {
    owed.loss.patterns = owed.patterns;
    owed.loss.told = owed.told;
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
      outbound_.send_loss(broker, qos::Outbound::notice_lane(), loss, true, now);
  }
}

}  // namespace plait::broker::edge
