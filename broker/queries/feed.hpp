// The subscription behind one scan. It is an ordinary session, which takes from its outbox as fast
// as the dataflow has room, so a query that lags is treated as any slow subscriber.
#pragma once

#include "broker/queries/services.hpp"
#include "query_layer/runtime/dataflow.hpp"

namespace plait::broker::queries {

using query_layer::FeedId;

class Feed final : private Edge {
 public:
  /// It enters itself in `stirred` whenever it has something to pump, or has been confirmed. Throws
  /// InputError.
  Feed(const Services& services, query_layer::Dataflow& dataflow, FeedId id, RightsPtr rights,
       std::optional<history::Replay> replay, std::set<FeedId>& stirred, Instant now);
  ~Feed() override;

  /// It follows what is in the outbox.
  void add(const query_layer::Mark& mark);
  /// Returns whether it has nothing left.
  bool pump(Instant now);
  void tick(const query_layer::Tick& tick, Instant now);

  /// It goes on from a checkpoint, so it has missed the messages since, unless they are durable.
  void suspect_loss() { suspects_loss_ = true; }
  /// For a checkpoint: it gives the dataflow nothing until then.
  void hold(Instant until) {
    held_until_ = until;
    stirred_.insert(id_);
  }
  /// When pump() has work, if the dataflow has room.
  [[nodiscard]] Instant held_until() const { return held_until_; }
  /// Of a confirmed feed: how far the dataflow has been given the durable topics.
  [[nodiscard]] protocol::Position position() const;
  /// Null unless it reads a durable topic, or history.
  [[nodiscard]] const history::Follower* follower() const { return subscription().follower.get(); }

  [[nodiscard]] bool timed() const { return timed_; }
  [[nodiscard]] std::optional<WatchId> watch() const {
    return watch_ ? std::optional(id_of(*watch_)) : std::nullopt;
  }
  /// Once it is confirmed: the brokers that could not be told.
  [[nodiscard]] const std::optional<std::vector<std::string>>& confirmation() const {
    return confirmation_;
  }
  /// When the oldest message that waits here was published.
  [[nodiscard]] Instant behind_since() const;

 private:
  void handle_confirmed(Session& session, SubscriptionId id,
                        const std::vector<std::string>& unreachable) override;
  void handle_unattended(Session& /*session*/) override { stirred_.insert(id_); }
  // It does not publish, and its queries check their own rights.
  void handle_acknowledged(Session& /*session*/,
                           std::span<const std::uint64_t> /*first_sequences*/) override {}
  void handle_revoked(Session& /*session*/, SubscriptionId /*id*/,
                      const std::string& /*reason*/) override {}

  [[nodiscard]] const Subscription& subscription() const {
    return *services_.subscriptions.find(session_, SubscriptionId{1});
  }
  void push(const Outbox::Item& item, Instant now);
  void push_marks(Instant now);
  void announce_logs(Instant now);
  void retire_logs(Instant now);

  const Services& services_;
  query_layer::Dataflow& dataflow_;
  FeedId id_;
  std::set<FeedId>& stirred_;
  Session session_;
  bool timed_;
  std::optional<routing::Watch> watch_;
  std::optional<std::vector<std::string>> confirmation_;
  /// Each source's newest, with the serial that it follows.
  std::map<query_layer::Source, std::pair<std::uint64_t, protocol::EventTime>> marks_;
  bool lagging_ = false;
  Instant held_until_;
  protocol::Position position_;
  /// The logs whose history holds the windows open, and those that have done so.
  std::set<LogId> expected_;
  std::set<LogId> announced_;
  bool ended_ = false;
  bool suspects_loss_ = false;
};

}  // namespace plait::broker::queries
