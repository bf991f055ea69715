#include "broker/mqtt/sessions.hpp"

#include "broker/mqtt/notices.hpp"
#include "protocol/text.hpp"
#include "protocol/units.hpp"

namespace plait::broker::mqtt {
namespace {

Bytes connack_properties(std::string_view assigned_id) {
  Bytes properties;
  put_property(properties, {PropertyId::receive_maximum, Receiver::max_unfinished});
  put_property(properties, {PropertyId::maximum_packet_size, max_packet_size});
  put_property(properties, {PropertyId::topic_alias_maximum, max_aliases});
  if (!assigned_id.empty()) {
    put_property(properties, {.id = PropertyId::assigned_client_id, .text = assigned_id});
  }
  return properties;
}

void publish_will(Client& client, Now now) {
  if (const std::unique_ptr<Will> will = std::move(client.will)) {
    client.receiver.publish_will(*will, now);
  }
}

}  // namespace

void Sessions::welcome(Channel& channel, Greeting& greeting, const RightsPtr& rights, Now now) {
  if (greeting.will && !rights->allows(Action::publish, greeting.will->topic)) {
    throw Violation(Reason::not_authorized,
                    "its will: " + rights->denial(Action::publish, greeting.will->topic));
  }
  const bool unnamed = greeting.client_id.empty();
  const Name name{rights->login().user,
                  unnamed ? fmt::format("plait{:016x}", random_.next()) : greeting.client_id};
  const Bytes properties = connack_properties(unnamed ? name.second : "");
  if (Bytes trial; !channel.encoder.accept(trial, false, properties)) {
    throw Violation(Reason::implementation_specific, "its maximum packet size is too small");
  }
  // Sessions that end with their connections are limited as those are.
  if (greeting.session_expiry > 0s && clients_.size() >= 2 * options_.clients.connections &&
      find(name) == nullptr) {
    ++counters_.connections_refused;
    throw Violation(Reason::quota_exceeded,
                    fmt::format("the broker has its limit of {} sessions", clients_.size()));
  }

  if (Client* old = find(name); old != nullptr && old->channel != nullptr) {
    dismiss(*old, {Reason::taken_over, "another connection took its session over"}, now);
  }
  if (Client* old = find(name); old != nullptr && greeting.clean_start) end(*old, now);
  Client* const resumed = find(name);
  Client& client = resumed != nullptr ? *resumed : open(name, rights);
  if (resumed != nullptr) set_rights(client, rights, now.steady);
  client.will = std::move(greeting.will);
  client.expiry = greeting.session_expiry;
  channel.send(connections_, [&](Bytes& out) {
    return channel.encoder.accept(out, resumed != nullptr, properties);
  });
  attach(client, channel, now);
}

Client* Sessions::restore(const stored::MqttSessionT& record, std::vector<Outbox::Item> queue,
                          Now now) {
  const RightsPtr rights = admission_.renew({record.user, record.password_hash});
  const Name name{record.user, record.client_id};
  if (!rights || find(name) != nullptr) return nullptr;
  Client& client = open(name, rights);
  client.expiry = std::chrono::seconds(record.expiry_s);
  client.since =
      now.steady -
      (record.left_ns == 0 ? 0ns : std::max(0ns, now.wall - WallTime(Duration(record.left_ns))));
  client.session.presence = Presence::away;
  client.session.outbox.restore(record.consumed, record.written, std::move(queue), now.steady);
  client.sender.restore(record);
  client.receiver.restore(record);
  for (const stored::MqttSubscriptionT& subscription : record.subscriptions) {
    try {
      client.filters.restore(subscription, now.steady);
    } catch (const protocol::InputError& error) {
      effects_.log(overlay::Severity::info, "MQTT client {} loses its subscription to {}: {}",
                   client.session.name, protocol::quote(subscription.topic_filter), error.what());
    }
  }
  set_rights(client, rights, now.steady);
  schedule(client, now.steady);
  return &client;
}

Client* Sessions::find(const Name& name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Client& Sessions::open(const Name& name, const RightsPtr& rights) {
  const PublisherId publisher{random_.next()};
  Session session{.edge = this,
                  .publisher = publisher,
                  .rights = rights,
                  .name = protocol::quote(name.second),
                  .outbox = Outbox(options_.clients, options_.qos.minimum_pace)};
  Client& client = clients_
                       .try_emplace(publisher, std::move(session), name.second, switchboard_,
                                    intake_, connections_, counters_)
                       .first->second;
  return *(by_name_[name] = &client);
}

void Sessions::attach(Client& client, Channel& channel, Now now) {
  ++connected_;
  channel.client = &client;
  client.channel = &channel;
  client.since = now.steady;
  client.session.connection = channel.id;
  connections_.establish(channel.id);
  switchboard_.set_presence(client.session, Presence::connected);
  client.sender.handle_attached();
  client.receiver.handle_attached(channel);
  // Its password may have taken long to check.
  if (overlay::Connection* connection = connections_.find(channel.id)) {
    connection->last_heard = now.steady;
  }
  review_connection(client, now);
}

void Sessions::detach(Client& client, Now now) {
  --connected_;
  std::exchange(client.channel, nullptr)->client = nullptr;
  client.since = now.steady;
  client.session.connection = ConnectionId::none;
  client.filters.handle_detached();
  switchboard_.set_presence(client.session, Presence::away);
  review(client, now);
}

void Sessions::dismiss(Client& client, const Refusal& refusal, Now now) {
  const Channel& channel = *client.channel;
  if (Bytes* out = connections_.output_of(channel.id)) channel.encoder.disconnect(*out, refusal);
  connections_.close(channel.id, wire::CloseCause::other, refusal.cause);
  detach(client, now);
}

void Sessions::redirect(PublisherId publisher, const std::string& server, Now now) {
  Client& client = clients_.at(publisher);
  client.will.reset();
  dismiss(client, {Reason::use_another_server, "it is sent to " + server, server}, now);
}

void Sessions::end(Client& client, Now now) {
  publish_will(client, now);
  client.sender.handle_end();
  Session& session = client.session;
  switchboard_.end(session, {session.outbox.written() + 1}, false);
  schedule(client, never);
  by_name_.erase({session.rights->login().user, client.id});
  clients_.erase(PublisherId{session.publisher});
}

void Sessions::set_rights(Client& client, RightsPtr rights, Instant now) {
  switchboard_.set_rights(client.session, std::move(rights), now);
  client.sender.handle_rights_changed();
}

void Sessions::handle_reload(Now now) {
  for (auto next = clients_.begin(); next != clients_.end();) {
    Client& client = (next++)->second;
    if (RightsPtr rights = admission_.renew(client.session.rights->login())) {
      set_rights(client, std::move(rights), now.steady);
      continue;
    }
    client.will.reset();
    client.expiry = 0s;
    if (client.channel != nullptr) {
      dismiss(client, {Reason::not_authorized, "its login no longer holds"}, now);
    } else {
      end(client, now);
    }
  }
}

void Sessions::publish_wills(Now now) {
  for (auto& [publisher, client] : clients_) publish_will(client, now);
}

void Sessions::handle_confirmed(Session& session, SubscriptionId id,
                                const std::vector<std::string>& /*unreachable*/) {
  Client& client = clients_.at(session.publisher);
  client.filters.handle_confirmed(client.channel, id);
  client.sender.handle_confirmed();
}

void Sessions::handle_acknowledged(Session& session,
                                   std::span<const std::uint64_t> first_sequences) {
  Client& client = clients_.at(session.publisher);
  client.receiver.handle_admitted(client.channel, first_sequences);
}

void Sessions::handle_refused(Session& session, std::uint64_t first_sequence,
                              const Refused& refused) {
  Client& client = clients_.at(session.publisher);
  if (client.receiver.handle_unstored(client.channel, first_sequence, refused) ||
      client.channel == nullptr)
    return;
  if (Bytes* out = connections_.output_of(session.connection))
    client.sender.tell(*client.channel, *out, describe_refused(refused.reason));
  // Version 3.1.1 can refuse a message only by not acknowledging it.
  if (!client.channel->encoder.v5())
    connections_.close(session.connection, wire::CloseCause::other, refused.reason);
}

void Sessions::handle_revoked(Session& session, SubscriptionId id, const std::string& reason) {
  Client& client = clients_.at(session.publisher);
  const std::string filter = client.filters.handle_revoked(client.channel, id, reason);
  effects_.log(overlay::Severity::info, "MQTT client {} loses its subscription to {}: {}",
               session.name, protocol::quote(filter), reason);
  if (Bytes* out = connections_.output_of(session.connection)) {
    client.sender.tell(*client.channel, *out, describe_revoked(filter, reason));
  }
}

void Sessions::advance(Now now) {
  while (next_deadline() <= now.steady) review(clients_.at(reviews_.begin()->second), now);
}

void Sessions::review(Client& client, Now now) {
  if (client.channel != nullptr) {
    review_connection(client, now);
    return;
  }
  const Duration absence = now.steady - client.since;
  if (absence >= client.expiry) {
    end(client, now);
    return;
  }
  if (client.will && absence >= client.will->delay) publish_will(client, now);
  const Duration next = std::min(client.expiry, client.will ? client.will->delay : no_expiry);
  schedule(client, next == no_expiry ? never : client.since + next);
}

void Sessions::review_connection(Client& client, Now now) {
  Channel& channel = *client.channel;
  overlay::Connection* connection = connections_.find(channel.id);
  if (connection == nullptr) {
    schedule(client, never);
    return;
  }
  if (std::exchange(channel.was_paused, !connection->reading)) connection->last_heard = now.steady;
  const Instant silent_at =
      channel.keep_alive == 0s ? never : connection->last_heard + channel.keep_alive * 3 / 2;
  const Duration stuck_after = options_.clients.stuck_after;
  const Instant stuck_since = std::max(client.session.outbox.stuck_since(), client.since);
  const Instant stuck_at = std::min(stuck_since, now.steady) + stuck_after;

  if (silent_at <= now.steady) {
    dismiss(client, {Reason::keep_alive_timeout, "it was silent beyond its keep-alive"}, now);
  } else if (stuck_since < now.steady && stuck_at <= now.steady) {
    const std::string reason = fmt::format("it took nothing for {} while its buffer was full",
                                           protocol::format_duration(stuck_after));
    effects_.log(overlay::Severity::warning, "MQTT client {} is cut off: {}", client.session.name,
                 reason);
    ++counters_.clients_cut_off;
    dismiss(client, {Reason::quota_exceeded, reason}, now);
  } else {
    schedule(client, std::min(silent_at, std::max(stuck_at, now.steady + 100ms)));
  }
}

void Sessions::schedule(Client& client, Instant when) {
  reviews_.erase({std::exchange(client.review_at, when), client.session.publisher});
  if (when != never) reviews_.emplace(when, client.session.publisher);
}

}  // namespace plait::broker::mqtt
