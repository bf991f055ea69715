#include "broker/gateways/native/gateway.hpp"

#include "broker/core/durable/named_positions.hpp"
#include "protocol/base/text.hpp"
#include "protocol/refusal.hpp"
#include "protocol/wire/frame.hpp"

namespace plait::broker::native {

namespace {

std::optional<durable::Replay> replay_in(const wire::SubscribeT& request) {
  if (request.from.empty() && request.name.empty()) return std::nullopt;
  if (!request.name.empty()) durable::check_subscription_name(request.name);
  return durable::Replay{
      .from = request.from.empty() ? protocol::Position() : protocol::Position::parse(request.from),
      .name = request.name,
      .resumed = request.resumed};
}

void write_content(const QueuedDelivery& queued, std::uint64_t serial, Bytes& out, Instant now) {
  const auto& [batch, wanted, born, trail, epoch, terms, claims, inherited, latest_of] =
      queued.arrival;
  const std::uint32_t age_us = protocol::to_micros(now - born);
  const Duration more_age = std::max(0ns, now - born - protocol::from_micros(age_us));
  std::vector<std::string> path = *trail;
  if (const std::string_view edge = batch->edge(); !edge.empty()) path.emplace(path.begin(), edge);
  protocol::begin_frame(
      out,
      wire::DeliverT{.serial = serial,
                     .provenance = batch->provenance(),
                     .present = wanted.to_wire(),
                     .targets = queued.targets,
                     .path = std::move(path),
                     .age_us = age_us,
                     .shelf_life_us = terms.timely ? protocol::to_micros(terms.shelf_life()) : 0,
                     .retained = queued.retained,
                     .place = batch->place(),
                     .more_age_us = static_cast<std::uint64_t>(more_age / 1us),
                     .tries = queued.tries},
      batch->size_of(wanted));
  batch->append_records(out, wanted);
}

routing::Steps steps_for(const protocol::Frame& frame) {
  using enum wire::Content;
  const wire::Content type = frame.content.type;
  // A packed frame holds about one small batch for every hundred bytes.
  if (type == Packed)
    return qos::Slice::per_batch * static_cast<routing::Steps>(1 + (frame.body.size() / 128));
  if (type == Settle) return qos::Slice::per_batch * (1 + (frame.encoded.size() / 1024));
  return type == Subscribe || type == Unsubscribe || type == Summary
             ? qos::Slice::per_interest(frame.encoded.size())
             : qos::Slice::per_batch;
}

/// An outbox gives out no page.
void write_content(const Spilled& /*page*/, std::uint64_t /*serial*/, Bytes& /*out*/,
                   Instant /*now*/) {}

template <class Header>
void write_content(Header header, std::uint64_t serial, Bytes& out, Instant /*now*/) {
  header.serial = serial;
  protocol::append_frame(out, header);
}

/// Appends frames for the outbox's next items, up to one write's worth. The connection must have
/// taken the frames before.
void write_frames(Outbox& outbox, Bytes& out, Instant now) {
  if (!outbox.has_unwritten()) outbox.handle_drained(now);
  const std::size_t enough = out.size() + outbox.write_size();
  while (out.size() < enough) {
    const Outbox::Item* item = outbox.take(now);
    if (item == nullptr) return;
    std::visit([&](const auto& which) { write_content(which, outbox.written(), out, now); }, *item);
  }
}

}  // namespace

Gateway::Gateway(Sessions& sessions, Authenticator& authenticator, SessionManager& manager,
                 Intake& intake, query::Gateway& queries, overlay::Overlay& overlay,
                 qos::Counters& counters, Others others)
    : sessions_(sessions),
      authenticator_(authenticator),
      manager_(manager),
      intake_(intake),
      queries_(queries),
      connections_(overlay.connections()),
      effects_(overlay.effects()),
      counters_(counters),
      others_(std::move(others)) {
  handlers_.on<wire::PublishT>(std::bind_front(&Gateway::take_publish, this));
  handlers_.on<wire::SubscribeT>(std::bind_front(&Gateway::take_subscribe, this));
  handlers_.on<wire::ConsumedT>([this](auto& consumed, Session& session, ByteView, Now now) {
    manager_.members().handle_consumed(session, consumed.serial, now.steady);
    session.outbox.consume(consumed.serial, now.steady);
    if (consumed.working) session.outbox.handle_progress(now.steady);
    if (session.outbox.has_unwritten()) connections_.wake(session.connection);
  });
  handlers_.on<wire::UnsubscribeT>([this](auto& request, Session& session, ByteView, Now) {
    manager_.unsubscribe(session, request.id, {request.serial, request.taken});
  });
  handlers_.on<wire::SettleT>([this](auto& settle, Session& session, ByteView, Now now) {
    manager_.members().handle_settle(session, settle, now.steady);
  });
  handlers_.on<wire::DemandT>([this](auto& demand, Session& session, ByteView, Now) {
    manager_.members().handle_demand(session, demand);
  });
  handlers_.on<wire::HeartbeatT>([this](auto& heartbeat, Session& session, ByteView, Now) {
    connections_.send(session.connection, heartbeat);
  });
  handlers_.on<wire::PauseT>([this](auto& pause, Session& session, ByteView, Now) {
    const Subscription* subscription = manager_.find(session, pause.id);
    if (subscription != nullptr && subscription->reader)
      subscription->reader->paused = pause.paused;
  });
}

std::size_t Gateway::handle_bytes(ConnectionId id, ByteView& bytes, qos::Slice& slice, Now now) {
  overlay::Connection& connection = *connections_.find(id);
  connection.reader.feed(bytes);
  try {
    while (!connection.closed && !slice.over()) {
      std::optional<protocol::Frame> frame = connection.reader.next();
      if (!frame) break;
      slice.spend(steps_for(*frame));
      take_frame(id, *frame, now);
    }
  } catch (const protocol::WireError& error) {
    refuse_frame(id, error);
  }
  bytes = connection.reader.take_rest();
  return connection.reader.unfinished();
}

void Gateway::refuse_frame(ConnectionId id, const protocol::WireError& error) {
  const overlay::Connection* connection = connections_.find(id);
  if (connection == nullptr) return;
  const std::string reason = protocol::printable(error.what());
  ++counters_.bad_frames;
  effects_.log(overlay::Severity::warning, "closing the connection with {}: {}", connection->remote,
               reason);
  connections_.close(id, wire::CloseCause::bad_frame, reason);
}

void Gateway::take_frame(ConnectionId id, protocol::Frame& frame, Now now) {
  overlay::Role& role = connections_.find(id)->role;
  Session* session = sessions_.find(id);
  if (const auto* close = frame.content.AsClose()) {
    if (session != nullptr) sessions_.handle_farewell(*session);
    effects_.push(overlay::Close{id, {}});
    connections_.lose(id, "the other end closed it: " + protocol::printable(close->reason));
  } else if (session != nullptr) {
    if (!handlers_.dispatch(frame.content, *session, frame.body, now))
      throw protocol::WireError(
          fmt::format("a client may not send {}", EnumNameContent(frame.content.type)));
  } else if (role == overlay::Role::client) {
    throw protocol::WireError("a frame came before the welcome");
  } else if (const auto* peer = frame.content.AsPeerHello();
             peer != nullptr || role == overlay::Role::peer) {
    if (peer != nullptr && !authenticator_.admit_broker(id, peer->name, peer->edge)) return;
    role = overlay::Role::peer;
    others_.take_link_frame(id, frame, now.steady);
  } else if (auto* hello = frame.content.AsClientHello()) {
    if (others_.is_taken(hello->publisher)) {
      throw protocol::WireError("it claims another client's session");
    }
    role = overlay::Role::client;
    sessions_.handle_hello(id, std::move(*hello), now.steady);
  } else {
    throw protocol::WireError("the first frame is not a hello");
  }
}

void Gateway::take_publish(const wire::PublishT& header, Session& session, ByteView records,
                           Now now) {
  // Without an acknowledgement, the client takes the batch to its next broker.
  if (stopping_) return;
  for (const Refused& refused :
       intake_.handle_publish(session, header, records, now, sessions_.via_of(session))) {
    sessions_.handle_refused(session, header.first_sequence, refused);
  }
  if (!session.listens() && intake_.should_pause(session))
    connections_.set_reading(session.connection, false);
}

void Gateway::take_subscribe(wire::SubscribeT& request, Session& session, ByteView /*body*/,
                             Now now) {
  if (request.id == SubscriptionId::none) throw protocol::WireError("a subscription has no id");
  Wanted wanted{.interest = {std::move(request.pattern), std::move(request.filter)},
                .group = std::move(request.group),
                .retained = !request.skip_retained,
                .latest = request.latest,
                .settles = request.settles};
  try {
    if (request.budget_us != 0)
      wanted.budget = protocol::check_budget(protocol::from_micros(request.budget_us));
    if (request.query.empty()) {
      wanted.replay = replay_in(request);
      manager_.subscribe(session, request.id, std::move(wanted), now.steady);
    } else {
      queries_.handle_subscribe(session, request, now);
    }
  } catch (const protocol::InputError& error) {
    connections_.send(
        session.connection,
        wire::SubscribedT{
            .id = request.id, .error = error.what(), .cause = protocol::Refusal::cause_of(error)});
  }
}

void Gateway::poll_output(ConnectionId id, std::size_t /*ahead*/, Bytes& out, Instant now) {
  if (Session* session = sessions_.find(id); session != nullptr && !session->muted)
    write_frames(session->outbox, out, now);
}

}  // namespace plait::broker::native
