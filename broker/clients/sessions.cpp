#include "broker/clients/sessions.hpp"

#include "protocol/text.hpp"
#include "protocol/units.hpp"

namespace plait::broker {

void Sessions::handle_hello(ConnectionId connection, const wire::ClientHelloT& hello, Instant now) {
  const auto version =
      overlay::agree_version(connections_, connection, hello.min_version, hello.max_version);
  if (!version) return;
  if (hello.publisher == PublisherId::none) throw protocol::WireError("a hello names no publisher");

  bool resumed = false;
  if (const auto found = sessions_.find(hello.publisher); found != sessions_.end()) {
    Session& old = found->second;
    if (old.secret != hello.secret) throw protocol::WireError("it claims another client's session");
    connections_.close(old.connection, wire::CloseCause::replaced, "the client connected again");
    detach(old, now);
    resumed = hello.incarnation == self_.incarnation && old.outbox.rewind(hello.received);
    if (!resumed) end(old, true);
  }
  // Sessions that wait for their clients may be as many again as connections.
  if (!resumed && sessions_.size() >= 2 * options_.clients.connections) {
    ++counters_.connections_refused;
    connections_.close(connection, wire::CloseCause::limit,
                       fmt::format("the broker has its limit of {} sessions", sessions_.size()));
    return;
  }

  Session& session =
      sessions_
          .try_emplace(hello.publisher,
                       Session{.publisher = hello.publisher,
                               .secret = hello.secret,
                               .name = protocol::quote(hello.name),
                               .outbox = Outbox(options_.clients, options_.qos.minimum_pace)})
          .first->second;
  session.connection = connection;
  session.left_at = never;
  by_connection_[connection] = &session;
  connections_.establish(connection);
  connections_.send(connection, wire::WelcomeT{.version = *version,
                                               .broker = self_.name,
                                               .incarnation = self_.incarnation,
                                               .resumed = resumed});
  connections_.send_encoded(connection, lanes_frame_);
}

void Sessions::handle_closed(ConnectionId connection, Instant now) {
  if (Session* session = find(connection)) detach(*session, now);
}

void Sessions::detach(Session& session, Instant now) {
  by_connection_.erase(std::exchange(session.connection, ConnectionId::none));
  session.left_at = std::min(session.left_at, now);
}

void Sessions::end(Session& session, bool may_return) {
  const PublisherId publisher = session.publisher;
  by_connection_.erase(session.connection);
  subscriptions_.unsubscribe_all(session);
  dispatcher_.forget(session);
  intake_.handle_departure(publisher, may_return);
  sessions_.erase(publisher);
}

void Sessions::set_lanes(std::vector<std::string> patterns) {
  Bytes frame = protocol::encode_frame(wire::LanesT{.patterns = std::move(patterns)});
  if (frame == lanes_frame_) return;
  lanes_frame_ = std::move(frame);
  for (const auto& [publisher, session] : sessions_) {
    connections_.send_encoded(session.connection, lanes_frame_);
  }
}

void Sessions::advance(Instant now) {
  if (now < review_at_) return;
  review_at_ = now + protocol::heartbeat_interval;
  for (auto next = sessions_.begin(); next != sessions_.end();) review((next++)->second, now);
}

void Sessions::review(Session& session, Instant now) {
  const config::ClientLimits& limits = options_.clients;
  if (session.outbox.stuck_since() <= now - limits.stuck_after) {
    const std::string reason = fmt::format("it took nothing for {} while its buffer was full",
                                           protocol::format_duration(limits.stuck_after));
    effects_.log(overlay::Severity::warning, "client {} is cut off: {}", session.name, reason);
    ++counters_.clients_cut_off;
    connections_.close(session.connection, wire::CloseCause::slow_consumer, reason);
    end(session, true);
  } else if (session.left_at <= now - limits.resume_within) {
    end(session, true);
  } else if (const overlay::Connection* connection = connections_.find(session.connection)) {
    keep_alive(session, *connection, now);
  }
}

void Sessions::keep_alive(Session& session, const overlay::Connection& connection, Instant now) {
  const Duration silence = now - connection.last_heard;
  const bool said_nothing =
      std::exchange(session.bytes_checked, connection.bytes_sent) == connection.bytes_sent;
  if (silence >= protocol::client_silence_limit) {
    connections_.close(
        session.connection, wire::CloseCause::timeout,
        fmt::format("silent for {}", protocol::format_duration(protocol::client_silence_limit)));
  } else if (said_nothing && silence < protocol::heartbeat_interval) {
    connections_.send(session.connection, wire::HeartbeatT{});
  }
}

Session* Sessions::find(ConnectionId connection) {
  const auto found = by_connection_.find(connection);
  return found == by_connection_.end() ? nullptr : found->second;
}

bool Sessions::flushed() const {
  return std::ranges::none_of(
      by_connection_, [](const auto& entry) { return entry.second->outbox.has_unwritten(); });
}

}  // namespace plait::broker
