// The subscription behind one scan of a query: an ordinary session, whose outbox the query empties.
#pragma once

#include "broker/core/session_manager.hpp"

namespace plait::broker::query {

class ScanSubscription final : public query_layer::Subscription, private SessionListener {
 public:
  /// Throws InputError.
  ScanSubscription(SessionManager& manager, query_layer::Watermarks& watermarks, Session session,
                   const Request& request, Listener listener, Instant now);
  ~ScanSubscription() override;

  std::optional<query_layer::News> take(Instant now) override;
  void advance(Instant now) override { session_.outbox.advance(now); }
  void repeat_retained(Instant now) override { manager_.repeat_retained(subscription(), now); }
  void watch_time() override;
  [[nodiscard]] Status status() const override;
  [[nodiscard]] query_layer::History history() const override;
  [[nodiscard]] wire::FieldNoticeT field_notice(Instant now) const override {
    return manager_.field_notice(subscription(), now);
  }
  [[nodiscard]] protocol::Position position(protocol::Position taken) const override;

 private:
  [[nodiscard]] broker::Subscription& subscription() const {
    return *manager_.find(session_, SubscriptionId{1});
  }
  void handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                        const std::vector<std::string>& unreachable) override {
    listener_.on_confirmed(unreachable);
  }
  void handle_unattended(Session& /*session*/) override { listener_.on_news(); }

  SessionManager& manager_;
  query_layer::Watermarks& watermarks_;
  Session session_;
  Listener listener_;
  routing::Watch watch_;
  std::optional<query_layer::Watermarks::Listeners::iterator> watching_;
};

}  // namespace plait::broker::query
