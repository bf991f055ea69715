// An edge holds only the retained messages that its own clients have asked for, and hears of
// changes only while they are subscribed. So a new subscription first has the edge's copies checked
// against its hub's, and is given them after that. An edge that is alone gives what it has.
#pragma once

#include "broker/core/retained/delivery.hpp"
#include "broker/edge/hub_choice.hpp"

namespace plait::broker::edge {

class Recalls {
 public:
  Recalls(overlay::Overlay& overlay, const HubChoice& hubs, retained::Store& store,
          retained::Delivery& delivery, Subscriptions& subscriptions);

  /// A hub has begun to serve. Unless that is `seamless`, any subscription may have missed changes.
  void handle_start(bool seamless);
  /// Throws WireError.
  void handle(const wire::RecalledT& recalled, ByteView records, Instant now);
  /// Call it after the edge's summary has been announced. While the edge is not `ready`, it waits
  /// for a hub.
  void advance(bool ready, Instant now);

 private:
  struct Recall {
    std::vector<std::pair<PublisherId, SubscriptionId>> waiting;
    /// The topics up to this one have been checked.
    std::string after{};
    /// While it is asked: its id, and the store's count of changes at the time.
    std::uint64_t request_id = 0;
    std::uint64_t asked_at = 0;
  };
  using Table = std::map<routing::Interest, Recall>;

  [[nodiscard]] bool is_foreign(const retained::Entry& entry) const;
  void ask(Table::value_type& recall, ConnectionId connection, Instant now);
  /// Drops what the hub has not confirmed.
  void sweep(const Table::value_type& recall, const wire::RecalledT& recalled,
             const std::set<std::string>& confirmed, Instant now);
  void finish(Table::iterator recall, Instant now);

  overlay::Overlay& overlay_;
  const HubChoice& hubs_;
  retained::Store& store_;
  retained::Delivery& delivery_;
  Subscriptions& subscriptions_;
  Table recalls_;
  std::deque<Table::iterator> unasked_;
  std::map<std::uint64_t, Table::iterator> asked_;
  std::uint64_t last_request_ = 0;
  /// Some subscription has been given retained messages that no hub has checked.
  bool unchecked_ = false;
};

}  // namespace plait::broker::edge
