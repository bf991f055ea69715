#include "broker/gateways/mqtt/gateway.hpp"

namespace plait::broker::mqtt {
namespace {

/// Version 3.1.1 has no way to say how many messages a client takes unacknowledged.
constexpr std::size_t receive_maximum_311 = 1024;
/// The shell stops reading while a password is checked, so it has never read as much.
constexpr routing::Steps steps_per_publish = 2;
constexpr std::size_t max_early_size = 1 * MiB;

Duration seconds_in(const PropertyList& properties, PropertyId id) {
  return std::chrono::seconds(properties.number(id).value_or(0));
}

std::unique_ptr<Will> read_will(const Publish& will) {
  BatchBuilder builder;
  if (const std::optional<Refusal> refusal = builder.add(will.topic, will)) {
    throw Violation(refusal->reason, "its will: " + refusal->cause);
  }
  return std::make_unique<Will>(
      Will{Bytes(builder.records()), seconds_in(will.properties, PropertyId::will_delay)});
}

}  // namespace

template <class Step>
void Gateway::guard(Channel& channel, Now now, Step step) {
  std::optional<Refusal> refusal;
  try {
    step();
  } catch (const Violation& violation) {
    refusal = Refusal{violation.reason(), violation.what()};
  }
  if (channel.client != nullptr) flush(channel, now);
  if (refusal) reject(channel, *refusal, now);
}

std::size_t Gateway::handle_bytes(ConnectionId id, ByteView& bytes, qos::Slice& slice, Now now) {
  Channel& channel = channels_.try_emplace(id, Channel{id}).first->second;
  guard(channel, now, [&] { read(channel, bytes, slice, now); });
  return channel.decoder.unfinished();
}

void Gateway::read(Channel& channel, ByteView& bytes, qos::Slice& slice, Now now) {
  const overlay::Connection* connection = connections_.find(channel.id);
  while (connection != nullptr && !connection->closed && !slice.over()) {
    if (Client* client = channel.client; client != nullptr && client->filters.has_request()) {
      client->filters.serve(channel, slice, std::bind_front(&Sender::handle_left, &client->sender),
                            now.steady);
      continue;
    }
    if (channel.greeting) {
      channel.greeting->early += bytes;
      if (channel.greeting->early.size() <= max_early_size) return;
      throw Violation(Reason::quota_exceeded, "it sent too much before the CONNACK");
    }
    const std::optional<Packet> packet = channel.decoder.next(bytes);
    if (!packet) return;
    slice.spend(std::holds_alternative<Publish>(*packet) ? steps_per_publish
                                                         : qos::Slice::per_batch / 2);
    std::visit([&](const auto& which) { take(channel, which, now); }, *packet);
  }
}

void Gateway::reject(Channel& channel, const Refusal& refusal, Now now) {
  const Reason reason = refusal.reason;
  if (reason == Reason::malformed_packet || reason == Reason::protocol_error)
    ++counters_.bad_frames;
  if (const overlay::Connection* connection = connections_.find(channel.id)) {
    effects_.log(overlay::Severity::warning, "closing the MQTT connection with {}: {}",
                 connection->remote, refusal.cause);
  }
  if (channel.client != nullptr) {
    sessions_.dismiss(*channel.client, refusal, now);
    return;
  }
  if (Bytes* out = connections_.output_of(channel.id)) {
    // A CONNECT that was malformed has not yet set the version.
    const Version version = channel.decoder.version().value_or(Version::v311);
    (channel.encoder.v5() ? channel.encoder : Encoder(version)).refuse(*out, refusal);
  }
  connections_.close(channel.id, wire::CloseCause::other, refusal.cause);
}

void Gateway::take(Channel& channel, const Connect& packet, Now now) {
  const PropertyList& properties = packet.properties;
  channel.encoder = Encoder(*channel.decoder.version(), properties);
  const bool v5 = channel.encoder.v5();
  if (properties.has(PropertyId::authentication_method)) {
    throw Violation(Reason::bad_authentication_method,
                    "this broker takes certificates and passwords, and no other method");
  }
  if (!v5 && packet.client_id.empty() && !packet.clean_start) {
    throw Violation(Reason::bad_client_id, "a session that is to last needs a client identifier");
  }
  channel.keep_alive = std::chrono::seconds(packet.keep_alive);
  channel.receive_maximum =
      v5 ? properties.number(PropertyId::receive_maximum).value_or(0xFFFF) : receive_maximum_311;
  channel.broker_aliases =
      BrokerAliases(properties.number(PropertyId::topic_alias_maximum).value_or(0));
  channel.greeting = std::make_unique<Greeting>(Greeting{
      .client_id = std::string(packet.client_id),
      .clean_start = packet.clean_start,
      .session_expiry =
          v5 || packet.clean_start ? seconds_in(properties, PropertyId::session_expiry) : no_expiry,
      .will = packet.will ? read_will(*packet.will) : nullptr});
  const auto verdict =
      authenticator_.begin(channel.id, packet.user.value_or(""), packet.password.value_or(""));
  if (verdict) admit(channel, *verdict, now);
}

void Gateway::handle_verdict(ConnectionId id, const Authenticator::Verdict& verdict, Now now) {
  const auto found = channels_.find(id);
  if (found == channels_.end()) return;
  Channel& channel = found->second;
  guard(channel, now, [&] {
    const Bytes early = std::move(channel.greeting->early);
    admit(channel, verdict, now);
    ByteView rest = early;
    for (bool done = false; !done;) {
      qos::Slice slice;
      read(channel, rest, slice, now);
      done = !slice.over();
    }
  });
}

void Gateway::admit(Channel& channel, const Authenticator::Verdict& verdict, Now now) {
  const std::unique_ptr<Greeting> greeting = std::move(channel.greeting);
  if (stopping_) throw Violation(Reason::server_unavailable, "the broker is shutting down");
  if (verdict.rights) {
    sessions_.welcome(channel, *greeting, verdict.rights, now);
    return;
  }
  // The Authenticator has logged it, within its limit.
  const Reason reason = verdict.wrong_password ? Reason::bad_credentials : Reason::not_authorized;
  if (Bytes* out = connections_.output_of(channel.id)) {
    channel.encoder.refuse(*out, {reason, verdict.refusal});
  }
  connections_.close(channel.id, wire::CloseCause::not_authorized, verdict.refusal);
}

void Gateway::take(Channel& channel, const Publish& packet, Now now) {
  if (stopping_) return;
  Receiver& receiver = channel.client->receiver;
  const bool alone = receiver.goes_alone(packet);
  if (alone) flush(channel, now);
  receiver.handle_publish(channel, packet, builder_);
  if (alone || builder_.full()) flush(channel, now);
}

/// At QoS 0, reading is all that a client does with a message.
void Gateway::handle_written(ConnectionId id, Instant now) {
  const auto found = channels_.find(id);
  Client* client = found == channels_.end() ? nullptr : found->second.client;
  if (client != nullptr && !client->sender.in_flight()) client->session.outbox.handle_progress(now);
}

void Gateway::flush(Channel& channel, Now now) {
  channel.client->receiver.flush(channel, builder_, now);
  sessions_.handle_received(*channel.client);
}

/// A client expects what it published to have happened before its next request.
void Gateway::let_publishes_pass(Channel& channel, Now now) {
  flush(channel, now);
  if (!channel.client->receiver.idle() && readiness_.ready()) intake_.admit(now);
}

void Gateway::take(Channel& channel, Acknowledgement packet, Now now) {
  if (packet.type == PacketType::pubrel) {
    channel.client->receiver.handle_release(channel, packet.id);
  } else {
    channel.client->sender.handle_acknowledgement(channel, packet, now.steady);
  }
}

void Gateway::take(Channel& channel, const Subscribe& packet, Now now) {
  let_publishes_pass(channel, now);
  channel.client->filters.handle_subscribe(packet, now.wall);
}

void Gateway::take(Channel& channel, const Unsubscribe& packet, Now now) {
  flush(channel, now);
  channel.client->filters.handle_unsubscribe(packet);
}

void Gateway::take(Channel& channel, Ping /*packet*/, Now /*now*/) {
  channel.send(connections_, [&](Bytes& out) { return channel.encoder.pong(out); });
}

void Gateway::take(Channel& channel, const Disconnect& packet, Now now) {
  Client& client = *channel.client;
  if (packet.properties.has(PropertyId::session_expiry)) {
    const Duration expiry = seconds_in(packet.properties, PropertyId::session_expiry);
    if (client.expiry == 0s && expiry > 0s) {
      throw Violation(Reason::protocol_error, "a DISCONNECT cannot make a session last");
    }
    sessions_.set_expiry(client, expiry);
  }
  if (packet.reason == Reason::success) sessions_.cancel_will(client);
  flush(channel, now);
  connections_.close(channel.id, wire::CloseCause::other, "the client disconnected");
  sessions_.detach(client, now);
}

void Gateway::handle_closed(ConnectionId id, Now now) {
  const auto found = channels_.find(id);
  if (found == channels_.end()) return;
  if (Client* client = found->second.client) sessions_.detach(*client, now);
  channels_.erase(found);
}

void Gateway::poll_output(ConnectionId id, std::size_t /*ahead*/, Bytes& out, Instant now) {
  const auto found = channels_.find(id);
  if (found == channels_.end() || found->second.client == nullptr) return;
  sessions_.write(*found->second.client, out, now);
}

void Gateway::handle_shutdown(Now now) {
  stopping_ = true;
  sessions_.publish_wills(now);
}

bool Gateway::flushed() const {
  return std::ranges::all_of(channels_, [](const auto& entry) {
    const Channel& channel = entry.second;
    return channel.client == nullptr ||
           (channel.client->sender.delivered() && channel.client->receiver.idle() &&
            (!channel.gate || channel.gate->size() == 0));
  });
}

void Gateway::say_farewell() {
  for (const auto& [id, channel] : channels_) {
    if (channel.client != nullptr)
      channel.say_farewell(connections_, {Reason::shutting_down, "the broker is shutting down"});
  }
}

}  // namespace plait::broker::mqtt
