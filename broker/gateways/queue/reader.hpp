// The subscription through which a work queue reads its logs: an ordinary session that takes only
// durable messages. While its outbox is not emptied, they stay in the logs and slow nobody.
#pragma once

#include "broker/core/session_manager.hpp"

namespace plait::broker::queue {

class Reader final : private SessionListener {
 public:
  /// `stir` is called when it is confirmed, or has more. Throws InputError.
  Reader(SessionManager& manager, PublisherId session, routing::Interest interest,
         protocol::Position from, std::function<void()> stir, Instant now);
  ~Reader() override { manager_.end(session_, {}, false); }

  [[nodiscard]] bool confirmed() const { return confirmed_; }
  /// Where it began. It has to be confirmed.
  [[nodiscard]] protocol::Position start() const { return manager_.start_of(subscription()); }
  /// How far it has come, if all that has been taken.
  [[nodiscard]] std::optional<protocol::Position> position() const;
  /// A log that can be reached has messages that have not been taken.
  [[nodiscard]] bool has_unread() const;

  /// A gap for each log that it waits for, because no holder can be reached.
  [[nodiscard]] std::vector<wire::GapT> delays() const;

  /// What it has left out because another log has given the same, as ranges of offsets.
  [[nodiscard]] decltype(durable::LogReader::repeats)& repeats() const {
    return subscription().reader->repeats;
  }

  /// The next messages, or a gap in a log.
  std::optional<std::variant<qos::Arrival, wire::GapT>> take(Instant now);

 private:
  [[nodiscard]] Subscription& subscription() const {
    return *manager_.find(session_, SubscriptionId{1});
  }
  void handle_confirmed(Session& /*session*/, SubscriptionId /*id*/,
                        const std::vector<std::string>& /*unreachable*/) override {
    confirmed_ = true;
    stir_();
  }
  void handle_unattended(Session& /*session*/) override { stir_(); }

  SessionManager& manager_;
  Session session_;
  std::function<void()> stir_;
  bool confirmed_ = false;
};

}  // namespace plait::broker::queue
