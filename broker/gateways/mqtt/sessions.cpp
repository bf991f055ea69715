#include "broker/gateways/mqtt/sessions.hpp"

#include "broker/gateways/mqtt/notices.hpp"
#include "protocol/base/text.hpp"
#include "protocol/base/units.hpp"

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

/// A session has a publisher for each incarnation of its broker and for each will. They share these
/// bits, by which No Local knows them.
constexpr std::uint64_t session_bits = 0xFFFF'FFFF'0000'0000;
/// The most that a Gate is filled with, for one client.
constexpr std::size_t gate_size = 192 * KiB;

}  // namespace

void Sessions::welcome(Channel& channel, Greeting& greeting, const RightsPtr& rights, Now now) {
  if (greeting.will && !rights->allows(Action::publish, greeting.will->topic())) {
    throw Violation(Reason::not_authorized,
                    "its will: " + rights->denial(Action::publish, greeting.will->topic()));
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

  if (greeting.session_expiry > 0s && lists_.saves.failing()) {
    throw Violation(Reason::server_unavailable, "the broker cannot write to its store");
  }
  const bool was_stored = find(name) != nullptr && find(name)->session.stored;
  if (Client* old = find(name); old != nullptr && old->channel != nullptr) {
    dismiss(*old, {Reason::taken_over, "another connection took its session over"}, now);
  }
  if (Client* old = find(name); old != nullptr && greeting.clean_start) end(*old, now);
  Client* const resumed = find(name);
  Client& client = resumed != nullptr ? *resumed : open(name, rights, random_.next());
  if (resumed != nullptr) set_rights(client, rights, now.steady);
  wills_.withdraw(name);
  client.will = std::move(greeting.will);
  if (client.will)
    client.will->publisher = publisher_for(static_cast<std::uint64_t>(client.session.publisher));
  set_expiry(client, greeting.session_expiry);
  if (lists_.saves.stored() && (was_stored || client.session.stored || client.will)) {
    client.unsaved.insist();
    // A broken disk keeps out no client that has only a will to store.
    if (!lists_.saves.failing()) channel.gate = std::make_unique<Gate>();
  }
  channel.send(connections_, [&](Bytes& out) {
    return channel.encoder.accept(out, resumed != nullptr, properties);
  });
  attach(client, channel, now);
}

Client* Sessions::restore(Stored stored, Now now) {
  const stored::SessionT& record = stored.record;
  const RightsPtr rights = authenticator_.renew(from_record(record.login));
  const Name name{record.login->user, record.client_id};
  if (!rights || find(name) != nullptr) return nullptr;
  Client& client = open(name, rights, stored.key);
  Outbox& outbox = client.session.outbox;
  set_expiry(client, std::chrono::seconds(record.expiry_s));
  client.since = stored.left;
  client.will = Will::from_record(record.will);
  client.session.presence = Presence::away;
  outbox.set_away(true);
  client.filters.restore(record);
  client.sender.restore(record, std::move(stored.queue), now.steady);
  client.receiver.restore(record);
  for (const auto& [id, subscription] : stored.subscriptions) {
    try {
      client.filters.restore(id, subscription, now.steady);
      if (stored.incomplete && subscription.qos > 0)
        outbox.add(wire::GapT{.subscription = id, .cause = wire::GapCause::session_lost},
                   now.steady);
    } catch (const protocol::InputError& error) {
      effects_.log(overlay::Severity::info, "MQTT client {} loses its subscription to {}: {}",
                   client.session.name, protocol::quote(subscription.topic_filter), error.what());
      client.unsaved.require(id);
      tell(client, describe_revoked(subscription.topic_filter, error.what()));
    }
  }
  for (const wire::GapT& gap : stored.gaps) outbox.add(gap, now.steady);
  manager_.set_presence(client.session, Presence::away);
  if (stored.incomplete) {
    ++counters_.dropped_for_client;
    effects_.log(overlay::Severity::warning,
                 "MQTT client {} has lost the queued messages for which the store had no room",
                 client.session.name);
  }
  // Its absence counts from this start, however many follow.
  if (record.connected) client.unsaved.suggest();
  set_rights(client, rights, now.steady);
  schedule(client, now.steady);
  return &client;
}

Client* Sessions::find(PublisherId publisher) {
  const auto found = clients_.find(publisher);
  return found == clients_.end() ? nullptr : &found->second;
}

PublisherId Sessions::publisher_for(std::uint64_t key) {
  return PublisherId{(key & session_bits) | (random_.next() & ~session_bits)};
}

void Sessions::set_expiry(Client& client, Duration expiry) const {
  client.expiry = expiry;
  client.unsaved.require();
  client.session.stored = lists_.saves.stored() && expiry > 0s;
  client.session.outbox.watch(client.session.stored
                                  ? std::function<void()>([&client] { client.unsaved.require(); })
                                  : nullptr);
}

void Sessions::cancel_will(Client& client) {
  if (std::exchange(client.will, nullptr)) client.unsaved.insist();
}

void Sessions::cancel_wills() {
  for (auto& [publisher, client] : clients_) cancel_will(client);
}

void Sessions::publish_will(Client& client, Now now) {
  if (!client.will) return;
  wills_.publish(client.id, client.session.rights, *client.will, now);
  cancel_will(client);
}

void Sessions::tell(Client& client, std::string notice) {
  if (client.channel == nullptr) {
    client.filters.keep_notice(std::move(notice));
  } else if (Bytes* out = client.channel->output(connections_)) {
    client.sender.tell(*client.channel, *out, notice);
  }
}

Client* Sessions::find(const Name& name) {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

Client& Sessions::open(const Name& name, const RightsPtr& rights, std::uint64_t key) {
  const PublisherId publisher = publisher_for(key);
  Session session{.listener = this,
                  .publisher = publisher,
                  .rights = rights,
                  .name = protocol::quote(name.second),
                  .outbox = manager_.make_outbox(),
                  .honours_expiry = true,
                  .acknowledges = true,
                  .own_bits = session_bits};
  Client& client = clients_
                       .try_emplace(publisher, std::move(session), name.second, lists_, manager_,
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
  if (channel.keep_alive > 0s) effects_.push(overlay::KeptAlive{channel.id});
  client.session.max_in_flight = static_cast<std::uint16_t>(channel.receive_maximum);
  manager_.set_presence(client.session, Presence::connected);
  client.sender.handle_attached();
  client.receiver.handle_attached(channel);
  for (std::string& notice : client.filters.take_kept_notices()) tell(client, std::move(notice));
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
  client.receiver.handle_detached();
  client.sender.handle_detached();
  client.unsaved.suggest();
  manager_.set_presence(client.session, Presence::away);
  review(client, now);
}

void Sessions::dismiss(Client& client, const Refusal& refusal, Now now) {
  const Channel& channel = *client.channel;
  channel.say_farewell(connections_, refusal);
  connections_.close(channel.id, wire::CloseCause::other, refusal.cause);
  detach(client, now);
}

void Sessions::redirect(PublisherId publisher, const std::string& server, Now now) {
  Client& client = clients_.at(publisher);
  cancel_will(client);
  dismiss(client, {Reason::use_another_server, "it is sent to " + server, server}, now);
}

void Sessions::end(Client& client, Now now) {
  client.receiver.handle_end(now);
  publish_will(client, now);
  client.unsaved.require();
  client.sender.handle_end();
  Session& session = client.session;
  manager_.end(session, {session.outbox.written() + 1}, false);
  client.filters.handle_end();
  schedule(client, never);
  by_name_.erase({session.rights->login().user, client.id});
  clients_.erase(PublisherId{session.publisher});
}

void Sessions::set_rights(Client& client, RightsPtr rights, Instant now) {
  manager_.set_rights(client.session, std::move(rights), now);
  client.sender.handle_rights_changed();
}

void Sessions::handle_reload(Now now) {
  for (auto next = clients_.begin(); next != clients_.end();) {
    Client& client = (next++)->second;
    if (RightsPtr rights = authenticator_.renew(client.session.rights->login())) {
      set_rights(client, std::move(rights), now.steady);
      continue;
    }
    cancel_will(client);
    set_expiry(client, 0s);
    if (client.channel != nullptr) {
      dismiss(client, {Reason::not_authorized, "its login no longer holds"}, now);
    } else {
      end(client, now);
    }
  }
}

void Sessions::publish_wills(Now now) {
  for (auto& [publisher, client] : clients_) {
    if (client.will && (!client.session.stored || client.will->delay == 0s))
      publish_will(client, now);
  }
}

void Sessions::handle_confirmed(Session& session, SubscriptionId id,
                                const std::vector<std::string>& unreachable) {
  Client& client = clients_.at(session.publisher);
  const FilterTable::Entry& entry = *client.filters.find(id);
  const bool partial = !entry.confirmed && !unreachable.empty();
  client.filters.handle_confirmed(client.channel, id);
  if (partial) tell(client, describe_partial(entry.filter, unreachable));
  client.sender.handle_confirmed();
}

void Sessions::handle_acknowledged(Session& session,
                                   std::span<const std::uint64_t> first_sequences) {
  Client& client = clients_.at(session.publisher);
  client.receiver.handle_admitted(client.channel, first_sequences);
  handle_received(client);
}

void Sessions::handle_refused(Session& session, std::uint64_t first_sequence,
                              const Refused& refused) {
  Client& client = clients_.at(session.publisher);
  client.receiver.handle_unstored(client.channel, first_sequence, refused);
  handle_received(client);
}

void Sessions::handle_received(Client& client) {
  Channel* channel = client.channel;
  if (channel == nullptr) return;
  if (channel->closing) lists_.waiting.insert(client.session.publisher);
  const std::unique_ptr<Refusal> untold = client.receiver.take_untold();
  if (!untold) return;
  if (!std::exchange(channel->refusal_logged, true)) {
    effects_.log(overlay::Severity::warning, "dropping a publish of MQTT client {}: {}",
                 client.session.name, untold->cause);
  }
  tell(client, describe_refused(untold->cause));
}

void Sessions::write(Client& client, Bytes& out, Instant now) {
  Channel& channel = *client.channel;
  if (Gate* gate = channel.gate.get()) {
    if (gate->size() + out.size() < gate_size && !channel.closing)
      client.sender.write(channel, gate->input(), now);
    gate->release(client.unsaved, out);
    if (gate->size() == 0 && !client.session.stored) channel.gate.reset();
  } else {
    client.sender.write(channel, out, now);
  }
  const bool owes = client.sender.in_flight();
  if (std::exchange(channel.owes_acknowledgements, owes) != owes) client.receiver.pace(channel);
}

void Sessions::handle_revoked(Session& session, SubscriptionId id, const std::string& reason) {
  Client& client = clients_.at(session.publisher);
  const std::string filter = client.filters.handle_revoked(client.channel, id, reason);
  effects_.log(overlay::Severity::info, "MQTT client {} loses its subscription to {}: {}",
               session.name, protocol::quote(filter), reason);
  tell(client, describe_revoked(filter, reason));
}

bool Sessions::handle_field_notice(Session& session, const wire::FieldNoticeT& notice) {
  Client& client = clients_.at(session.publisher);
  if (const FilterTable::Entry* entry = client.filters.find(notice.subscription)) {
    for (std::string& text : describe(entry->filter, notice)) tell(client, std::move(text));
  }
  return true;
}

void Sessions::advance(Now now) {
  for (const PublisherId publisher : lists_.waiting) {
    Client* client = find(publisher);
    if (client == nullptr) continue;
    client->receiver.advance(client->channel, now);
    handle_received(*client);
  }
  while (const auto publisher = reviews_.pop(now.steady)) review(clients_.at(*publisher), now);
}

void Sessions::end_turn(Instant now) {
  std::erase_if(lists_.waiting, [&](PublisherId publisher) {
    Client* client = find(publisher);
    if (client == nullptr) return true;
    Channel* channel = client->channel;
    overlay::Connection* connection = channel != nullptr ? connections_.find(channel->id) : nullptr;
    if (connection == nullptr)
      return !client->receiver.holds_batches() && client->unsaved.reached(client->unsaved.point());
    if (channel->gate) write(*client, connection->output, now);
    if (!connection->output.empty()) connections_.wake(channel->id);
    const bool waits =
        client->receiver.holds_batches() || !client->unsaved.reached(client->unsaved.point());
    if (!channel->closing) return !waits;
    if (client->receiver.owes_receipts() || (channel->gate && channel->gate->size() > 0))
      return false;
    connections_.close(channel->id, wire::CloseCause::other, *channel->closing);
    return false;
  });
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
  if (client.will && absence >= client.will->delay) {
    // The client's last publishes come first.
    if (client.receiver.holds_batches()) return schedule(client, now.steady + 10ms);
    publish_will(client, now);
  }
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
  const Duration stuck_after = options_.qos.stuck_after;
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

}  // namespace plait::broker::mqtt
