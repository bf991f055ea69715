// The subscription behind one scan, read as news. It is an ordinary session, so a reader that lags
// is treated as any slow subscriber.
#pragma once

#include "broker/queries/services.hpp"
#include "query_layer/sql/plan.hpp"

namespace plait::broker::queries {

class Tap final : private Edge {
 public:
  /// It calls `stir` whenever it has news, or has been confirmed. Throws InputError.
  Tap(const Services& services, const query_layer::Scan& scan, RightsPtr rights,
      std::optional<history::Replay> replay, bool retained, std::function<void()> stir,
      Instant now);
  ~Tap() override;

  /// Messages and losses, in order. Marks come when there are none, or by `take_mark`.
  std::optional<query_layer::News> take(Instant now);
  /// It is due once the messages that have come, and those in the logs, have been taken.
  void add_mark(const query_layer::Mark& mark);
  /// One that need not be due, for another tap to add.
  std::optional<query_layer::News> surrender_mark();
  [[nodiscard]] bool has_marks() const { return !marks_.empty(); }
  std::optional<query_layer::News> take_mark();

  [[nodiscard]] const Outbox& outbox() const { return session_.outbox; }
  void advance(Instant now) { session_.outbox.advance(now); }
  [[nodiscard]] Subscription& subscription() const {
    return *services_.subscriptions.find(session_, SubscriptionId{1});
  }
  /// Null unless it reads a durable topic, or history.
  [[nodiscard]] const history::Follower* follower() const { return subscription().follower.get(); }
  /// It is fetching from a log that can be reached.
  [[nodiscard]] bool fetching() const;
  /// Once it is confirmed: the brokers that could not be told.
  [[nodiscard]] const std::optional<std::vector<std::string>>& confirmation() const {
    return confirmation_;
  }
  /// When the oldest message that waits here was published.
  [[nodiscard]] Instant behind_since() const;

 private:
  void handle_confirmed(Session& session, SubscriptionId id,
                        const std::vector<std::string>& unreachable) override;
  void handle_unattended(Session& /*session*/) override { stir_(); }
  // It does not publish, and its queries check their own rights.
  void handle_acknowledged(Session& /*session*/,
                           std::span<const std::uint64_t> /*first_sequences*/) override {}
  void handle_revoked(Session& /*session*/, SubscriptionId /*id*/,
                      const std::string& /*reason*/) override {}
  /// It has had all that the source's logs held.
  [[nodiscard]] bool is_live(const query_layer::Source& source) const;

  const Services& services_;
  std::function<void()> stir_;
  Session session_;
  std::optional<routing::Watch> watch_;
  Marks::Listeners::iterator listener_;
  std::optional<std::vector<std::string>> confirmation_;
  /// Each source's newest, with the serial that it follows. That is unknown while it fetches.
  std::map<query_layer::Source, std::pair<std::optional<std::uint64_t>, protocol::EventTime>>
      marks_;
};

}  // namespace plait::broker::queries
