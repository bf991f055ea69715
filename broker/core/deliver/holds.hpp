// The clients that slow their publishers. This broker's own intake asks their outboxes directly
// (publish/gate.hpp). Other origins are sent notes, which name the messages that those clients are
// owed and grant credit for them as the clients make room (qos/lanes/remote_holds.hpp).
//
// A subscription without a filter is named by its pattern. For any other, the note also names the
// publishers that have fed it, so that no stranger under the same pattern waits. Here, that tells
// which messages wait for a client's own filters, as those have yet to run.
#pragma once

#include "broker/core/sessions/subscriptions.hpp"
#include "overlay/overlay.hpp"
#include "protocol/pattern_set.hpp"
#include "routing/paths/router.hpp"

namespace plait::broker {

/// A client or a site for which publishers wait.
struct Holdup {
  /// Both printable.
  std::string name;
  /// One of those that wait.
  std::string topic;
  Instant since;
  std::size_t bytes = 0;
  /// Of a client's connection, if it had one.
  std::string address{};
};

class Holds {
 public:
  Holds(overlay::Overlay& overlay, routing::Router& router, Subscriptions& subscriptions,
        const qos::Memory& memory)
      : overlay_(overlay), router_(router), subscriptions_(subscriptions), memory_(memory) {}

  /// The session's draft has entered its outbox, from a lane that slows its publishers.
  void handle_delivery(Session& session, qos::LaneKey lane, const qos::Arrival& arrival,
                       Instant now) {
    if (slows(session) || (arrival.claims && session.outbox.backlog().half_full()))
      add(session, lane, arrival, now);
  }

  /// What the clients at an edge ask of those origins. It replaces the last, and lapses as a note
  /// does.
  void handle_edge(BrokerId edge, std::vector<wire::HoldT> holds, std::set<BrokerId> origins,
                   Instant now);

  [[nodiscard]] bool empty() const { return holds_.empty(); }
  /// Whether the publishers of its subscriptions have to wait now.
  static bool waits_for(const Session& session) {
    return !session.parked && session.outbox.room() == 0;
  }
  /// Those of the messages that the session's own filters are likely to pass.
  [[nodiscard]] protocol::Selection likely_owed(const Session& session,
                                                const protocol::Batch& batch,
                                                const protocol::Selection& messages) const;
  /// Whether the whole lane has to wait, as it has brought more than memory can take.
  [[nodiscard]] bool has(qos::LaneKey lane) const { return lanes_.contains(lane); }
  [[nodiscard]] std::vector<Holdup> holdups() const;

  /// Lets go of those who have caught up or are stuck.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;
  /// Call once the turn's messages have been delivered.
  void send_notes(Instant now);

 private:
  static constexpr std::size_t max_patterns = 32;
  static constexpr std::size_t max_publishers = 1024;

  /// What one origin sends to one client.
  struct Flows {
    protocol::PatternSet plain{max_patterns};
    protocol::PatternSet filtered{max_patterns};
    std::set<PublisherId> publishers{};
    std::set<LaneId> lanes{};
    Incarnation incarnation{};

    void add_filtered(std::string_view pattern, PublisherId publisher) {
      filtered.add(pattern);
      if (publishers.size() <= max_publishers) publishers.insert(publisher);
    }
  };
  struct Hold {
    std::map<BrokerId, Flows> origins{};
    /// What this broker's own clients send to its own filters.
    Flows local{};
    /// Some of the subscriptions that the flows have fed. They are learned anew when one ends.
    std::set<SubscriptionId> fed{};
    /// Set once its backlog is the cause, and not the store's pace.
    std::optional<Holdup> holdup{};
    /// As it was last granted.
    std::size_t room = 0;
  };
  struct Origin {
    std::set<routing::ShareId> shares{};
    /// The last note is out of date.
    bool stale = true;
    Instant sent_at{};
  };
  struct EdgeHolds {
    std::vector<wire::HoldT> holds;
    std::set<BrokerId> origins;
    Instant ends;
  };
  /// By pattern, or by share.
  using Note = std::map<std::pair<std::string, routing::ShareId>, wire::HoldT>;

  static bool slows(const Session& session) {
    return !session.parked && session.outbox.room() != SIZE_MAX;
  }
  void add(Session& session, qos::LaneKey lane, const qos::Arrival& arrival, Instant now);
  void announce(Session& session, Hold& hold, std::string_view topic, Instant now);
  void tell_if_stuck(const Session& session, const Hold& hold);
  /// The most room that a member has, or nothing if one is not busy.
  [[nodiscard]] std::optional<std::size_t> room_of(routing::ShareId share) const;
  Note note_for(BrokerId broker, Origin& origin);
  [[nodiscard]] Instant due_at(BrokerId broker, const Origin& origin) const;

  overlay::Overlay& overlay_;
  routing::Router& router_;
  Subscriptions& subscriptions_;
  const qos::Memory& memory_;

  std::map<PublisherId, Hold> holds_;
  std::map<BrokerId, EdgeHolds> edges_;
  std::map<BrokerId, Origin> origins_;
  std::set<qos::LaneKey> lanes_;
  std::uint64_t notes_ = 0;
};

}  // namespace plait::broker
