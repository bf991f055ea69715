#include "broker/gateways/native/sessions.hpp"

#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

namespace plait::broker::native {

void Sessions::handle_hello(ConnectionId connection, wire::ClientHelloT hello, Instant now) {
  const auto version =
      overlay::agree_version(connections_, connection, {hello.min_version, hello.max_version},
                             {protocol::oldest_version, protocol::newest_version});
  if (!version) return;
  if (hello.publisher == PublisherId::none) throw protocol::WireError("a hello names no publisher");
  // The client's own session may be here, and a hello would end it.
  if (!hello.sought.empty() && hello.sought != self_.name) {
    return connections_.close(connection, wire::CloseCause::other,
                              "it is the broker " + protocol::quote(self_.name));
  }
  const auto verdict =
      authenticator_.begin(connection, hello.user, std::exchange(hello.password, {}));
  greetings_.emplace(connection, Greeting{std::move(hello), *version});
  if (verdict) handle_verdict(connection, *verdict, now);
}

void Sessions::handle_verdict(ConnectionId connection, const Authenticator::Verdict& verdict,
                              Instant now) {
  const auto greeting = greetings_.extract(connection);
  if (!greeting) return;
  if (verdict.rights) {
    welcome(connection, greeting.mapped(), verdict.rights, now);
  } else {
    connections_.close(connection, wire::CloseCause::not_authorized, verdict.refusal);
  }
}

bool Sessions::resume(Client& old, const wire::ClientHelloT& hello, const RightsPtr& rights,
                      Instant now) {
  Session& session = old.session;
  connections_.close(session.connection, wire::CloseCause::replaced, "the client connected again");
  detach(old, now);
  if (hello.incarnation == self_.incarnation && !session.arriving &&
      session.outbox.rewind(hello.received)) {
    // What is to be written again may have been revoked since.
    manager_.set_rights(session, rights, now);
    if (old.resumable) return true;
  }
  end(session, true);
  return false;
}

void Sessions::welcome(ConnectionId connection, const Greeting& greeting, const RightsPtr& rights,
                       Instant now) {
  const wire::ClientHelloT& hello = greeting.hello;
  const auto old = clients_.find(hello.publisher);
  if (old != clients_.end() && old->second.secret != hello.secret) {
    ++counters_.bad_frames;
    connections_.close(connection, wire::CloseCause::bad_frame,
                       "it claims another client's session");
    return;
  }
  const bool resumed = old != clients_.end() && resume(old->second, hello, rights, now);
  // Sessions that wait for their clients may be as many again as connections.
  if (!resumed && clients_.size() >= 2 * options_.clients.connections) {
    ++counters_.connections_refused;
    connections_.close(connection, wire::CloseCause::limit,
                       fmt::format("the broker has its limit of {} sessions", clients_.size()));
    return;
  }

  Session fresh{.listener = this,
                .publisher = hello.publisher,
                .rights = rights,
                .name = protocol::quote(hello.name),
                .outbox = manager_.make_outbox(),
                .returning = protocol::is_incarnation_of(self_.id, hello.incarnation) &&
                             hello.incarnation != self_.incarnation && !hello.fell_back};
  Client& client =
      clients_.try_emplace(hello.publisher, Client{std::move(fresh), hello.secret}).first->second;
  if (options_.overlay.edge && protocol::publisher_with(hello.secret) == hello.publisher)
    client.via = protocol::Via{hello.secret}.encode();
  client.session.connection = connection;
  client.session.movable = hello.movable;
  client.left_at = never;
  manager_.set_presence(client.session, Presence::connected);
  by_connection_[connection] = &client;
  connections_.establish(connection);
  connections_.send(
      connection,
      wire::WelcomeT{.version = greeting.version,
                     .broker = self_.name,
                     .incarnation = self_.incarnation,
                     .resumed = resumed,
                     .stuck_after_ms = static_cast<std::uint32_t>(options_.qos.stuck_after / 1ms)});
  send_lanes(client);
}

void Sessions::handle_closed(ConnectionId connection, Instant now) {
  greetings_.erase(connection);
  if (const auto found = by_connection_.find(connection); found != by_connection_.end()) {
    detach(*found->second, now);
  }
}

void Sessions::detach(Client& client, Instant now) {
  by_connection_.erase(std::exchange(client.session.connection, ConnectionId::none));
  client.left_at = std::min(client.left_at, now);
  manager_.set_presence(client.session, Presence::interrupted);
}

void Sessions::end(Session& session, bool may_return) {
  const PublisherId publisher = session.publisher;
  by_connection_.erase(session.connection);
  manager_.end(session, {}, may_return);
  clients_.erase(publisher);
}

void Sessions::handle_reload(Instant now) {
  for (auto next = clients_.begin(); next != clients_.end();) {
    Session& session = (next++)->second.session;
    if (RightsPtr rights = authenticator_.renew(session.rights->login())) {
      manager_.set_rights(session, std::move(rights), now);
    } else {
      connections_.close(session.connection, wire::CloseCause::not_authorized,
                         "its login no longer holds");
      end(session, true);
    }
  }
}

void Sessions::handle_confirmed(Session& session, SubscriptionId id,
                                const std::vector<std::string>& unreachable) {
  wire::SubscribedT subscribed{.id = id, .unreachable = unreachable};
  const Subscription* subscription = manager_.find(session, id);
  if (subscription != nullptr && subscription->group != GroupId::none) {
    subscribed.has_history = subscription->queueing != Queueing::none;
    subscribed.durable = subscription->queueing == Queueing::wholly;
  } else if (subscription != nullptr) {
    const durable::LogReaderPtr& reader = subscription->reader;
    subscribed.start = manager_.start_of(*subscription).text();
    subscribed.has_history = reader && !reader->cursors.empty();
    subscribed.durable = reader && reader->durable;
  }
  connections_.send(session.connection, subscribed);
}

void Sessions::handle_refused(Session& session, std::uint64_t first_sequence,
                              const Refused& refused) {
  connections_.send(session.connection,
                    wire::RefusedT{.first_sequence = first_sequence + refused.messages.first(),
                                   .count = refused.messages.count(),
                                   .cause = refused.cause,
                                   .reason = refused.reason});
}

void Sessions::handle_acknowledged(Session& session,
                                   std::span<const std::uint64_t> first_sequences) {
  constexpr std::size_t per_frame = 100'000;
  connections_.set_reading(session.connection, true);
  while (!first_sequences.empty()) {
    const auto some = first_sequences.first(std::min(first_sequences.size(), per_frame));
    first_sequences = first_sequences.subspan(some.size());
    connections_.send(session.connection,
                      wire::PublishedT{.first_sequences = {some.begin(), some.end()}});
  }
}

void Sessions::handle_revoked(Session& session, SubscriptionId id, const std::string& reason) {
  clients_.at(session.publisher).resumable = false;
  connections_.send(
      session.connection,
      wire::SubscribedT{.id = id, .error = reason, .cause = wire::RefusalCause::not_authorized});
}

bool Sessions::handle_field_notice(Session& session, const wire::FieldNoticeT& notice) {
  if (session.connection == ConnectionId::none || session.arriving || session.parked) return false;
  connections_.send(session.connection, notice);
  return true;
}

void Sessions::handle_held(Session& session, const std::vector<std::string>& patterns) {
  Client& client = clients_.at(session.publisher);
  client.held = patterns;
  send_lanes(client);
}

void Sessions::set_lanes(std::vector<std::string> patterns) {
  Bytes frame = protocol::encode_frame(wire::LanesT{.patterns = patterns});
  if (frame == lanes_frame_) return;
  lanes_frame_ = std::move(frame);
  lanes_ = std::move(patterns);
  for (const auto& [publisher, client] : clients_) send_lanes(client);
}

void Sessions::send_lanes(const Client& client) {
  const ConnectionId connection = client.session.connection;
  if (client.held.empty()) return connections_.send_encoded(connection, lanes_frame_);
  wire::LanesT lanes{.patterns = lanes_, .held = static_cast<std::uint32_t>(client.held.size())};
  lanes.patterns.insert(lanes.patterns.end(), client.held.begin(), client.held.end());
  connections_.send(connection, lanes);
}

void Sessions::advance(Instant now) {
  if (now < review_at_) return;
  review_at_ = now + protocol::heartbeat_interval;
  for (auto next = clients_.begin(); next != clients_.end();) review((next++)->second, now);
}

void Sessions::review(Client& client, Instant now) {
  Session& session = client.session;
  const config::ClientLimits& limits = options_.clients;
  if (session.outbox.stuck_since() <= now - options_.qos.stuck_after) {
    const std::string reason = fmt::format("it took nothing for {} while its buffer was full",
                                           protocol::format_duration(options_.qos.stuck_after));
    effects_.log(overlay::Severity::warning, "client {} is cut off: {}", session.name, reason);
    ++counters_.clients_cut_off;
    connections_.close(session.connection, wire::CloseCause::slow_consumer, reason);
    end(session, true);
  } else if (client.left_at <= now - limits.resume_within && !session.parked) {
    end(session, true);
  } else if (overlay::Connection* connection = connections_.find(session.connection)) {
    if (!connection->reading) connection->last_heard = now;
    keep_alive(client, *connection, now);
  }
}

void Sessions::keep_alive(Client& client, const overlay::Connection& connection, Instant now) {
  const Session& session = client.session;
  const Duration silence = now - connection.last_heard;
  const bool said_nothing =
      std::exchange(client.bytes_checked, connection.bytes_sent) == connection.bytes_sent;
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
  return found == by_connection_.end() ? nullptr : &found->second->session;
}

Session* Sessions::find(PublisherId publisher) {
  const auto found = clients_.find(publisher);
  return found == clients_.end() ? nullptr : &found->second.session;
}

void Sessions::expel(Session& session, std::string reason) {
  connections_.close(session.connection, wire::CloseCause::other, std::move(reason));
  end(session, true);
}

bool Sessions::flushed() const {
  return std::ranges::none_of(by_connection_, [](const auto& entry) {
    return entry.second->session.outbox.has_unwritten();
  });
}

}  // namespace plait::broker::native
