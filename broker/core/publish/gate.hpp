// Says which messages have to wait at their origin: only those that a backed-up consumer is owed.
// That is a client here, a site, or a client at another broker.
#pragma once

#include "broker/core/deliver/groups.hpp"
#include "broker/core/deliver/holds.hpp"

namespace plait::broker {

/// Where some messages of a part would go. It is valid until the next match.
struct Routed {
  Matched local;
  std::span<const routing::Hit> remote;
  Groups::Assigned groups;
};

class Gate {
 public:
  /// One reason to wait.
  struct Holder {
    enum class Kind : std::uint8_t { client, site, remote_hold };
    Kind kind;
    /// A session and nothing; a broker and a lane; or a key of RemoteHolds.
    std::uint64_t who;
    std::uint64_t what;

    auto operator<=>(const Holder&) const = default;
  };
  /// Messages wait until one of them has room. Only a shared group gives several.
  using Holders = std::vector<Holder>;
  struct Held {
    protocol::Selection messages;
    Holders holders;
  };

  Gate(overlay::Overlay& overlay, Subscriptions& subscriptions,
       const routing::RemoteSummaries& summaries, const Holds& holds, const qos::Outbound& outbound,
       qos::RemoteHolds& remote)
      : overlay_(overlay),
        subscriptions_(subscriptions),
        summaries_(summaries),
        holds_(holds),
        outbound_(outbound),
        remote_(remote) {}

  /// What the first consumer without room holds. If there is none, the messages use up credit, and
  /// have to be sent.
  std::optional<Held> check(LaneId lane, const qos::Arrival& part, const Routed& routed,
                            Instant now);
  [[nodiscard]] bool open(const Holders& holders) const;
  /// The sites that slow their publishers.
  [[nodiscard]] std::vector<Holdup> holdups() const;

 private:
  struct Site {
    Holdup holdup;
    Instant last_held;
  };

  [[nodiscard]] bool holds(const Holder& holder) const;
  [[nodiscard]] std::optional<Held> check_clients(LaneId lane, const protocol::Batch& batch,
                                                  const Matched& matched) const;
  std::optional<Held> check_sites(LaneId lane, const qos::Arrival& part, const Routed& routed,
                                  Instant now);
  [[nodiscard]] Held held_by_groups(LaneId lane, const Routed& routed) const;
  void spend_shares(const protocol::Batch& batch, const Routed& routed);

  overlay::Overlay& overlay_;
  Subscriptions& subscriptions_;
  const routing::RemoteSummaries& summaries_;
  const Holds& holds_;
  const qos::Outbound& outbound_;
  qos::RemoteHolds& remote_;
  std::map<BrokerId, Site> sites_;
};

}  // namespace plait::broker
