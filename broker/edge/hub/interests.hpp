// An edge's summary, as subscriptions of its session at the hub. So its user's rights bind it, the
// hub's own summary speaks for it, and it is confirmed as any client's subscriptions are.
#pragma once

#include <ranges>

#include "broker/core/session_manager.hpp"
#include "broker/edge/hub/edge_link.hpp"

namespace plait::broker::edge {

/// How many edges have each interest marked as theirs, at one hub.
using MarkedInterests = std::map<routing::Interest, int>;

class Interests {
 public:
  Interests(EdgeLink& link, Session& session, SessionManager& manager, Subscriptions& subscriptions,
            routing::OwnSummary& summary, const qos::LaneTable& table, MarkedInterests& marked)
      : link_(link),
        session_(session),
        manager_(manager),
        subscriptions_(subscriptions),
        summary_(summary),
        table_(table),
        marked_(marked) {}
  Interests(const Interests&) = delete;
  Interests& operator=(const Interests&) = delete;
  ~Interests() { clear(); }

  /// A new incarnation's summary will replace what is held.
  void handle_restart() {
    version_ = told_ = 0;
    for (auto& [id, before] : unconfirmed_) before = 0;
  }
  void handle(const wire::SummaryDigestT& digest);
  /// Throws WireError, or Refusal if the hub has no room.
  void handle(const wire::SummaryT& update);
  /// The edge publishes under these, and is not to be asked for its own messages. Throws Refusal.
  void set_advertised(std::vector<std::string> patterns);
  /// Tries again what the old rights refused. Throws Refusal.
  void handle_rights();
  /// Groups pass the edge's members of those shares over, while they have others.
  void mark_busy(const std::set<routing::ShareId>& shares);
  /// Asks the core to leave the edge's hop its share of each budget that concerns the edge.
  void request_budgets();
  void clear();

  // From the session's listener.
  void handle_confirmed(SubscriptionId id, const std::vector<std::string>& unreachable);
  void handle_revoked(SubscriptionId id);

  /// Up to a few of the patterns under which the edge asks for messages and may read none.
  [[nodiscard]] std::vector<std::string> unreadable() const;
  /// The newest version that every reachable broker holds, or 0.
  [[nodiscard]] std::uint64_t confirmed() const {
    return unconfirmed_.empty() ? version_ : std::ranges::min(std::views::values(unconfirmed_));
  }
  /// While this hub has never met the edge's last, it cannot name all the brokers that it lacks.
  void set_apart(bool apart) {
    if (std::exchange(apart_, apart) != apart) told_ = 0;
  }
  /// Tells the edge that version, if it has not been told or `asks`. Returns whether it is news.
  bool answer(Incarnation edge, bool asks);
  /// Asks for another confirmation once a broker that the last one lacked can be reached.
  void review(overlay::LinkStateDatabase& link_state, Instant now);
  [[nodiscard]] Instant next_deadline() const { return unreachable_.empty() ? never : review_at_; }

 private:
  struct Held {
    /// None if the edge has no right to it.
    SubscriptionId id{};
    bool away = false;
    bool marked = false;
    std::size_t weight = 0;
  };
  using Entries = std::map<routing::Share, Held>;

  void add(const wire::InterestT& entry);
  void remove(const wire::InterestT& entry);
  /// Makes or replaces its subscription.
  void subscribe(Entries::value_type& entry);
  void unsubscribe(Entries::value_type& entry);
  /// Gives back its weight and its mark.
  void release(Entries::value_type& entry);
  [[nodiscard]] bool is_advertised(std::string_view pattern) const;

  EdgeLink& link_;
  Session& session_;
  SessionManager& manager_;
  Subscriptions& subscriptions_;
  routing::OwnSummary& summary_;
  const qos::LaneTable& table_;
  MarkedInterests& marked_;

  Entries entries_;
  std::size_t bytes_ = 0;
  /// Of the filters on each pattern, and on all.
  std::map<std::string, std::size_t> weights_;
  std::size_t weight_ = 0;
  /// As the edge has asked for them, and as the hub's summary has them.
  std::set<routing::RequestedBudget> budgets_;
  std::set<routing::RequestedBudget> requested_;
  std::vector<std::string> advertised_;
  std::uint32_t last_id_ = 0;
  std::uint64_t version_ = 0;
  /// Each with the version before the one that brought it.
  std::map<SubscriptionId, std::uint64_t> unconfirmed_;
  std::vector<std::string> unreachable_;
  bool apart_ = false;
  Instant review_at_;
  std::uint64_t told_ = 0;
};

}  // namespace plait::broker::edge
