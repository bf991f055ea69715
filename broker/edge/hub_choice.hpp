// Which of its hubs serves an edge. The others stand by: they hold the edge's subscriptions too,
// and keep what the serving hub has not been seen to bring.
//
// A hub serves for a *term*, in which the lanes go on from link to link. A new term starts them
// afresh, and the edge sends again what was not settled. It loses nothing if its hub is *covered*:
// it has had the edge's subscriptions since before all that the edge may lack.
#pragma once

#include "overlay/overlay.hpp"

namespace plait::broker::edge {

class HubChoice {
 public:
  /// A hub has begun to serve on a link.
  struct Start {
    /// Nothing that the core has sent for the edge's subscriptions has been lost.
    bool seamless;
    /// Subscriptions that were confirmed after this were promised nothing by the core.
    Instant promised_until;
  };

  HubChoice(overlay::Overlay& overlay, protocol::Random& random)
      : overlay_(overlay), random_(random) {}

  void handle_greeting(const overlay::Link& link, const wire::GreetingT& greeting, Instant now);
  /// That hub holds this version of the edge's summary, and so do the brokers that it reaches.
  void handle_answer(const overlay::Link& link, const wire::SummaryAnswerT& answer);
  /// Each passes the frame on, between the hub that serves and one that stands by.
  void handle(const overlay::Link& link, const wire::MarksQueryT& query);
  void handle(wire::MarksT marks);
  /// From the hub that serves.
  void handle(const overlay::Link& link, const wire::OwingT& owing);

  /// Chooses a hub if there is none, or if it has fallen silent. `mirror` is as in wire::Serve.
  std::optional<Start> advance(std::uint64_t mirror, Instant now);
  [[nodiscard]] Instant next_deadline() const { return review_at_; }

  [[nodiscard]] Incarnation term() const { return term_; }
  /// The link to the hub that serves; null if there is none.
  [[nodiscard]] overlay::Link* serving() const;
  /// Whether a failover to that hub would lose nothing.
  [[nodiscard]] bool covered(const std::string& hub) const;
  /// Null unless that hub is linked.
  [[nodiscard]] overlay::Link* link_to(const std::string& hub) const;

 private:
  struct Held {
    std::uint64_t version = 0;
    std::set<std::string> unreachable{};
  };
  struct Hub {
    /// The link on which it has greeted, and whether it has been told its part there.
    ConnectionId connection{};
    bool told = false;
    /// It stays the same for as long as the hub keeps what it has for the edge.
    std::uint64_t store = 0;
    /// The term in which it was serving as it greeted, if any.
    Incarnation term{};
    bool storeless = false;
    Incarnation incarnation{};
    /// Its last answer, and the one with which it is known to have all that the edge may lack.
    Held holds{};
    std::optional<Held> covers{};

    [[nodiscard]] bool covers_up_to(const Held& held) const {
      return covers && covers->version >= held.version &&
             std::ranges::includes(held.unreachable, covers->unreachable);
    }
    [[nodiscard]] bool covers_all() const { return covers_up_to(holds); }
  };
  struct Query {
    std::string hub;
    ConnectionId connection;
    std::uint64_t round;
    Held holds;
  };

  /// Null while it has to wait.
  const std::string* best(const overlay::Link* silent, Instant now);
  [[nodiscard]] bool resumes(const Hub& hub) const;

  overlay::Overlay& overlay_;
  protocol::Random& random_;
  std::map<std::string, Hub> hubs_;
  Incarnation term_{};
  /// The hub of that term.
  std::pair<BrokerId, Incarnation> server_{};
  /// The brokers that may lack what a hub has acknowledged, as the last hub has said.
  std::vector<BrokerId> unsure_;
  /// The newest version that a serving hub has confirmed.
  Held confirmed_;
  /// When a hub was last seen to serve, and since when one has been ready to.
  Instant served_at_ = Instant::min();
  Instant offered_at_ = never;
  Instant review_at_ = never;
  std::map<std::uint64_t, Query> queries_;
  std::uint64_t last_round_ = 0;
};

}  // namespace plait::broker::edge
