// A subscription that is shown to a person, as lines of JSON. It empties its outbox in every turn,
// whether or not its reader keeps up, and it is `latest`, so neither a slow reader nor a narrow
// link holds a publisher up.
#pragma once

#include <boost/json/object.hpp>

#include "broker/core/access/authenticator.hpp"
#include "broker/core/session_manager.hpp"
#include "routing/interest/summary.hpp"

namespace plait::broker::http {

class Tail final : private SessionListener {
 public:
  /// Throws InputError, which may be a Refusal.
  Tail(SessionManager& manager, overlay::Connections& connections, Session session,
       routing::Interest interest, Instant now);

  void handle_reload(const Authenticator& authenticator, Instant now);
  /// Tells the reader why, and closes the connection.
  void close(const std::string& reason) const;
  /// Call before it is destroyed, unless the whole node is.
  void end() { manager_.end(session_, {}, false); }

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return review_at_; }

 private:
  void handle_confirmed(Session& session, SubscriptionId id,
                        const std::vector<std::string>& unreachable) override;
  void handle_revoked(Session& session, SubscriptionId id, const std::string& reason) override;

  void show(const qos::Arrival& arrival, Instant now);
  void review(Instant now);
  [[nodiscard]] bool has_room() const;
  void write(const boost::json::object& line) const;

  SessionManager& manager_;
  overlay::Connections& connections_;
  Session session_;
  /// The lines that it may yet show before the next review, and the messages skipped since the
  /// last.
  std::size_t allowance_ = 0;
  std::uint64_t skipped_ = 0;
  Instant review_at_;
  Instant had_room_at_;
  Instant blank_at_;
};

}  // namespace plait::broker::http
