// The subscriptions of this broker's clients: indexed for exact matching, counted into the broker's
// summary, and confirmed once every reachable broker holds a summary that covers them.
#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "broker/core/durable/log_reader.hpp"
#include "broker/core/sessions/budget_news.hpp"
#include "broker/core/sessions/field_checks.hpp"
#include "broker/core/sessions/session.hpp"
#include "qos/control/confirmations.hpp"
#include "qos/slice.hpp"
#include "routing/match/batch_matcher.hpp"

namespace plait::broker {

/// A deque copies the table of its blocks as it grows, so a long one needs large blocks.
template <class Element>
using LargeDeque =
    boost::container::deque<Element, void,
                            boost::container::deque_options_t<boost::container::block_size<256>>>;

/// What a client asks for.
struct Wanted {
  routing::Interest interest;
  std::optional<Duration> budget{};
  /// The name of a shared group, or empty.
  std::string group{};
  /// It is given the retained messages as it starts. A member of a group never is.
  bool retained = true;
  /// Not what its own session publishes.
  bool no_local = false;
  /// Its client takes everything at most once, so nothing is kept while that is away.
  bool at_most_once = false;
  /// Without it, durable topics start now. For a group it counts while the work queue is new.
  std::optional<durable::Replay> replay{};
  /// An earlier incarnation of this broker has confirmed it.
  bool restored = false;
  /// While its client is behind, it gets only each topic's newest message.
  bool latest = false;
  /// Its session's unmatched messages are owed to it, so it has to be among the own filters.
  bool owed_unmatched = false;
  /// The fields that a query reads, which are checked like those of the filter.
  std::vector<protocol::Field> reads{};
  /// For a member of a group: its client settles jobs by frames of their own.
  bool settles = false;
  /// For an edge's session. `members` is a group that has members there, who may all be `away`.
  /// `edge` is as in routing::MarkedFilter.
  GroupId members{};
  bool away = false;
  BrokerId edge{};
};

/// What a subscription has to do with work queues.
enum class Queueing : std::uint8_t {
  none,
  /// It is in a group, and cannot be confirmed before its queue is stored, if it has one.
  undecided,
  /// Some of its topics come from a queue, or all do.
  partly,
  wholly,
  /// It is a queue's own.
  reader
};

/// The fields that every delivery reads come first.
struct Subscription {
  /// Null in a free slot, and in one that is abandoned.
  SessionLink session;
  SubscriptionId id{};
  /// Where in its session's draft it last got a target.
  std::uint32_t last_target = 0;
  GroupId group{};
  bool no_local = false;
  bool at_most_once = false;
  bool latest = false;

  Queueing queueing = Queueing::none;
  /// It is not told of losses that are unlikely.
  bool trusting = false;
  /// Its user may see only some topics of its pattern, so each message is checked.
  bool screened = false;
  /// take_added() has yet to return it.
  bool fresh = true;
  /// It has been confirmed or been sent a message, so it is owed word of any loss.
  bool started = false;
  /// It came with its client from another broker, whose cache holds nothing for later ones.
  bool carried = false;
  /// It comes from the store, and is owed what was kept for earlier incarnations of this broker.
  bool restored = false;
  /// Its history has had a message older than the retained one that it started with.
  bool went_back = false;
  /// At an edge: its retained messages are being fetched, and it is confirmed after them.
  bool recalling = false;
  /// At a hub, for the members of a group at an edge: they are all away, or all behind.
  bool away = false;
  bool busy = false;
  /// As in Wanted.
  BrokerId edge{};
  /// Null unless it asks for a replay, or its pattern reaches a durable topic.
  durable::LogReaderPtr reader;
  std::optional<Duration> budget;
  BudgetNews budget_news;

