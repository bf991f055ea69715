// Tells of messages that an edge has lost. Only the subscribers of the topics on which that edge
// has published, and may, are told, at this hub and at the other brokers.
#pragma once

#include "broker/core/deliver/live_delivery.hpp"
#include "broker/edge/hub/view.hpp"

namespace plait::broker::edge {

class LossReporter {
 public:
  LossReporter(BrokerId hub, const EdgeLink& link, const Session& session, const View& view,
               LiveDelivery& live, const routing::RemoteSummaries& summaries, qos::LaneTable& table,
               qos::Outbound& outbound)
      : hub_(hub),
        link_(link),
        session_(session),
        view_(view),
        live_(live),
        summaries_(summaries),
        table_(table),
        outbound_(outbound) {}

  /// An empty pattern is any. Reports in quick succession become one.
  void report(std::string_view pattern, wire::GapCause cause, std::uint64_t count, Instant now);

  /// The edge's last hub may never bring those brokers what it has acknowledged.
  void warn(std::span<const BrokerId> brokers, Instant now);
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return owed_ ? quiet_until_ : never; }

 private:
  void send(const wire::LossT& loss, const std::function<bool(BrokerId)>& concerns, Instant now);

  BrokerId hub_;
  const EdgeLink& link_;
  const Session& session_;
  const View& view_;
  LiveDelivery& live_;
  const routing::RemoteSummaries& summaries_;
  qos::LaneTable& table_;
  qos::Outbound& outbound_;
  Instant quiet_until_;
  std::optional<wire::LossT> owed_;
};

}  // namespace plait::broker::edge
