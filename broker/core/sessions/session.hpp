// What a broker keeps for one client. It outlives the client's connections for a while.
#pragma once

#include <boost/container/map.hpp>
#include <boost/container/set.hpp>

#include "broker/core/access/rights.hpp"
#include "broker/core/sessions/blocked_topics.hpp"
#include "broker/core/sessions/listener.hpp"
#include "broker/core/sessions/outbox.hpp"
#include "broker/core/sessions/own_filters.hpp"
#include "broker/core/sessions/recent_messages.hpp"
#include "broker/core/sessions/relay.hpp"
#include "overlay/connections.hpp"
#include "qos/load/flow_meter.hpp"
#include "routing/interest/summary_entries.hpp"
#include "routing/match/match_index.hpp"

namespace plait::broker {

enum class Presence : std::uint8_t {
  connected,
  /// It is expected back at once, so publishers still wait for it.
  interrupted,
  /// It holds no publisher up, and messages that promise at most once are not kept for it.
  away
};

/// Where in an outbox the messages begin that the client's application never got: those of its
/// shared groups go to other members from there on. A serial of 0 says that this is unknown.
struct Untaken {
  std::uint64_t serial = 0;
  /// Of a subscription's messages in that item, this many were taken.
  std::size_t taken = 0;
};

/// What a client's deliveries cost this broker, and the budgets that another would have to meet.
struct Usage {
  /// Beyond so many origins, only a tighter budget displaces one.
  static constexpr std::size_t max_budgets = 8;

  struct Budget {
    BrokerId origin;
    Duration budget;
  };

  void add(float price, const qos::FlowMeter::Flow* charged, qos::Period now) {
    cost.add(price, now);
    if (charged != nullptr && flow_weight.raise(charged->weight, now)) flow = charged->key;
  }

  void require(Budget wanted) {
    auto held = std::ranges::find(budgets, wanted.origin, &Budget::origin);
    if (held == budgets.end()) {
      if (budgets.size() < max_budgets) return budgets.push_back(wanted);
      held = std::ranges::max_element(budgets, {}, &Budget::budget);
    }
    if (wanted.budget < held->budget) *held = wanted;
  }

  qos::Heat cost;
  /// The key of the hottest flow that it gets.
  std::uint64_t flow = 0;
  qos::Heat flow_weight;
  /// The tightest of each origin's messages.
  std::vector<Budget> budgets;
};

/// A query that runs for one client, and ends when this is destroyed.
class ClientQuery {
 public:
  ClientQuery() = default;
  ClientQuery(const ClientQuery&) = delete;
  ClientQuery& operator=(const ClientQuery&) = delete;
  virtual ~ClientQuery() = default;

  /// Has the session's listener told again that the query is receiving, once it is.
  virtual void confirm() = 0;
  /// As JSON.
  [[nodiscard]] virtual std::string report(Instant now) const = 0;
};

/// It must not move while it has subscriptions or has published. Every idle client costs its size,
/// so the tables that are mostly empty are Boost's, which are a third smaller than the standard
/// ones.
struct Session {
  SessionListener* listener;
  PublisherId publisher;
  RightsPtr rights;
  /// For logs; printable.
  std::string name;
  Outbox outbox;

  /// None while the client is away.
  ConnectionId connection{};
  /// Changed through the SessionManager.
  Presence presence = Presence::connected;

  /// Token bucket that limits this client's scans of retained messages.
  Instant searched_until{};
  /// Until then the log does not say again that it holds publishers back.
  Instant quiet_until{};

  std::map<SubscriptionId, routing::MatchIndex::Id> subscriptions;
  /// The subscriptions that are in shared groups.
  boost::container::set<SubscriptionId> memberships;
  /// What the links of its subscriptions read. Made with the first.
  std::unique_ptr<Session*> cell;
  struct Budget {
    std::size_t subscriptions = 0;
    /// It is in the summary, as it is while the client is connected.
    bool steers = false;
  };
  boost::container::map<routing::RequestedBudget, Budget> budgets;
  /// The number of its subscriptions that are `latest`.
  std::size_t latest = 0;
  /// Null until it has a filter.
  std::unique_ptr<OwnFilters> filters;
  /// Its share of the batch that is being handed out.
  std::vector<wire::Target> draft;
  /// Their results go into the outbox as the messages of those subscriptions.
  boost::container::map<SubscriptionId, std::unique_ptr<ClientQuery>> queries;

  /// Set if its client cannot be told of a refusal, and so will publish the message again.
  std::optional<BlockedTopics> blocked{};
  Usage usage;

  /// Set while its client is on its way to another broker: its messages go here in place of the
  /// outbox, of which the client takes nothing after the last transfer.
  std::shared_ptr<RecentMessages> parked;
  /// The incarnation whose cache of recent messages it is given.
  Incarnation bridged_from{};
  /// Until then it is expected to leave, and gets no jobs.
  Instant invited_until{};
  /// Its client follows an invitation to another broker.
  bool movable = false;
  /// Its client has been handed here, and may yet fall back. It cannot be resumed.
  bool arriving = false;
  /// An arriving client that does not read yet.
  bool muted = false;

  /// Its client came from an earlier incarnation of this broker, and has not been elsewhere since.
  bool returning = false;

  /// Its client is never given a message whose publisher's expiry has passed.
  bool honours_expiry = false;
  /// Its gateway settles each job, and has room for that many at once.
  bool acknowledges = false;
  std::uint16_t max_in_flight = UINT16_MAX;
  /// It is in the store, and so outlives this incarnation.
  bool stored = false;
  /// It is a query's or a work queue's. They take its items as they are, so they are neither
  /// spilled nor left unmatched.
  bool internal = false;
  /// The bits of `publisher` that all its publisher ids share, if it has several.
  std::uint64_t own_bits = UINT64_MAX;
  /// Null unless it is an edge's.
  Relay* relay = nullptr;

  /// Its name without the quotes that a log line needs.
  [[nodiscard]] std::string_view label() const {
    const bool quoted = name.size() >= 2 && name.starts_with('"') && name.ends_with('"');
    return quoted ? std::string_view(name).substr(1, name.size() - 2) : name;
  }
  /// Such a client has to be heard, or its own publishers would wait for it for ever.
  [[nodiscard]] bool listens() const { return !subscriptions.empty() || !queries.empty(); }
  /// Asks for its outbox to be written.
  void wake(overlay::Connections& connections) {
    connection == ConnectionId::none ? listener->handle_unattended(*this)
                                     : connections.wake(connection);
  }
  /// Takes what its rights forbid out of the unwritten items.
  void censor(Instant now) {
    if (rights->unrestricted()) return;
    outbox.censor([&](std::string_view topic) { return rights->allows(Action::subscribe, topic); },
                  now);
  }
  [[nodiscard]] bool has_published(const protocol::Batch& batch) const {
    if (relay != nullptr)
      return protocol::Via::decode(batch.via())
          .has_source_of(protocol::Via::decode(relay->own_via()));
    const auto bits = [&](PublisherId id) { return static_cast<std::uint64_t>(id) & own_bits; };
    return bits(batch.provenance().publisher()) == bits(publisher);
  }
};

}  // namespace plait::broker