  std::string pattern;
  std::shared_ptr<const protocol::Filter> filter;
  /// The retained store's count of changes when it was given what that held, if it was.
  std::optional<std::uint64_t> retained_at;
  /// At an edge: the same for the messages of its hub, which it is given later.
  std::uint64_t recalled_at = 0;
  /// Where its delivery promise starts.
  Instant confirmed_at = never;
  /// Names its place in the queue for confirmation, or is 0.
  std::uint64_t request_id = 0;
  /// Its id among its session's own filters, if it is one of them.
  std::optional<routing::MatchIndex::Id> own;
  /// When it last had its turn in its group.
  std::uint64_t last_turn = 0;
  /// Gathers what is found out about the fields that it names.
  LedgerId ledger{};

  /// A retained message that was stored then, and came from there, is among those that it starts
  /// with.
  [[nodiscard]] bool is_given(std::uint64_t stored, BrokerId source) const {
    return stored <= retained_at.value_or(0) ||
           (source == protocol::hubs_id() && stored <= recalled_at);
  }
  /// It is given no message that is not durable.
  [[nodiscard]] bool takes_only_history() const {
    return queueing == Queueing::reader || (reader && reader->replay.until);
  }
  [[nodiscard]] std::size_t weight() const { return filter ? filter->weight() : 0; }
  [[nodiscard]] routing::Interest interest() const {
    return {pattern, filter ? filter->text() : ""};
  }
  /// As the summary has it.
  [[nodiscard]] routing::Interest announced() const {
    const std::string_view text = filter ? std::string_view(filter->text()) : "";
    return {pattern, routing::MarkedFilter{text, latest, edge}.announced()};
  }
  [[nodiscard]] routing::ShareId share() const {
    return routing::share_id(group, filter ? std::string_view(filter->text()) : "");
  }
};

/// What some messages of a batch match. It is valid until the next match.
struct Matched {
  /// The first of those that were asked about.
  protocol::Selection messages;
  std::span<const routing::Hit> hits;
  /// The sessions whose own filters have yet to be run on some of them.
  std::vector<std::pair<Session*, protocol::Selection>> unmatched{};
  /// Those whose payloads a filter needed, and could not read.
  protocol::Selection unreadable{};
};

class Subscriptions {
 public:
  Subscriptions(std::size_t limit, routing::OwnSummary& summary, qos::Confirmations& confirmations,
                FieldChecks& field_checks, const qos::Memory& memory)
      : limit_(limit),
        summary_(summary),
        confirmations_(confirmations),
        field_checks_(field_checks),
        memory_(memory) {}

  /// It takes the place of any that the session has as `id`. Throws InputError, which may be a
  /// Refusal.
  Subscription& add(Session& session, SubscriptionId id, Wanted wanted);
  void remove(Subscription& subscription);
  /// Ends all of the session's subscriptions, of which none is in a group. There may be a million,
  /// so they leave the index and the summary a few at a time, in sweep().
  void abandon(Session& session);
  void sweep();
  /// For what else a session leaves.
  DeferredFree& deferred_free() { return deferred_free_; }
  /// Holds the subscriptions' ledgers.
  FieldChecks& field_checks() { return field_checks_; }
  [[nodiscard]] Instant next_deadline() const {
    return sweeping() || !deferred_free_.empty() || confirming_ ? Instant()
                                                                : confirmations_.next_deadline();
  }
  /// Matches as many of the messages as take one slice. `remote`, if any, is matched in the same
  /// pass.
  Matched match(const protocol::Batch& batch, const protocol::Selection& messages,
                qos::Slice& slice, routing::Matches* remote = nullptr);
  /// Matches all of them, against the sessions' own filters too.
  std::span<const routing::Hit> match_all(const protocol::Batch& batch,
                                          const protocol::Selection& messages);
  /// Null unless the session has had a subscription, and has not ended.
  [[nodiscard]] Session* session(PublisherId id) const {
    const auto found = sessions_.find(id);
    return found == sessions_.end() ? nullptr : found->second;
  }
  [[nodiscard]] const std::map<PublisherId, Session*>& sessions() const { return sessions_; }
  /// The members of a shared group that have one filter. Null if there are none.
  [[nodiscard]] const std::set<routing::MatchIndex::Id>* members(routing::ShareId share) const;
  [[nodiscard]] const auto& shares() const { return members_; }
  /// Null if the session does not hold it.
  Subscription* find(const Session& session, SubscriptionId id);

