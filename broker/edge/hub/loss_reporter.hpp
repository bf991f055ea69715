// Tells of messages that an edge has lost. Only the subscribers of the topics on which that edge
// has published, and may, are told, at this hub and at the other brokers.
#pragma once

#include "broker/core/deliver/live_delivery.hpp"
#include "broker/edge/hub/view.hpp"

namespace plait::broker::edge {

class LossReporter {
 public:
  LossReporter(BrokerId hub, EdgeLink& link, const Session& session, const View& view,
               LiveDelivery& live, const routing::RemoteSummaries& summaries,
               qos::Outbound& outbound, const std::function<bool()>& ready)
      : hub_(hub),
        link_(link),
        session_(session),
        view_(view),
        live_(live),
        summaries_(summaries),
        outbound_(outbound),
        ready_(ready) {}

  /// Its origin is the edge, whatever it says. In a flood of reports, those of a cause merge.
  void report(const qos::Loss& loss, Instant now);
  /// Whatever the edge had for the core may be lost, under the topics that it owns and the `scopes`
  /// that it had. Returns those patterns. The edge tells of any others (crash_notices.hpp).
  std::vector<std::string> handle_crash(const std::vector<std::string>& scopes, Instant now);
  /// The same patterns, with no report.
  [[nodiscard]] std::vector<std::string> with_owned(const std::vector<std::string>& scopes) const;
  /// The scopes were those `before`. A lane may have told of a loss ahead of its topic.
  void handle_advertisement(const std::vector<std::string>& before, Instant now);
  /// Warns the brokers that may never get what the edge's last hub has acknowledged: those that it
  /// was behind with, or all if the two hubs have never met. Then this one may not know the whole
  /// core either, so it also warns those that it meets later.
  void handle_takeover(const wire::ServeT& serve, overlay::LinkStateDatabase& link_state,
                       Instant now);

  void advance(Instant now);
  /// A hub that has just started would not know whom to tell.
  [[nodiscard]] bool ready() const { return ready_(); }
  [[nodiscard]] Instant next_deadline() const {
    return owed_.empty() || !ready() ? never : quiet_until_;
  }

 private:
  struct Owed {
    std::vector<std::string> patterns;
    std::vector<std::string> told;
    qos::Loss loss;
  };

  void report(const qos::Loss& loss, const std::vector<std::string>& scopes, Instant now);
  void warn_newcomers(Instant now);
  void warn(const std::function<bool(BrokerId)>& concerns, Instant now);
  void send(const wire::LossT& loss, const std::function<bool(BrokerId)>& concerns, Instant now);

  BrokerId hub_;
  EdgeLink& link_;
  const Session& session_;
  const View& view_;
  LiveDelivery& live_;
  const routing::RemoteSummaries& summaries_;
  qos::Outbound& outbound_;
  const std::function<bool()>& ready_;
  Instant quiet_until_;
  std::map<wire::GapCause, Owed> owed_;
  /// How many messages have expired lately, and when the last did.
  std::pair<std::uint64_t, Instant> recent_{0, Instant::min()};
  /// Set once it has taken over from a hub that it had never met.
  std::optional<std::set<BrokerId>> warned_;
};

}  // namespace plait::broker::edge
