// Gives a client the results of its own query, as the messages of one subscription.
#pragma once

#include "broker/core/sessions/session.hpp"
#include "overlay/overlay.hpp"

namespace plait::broker::query {

class ResultChannel {
 public:
  static constexpr std::string_view topic = "$plait/results";

  ResultChannel(overlay::Overlay& overlay, protocol::Random& random, Session& session,
                SubscriptionId subscription)
      : overlay_(overlay),
        session_(session),
        subscription_(subscription),
        publisher_(PublisherId{random.next()}),
        trail_(std::make_shared<const std::vector<std::string>>(1, overlay.self().name)) {}

  [[nodiscard]] const RightsPtr& rights() const { return session_.rights; }
  [[nodiscard]] bool has_room() const {
    const qos::Backlog& backlog = session_.outbox.backlog();
    return backlog.bytes() < backlog.window();
  }

  void confirm(const std::vector<std::string>& unreachable);
  /// Sends the records as one batch.
  void write(ByteView records, std::size_t count, Now now);
  /// The results lack that many rows.
  void report_gap(std::uint64_t count, Instant now);
  void end(Instant now);
  /// Destroys the client's query, and with it this channel.
  void fail(const std::string& reason);

 private:
  overlay::Overlay& overlay_;
  Session& session_;
  SubscriptionId subscription_;
  PublisherId publisher_;
  qos::Trail trail_;
  std::uint64_t written_ = 0;
};

}  // namespace plait::broker::query