  /// The slots that have been filled since the last call. Some may be free again.
  std::vector<routing::MatchIndex::Id> take_added();

  /// Its session's listener is told once every reachable broker knows of it, also if it was told
  /// before.
  void request_confirmation(Subscription& subscription);
  /// Tells the overlay whether the session's shared groups can count on it, and its budgets count.
  void set_presence(Session& session, Presence presence);
  /// Throws Refusal unless its session's rights allow it, and notes whether to check each message.
  static void screen(Subscription& subscription);

  /// Confirms those whose summary every reachable broker now holds.
  void confirm(Instant now);

  /// Adds what other brokers are to keep while this one is down: for the stored sessions, and
  /// perhaps for its queries.
  void summarise_stored(routing::OwnSummary& summary, bool queries) const;

  Subscription& operator[](routing::MatchIndex::Id id) { return slots_[id]; }
  /// Free slots included.
  LargeDeque<Subscription>& slots() { return slots_; }
  [[nodiscard]] std::size_t size() const {
    return index_.size() - proxies_.size() - abandoned_count_;
  }

 private:
  struct Unconfirmed {
    routing::MatchIndex::Id slot;
    std::uint64_t request_id;
    /// The first summary that covers it.
    std::uint64_t version;
  };

  /// What is left of a session that has ended.
  struct Remains {
    decltype(Session::subscriptions) subscriptions;
    std::unique_ptr<OwnFilters> filters;
    std::unique_ptr<Session*> cell;
  };

  [[nodiscard]] bool sweeping() const { return !abandoned_.empty(); }
  void sweep_one();
  /// Returns its slot.
  /// With `owed_after`, it is owed its session's unmatched items beyond that number.
  routing::MatchIndex::Id index(Subscription& subscription,
                                std::optional<std::uint64_t> owed_after);
  void unindex(const Subscription& subscription, routing::MatchIndex::Id slot, OwnFilters* filters);
  Matched match(const protocol::Batch& batch, const protocol::Selection& messages,
                routing::Matches* remote, routing::Steps limit, routing::Steps& steps);

  /// Counts a subscription's budget in (1) or out (-1). Counting in throws Refusal.
  void count_budget(const Subscription& subscription, int change);
  void steer(Session& session, bool on);
  void count_member(const Subscription& subscription, int members);
  void free(routing::MatchIndex::Id slot, OwnFilters* filters);
  [[nodiscard]] bool obsolete(const Unconfirmed& entry) const;

  std::size_t limit_;
  routing::OwnSummary& summary_;
  qos::Confirmations& confirmations_;
  FieldChecks& field_checks_;
  const qos::Memory& memory_;

  routing::MatchIndex index_;
  routing::BatchMatcher matcher_;
  routing::Matches matches_{index_};
  LargeDeque<Subscription> slots_;
  std::map<PublisherId, Session*> sessions_;
  boost::unordered_flat_map<routing::MatchIndex::Id, SessionLink> proxies_;
  std::vector<routing::Hit> completed_;
  std::map<routing::ShareId, std::set<routing::MatchIndex::Id>> members_;
  std::deque<Remains> abandoned_;
  std::size_t abandoned_count_ = 0;
  DeferredFree deferred_free_;
  /// More could be confirmed than one turn takes.
  bool confirming_ = false;
  std::vector<routing::MatchIndex::Id> added_;
  std::deque<Unconfirmed> unconfirmed_;
  std::uint64_t last_request_id_ = 0;
  /// Requests after this one have no version yet.
  std::uint64_t versioned_ = 0;
};

}  // namespace plait::broker
