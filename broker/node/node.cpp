#include "broker/node/node.hpp"

#include "broker/node/admin/reports.hpp"
#include "broker/node/turn.hpp"
#include "protocol/base/text.hpp"

namespace plait::broker {
namespace {

constexpr Duration drain_time = 2s;

/// The connection speaks that gateway's protocol, and no frames.
void give(Layers& layers, ConnectionId id, Gateway& gateway) {
  layers.connections.find(id)->framed = false;
  layers.unframed[id] = &gateway;
}

/// Over a limit, closes the connection just accepted or another unfinished handshake. A broker that
/// is shutting down has room for none.
void bound_connections(Layers& layers, ConnectionId id, Instant now) {
  overlay::Connections& connections = layers.connections;
  const config::ClientLimits& limits = layers.options.clients;
  const overlay::WaitingRoom& room = connections.waiting_room();
  if (layers.stop_at != never) {
    connections.close(id, wire::CloseCause::shutdown, "the broker is shutting down");
  } else if (layers.memory.overdrawn()) {
    ++layers.counters.connections_refused;
    const std::string reason =
        fmt::format("the broker has its limit of {} MiB of memory", layers.memory.limit() / MiB);
    layers.authenticator.log_refusal(*connections.find(id), reason, now);
    connections.close(id, wire::CloseCause::limit, reason);
  } else if (const bool full = connections.size() > limits.connections;
             full || room.size() > limits.handshakes) {
    qos::Counters& counters = layers.counters;
    ++(room.first_to_go() == id ? counters.connections_refused : counters.handshakes_displaced);
    const std::string reason = fmt::format("the broker has its limit of {} {}",
                                           full ? limits.connections : limits.handshakes,
                                           full ? "connections" : "unfinished handshakes");
    layers.authenticator.log_refusal(*connections.find(room.first_to_go()), reason, now);
    connections.close(room.first_to_go(), wire::CloseCause::limit, reason);
  }
}

/// The connection holds `bytes` of an incomplete frame or packet, and is closed if all together
/// hold too many. A client that is only between two reads of a small message is spared.
void bound_unfinished(Layers& layers, ConnectionId id, std::size_t bytes) {
  overlay::Connection* connection = layers.connections.find(id);
  // One frame of the largest size always has room.
  const std::size_t affordable =
      layers.memory.crowded() ? layers.memory.limit() / 16 : layers.memory.limit() / 4;
  const std::size_t limit = std::min(layers.options.clients.unfinished_input,
                                     std::max(affordable, protocol::max_frame_size));
  if (connection == nullptr) return;
  if (layers.connections.set_unfinished_input(*connection, bytes) <= limit || bytes <= 64 * KiB)
    return;
  const std::string reason =
      fmt::format("the broker has its limit of {} bytes of unfinished input", limit);
  ++layers.counters.clients_cut_off;
  layers.authenticator.log_refusal(*connection, reason, connection->last_heard);
  layers.connections.close(id, wire::CloseCause::limit, reason);
}

}  // namespace

Node::Node(config::NodeOptions options, std::uint64_t seed, Now now,
           std::optional<store::Contents> contents)
    : layers_(std::make_unique<Layers>(std::move(options), seed, now, std::move(contents))),
      turn_(std::make_unique<Turn>(*layers_, now.steady)) {
  layers_->host.shared_memory = layers_->memory.limit();
  layers_->host.skews().measured = std::bind_front(&admin::Skews::of, &layers_->skews);
  update_lanes(*layers_);
  layers_->peers.resume(now.steady);
  layers_->pages.handle_restored();
  layers_->durable.handle_restored();
  if (layers_->peers.inherited_store()) layers_->mqtt_sessions.cancel_wills();
}

Node::~Node() = default;

ConnectionId Node::handle_accept(std::string_view remote, Now now, Dialect dialect) {
  overlay::Connections& connections = layers_->connections;
  const ConnectionId id = connections.accept(protocol::printable(remote), now.steady);
  if (dialect != Dialect::native) give(*layers_, id, layers_->mqtt);
  if (dialect == Dialect::mqtt_on_web_socket) layers_->mqtt.handle_web_socket(id);
  bound_connections(*layers_, id, now.steady);
  layers_->handlers.take_events(now);
  return id;
}

void Node::handle_certificate(ConnectionId id, overlay::Certificate certificate) {
  if (overlay::Connection* connection = layers_->connections.find(id)) {
    connection->certificate = std::make_unique<overlay::Certificate>(std::move(certificate));
  }
}

void Node::handle_password(ConnectionId id, bool verified, Now now) {
  if (const auto verdict = layers_->authenticator.finish(id, verified))
    layers_->gateway_of(id).handle_verdict(id, *verdict, now);
  layers_->handlers.take_events(now);
}

void Node::handle_turn(Duration took, Duration worked) {
  layers_->turns.add(worked);
  layers_->offload.handle_turn(took);
}

bool Node::handle_memory(std::size_t bytes) {
  layers_->memory.handle_measurement(bytes);
  return layers_->memory.tight();
}

void Node::handle_written(ConnectionId id, Instant now) {
  layers_->gateway_of(id).handle_written(id, now);
}

void Node::advertise(const std::string& address, const std::string& mqtt_address, Instant now) {
  qos::OffloadOptions& options = layers_->options.offload;
  if (options.address.empty()) options.address = address;
  if (options.mqtt_address.empty()) options.mqtt_address = mqtt_address;
  layers_->offload.handle_settings(now);
}

void Node::reload(config::NodeOptions options, Now now) {
  Layers& layers = *layers_;
  layers.options.access = std::move(options.access);
  layers.options.expiries = std::move(options.expiries);
  for (Gateway* gateway : layers.gateways) gateway->handle_reload(now);
  layers.edges.handle_reload(now.steady);
  layers.offload.handle_settings(now.steady);
  layers.options.overlay.peers = std::move(options.overlay.peers);
  layers.overlay.dialler().set_peers(layers.options.overlay.peers, now.steady);
  layers.options.qos.policies = std::move(options.qos.policies);
  layers.lanes_basis.reset();
  layers.handlers.take_events(now);
}

void Node::handle_connected(ConnectionId connection, Now /*now*/) {
  layers_->overlay.handle_connected(connection);
}

void Node::handle_call(ConnectionId id, http::Call call, Now now) {
  if (layers_->connections.find(id) != nullptr) {
    give(*layers_, id, layers_->http);
    layers_->http.handle_call(id, std::move(call), now);
  }
  layers_->handlers.take_events(now);
}

void Node::handle_bytes(ConnectionId id, ByteView bytes, Now now) {
  while (!handle_some(id, bytes, now)) {
  }
}

bool Node::handle_some(ConnectionId id, ByteView& bytes, Now now) {
  overlay::Connection* connection = layers_->connections.find(id);
  if (connection == nullptr) return true;
  turn_->notice_stall(now.steady);
  connection->last_heard = now.steady;
  const std::size_t size = bytes.size();
  qos::Slice slice;
  const std::size_t unfinished = layers_->gateway_of(id).handle_bytes(id, bytes, slice, now);
  if (!slice.over()) layers_->offload.count_system_call();
  connection->bytes_received += slice.over() ? size - bytes.size() : size;
  if (connection->role != overlay::Role::peer) bound_unfinished(*layers_, id, unfinished);
  layers_->handlers.take_events(now);
  return !slice.over();
}

void Node::handle_datagram(ConnectionId id, ByteView packet, Instant arrived, Now now) {
  if (!is_link(id)) return;
  turn_->notice_stall(now.steady);
  // The shell reads a turn's datagrams together.
  if (!std::exchange(had_datagrams_, true)) layers_->offload.count_system_call();
  try {
    layers_->handlers.take_datagram(id, packet, arrived, now.steady);
  } catch (const protocol::WireError& error) {
    layers_->native.refuse_frame(id, error);
  }
  layers_->handlers.take_events(now);
}

bool Node::is_link(ConnectionId id) const {
  const overlay::Connection* connection = layers_->connections.find(id);
  return connection != nullptr && connection->role == overlay::Role::peer;
}

void Node::handle_closed(ConnectionId connection, std::string_view reason, Now now) {
  layers_->connections.lose(connection, protocol::printable(reason));
  layers_->handlers.take_events(now);
}

void Node::handle_shutdown(Now now) {
  layers_->stop_at = std::min(layers_->stop_at, now.steady + drain_time);
  layers_->load.stopping = true;
  layers_->edges.handle_shutdown();
  if (layers_->uplink) layers_->uplink->handle_shutdown();
  for (Gateway* gateway : layers_->gateways) gateway->handle_shutdown(now);
}

void Node::advance(Now now) {
  had_datagrams_ = false;
  turn_->run(now);
}

Instant Node::next_deadline() const {
  return turn_->next_deadline();
}

bool Node::finished() const {
  return turn_->finished() && layers_->storage.settled();
}

std::optional<overlay::Effect> Node::poll_effect() {
  std::optional<overlay::Effect> effect = layers_->effects.pop();
  if (effect && std::holds_alternative<overlay::Datagrams>(*effect))
    layers_->offload.count_system_call();
  return effect;
}

std::vector<CheckPassword> Node::poll_password_checks() {
  return layers_->authenticator.take_checks();
}

void Node::poll_output(ConnectionId id, Bytes& out, Now now) {
  overlay::Connection* connection = layers_->connections.find(id);
  if (connection == nullptr) return;
  const std::size_t before = out.size();
  out += std::exchange(connection->output, {});
  if (connection->role == overlay::Role::peer) {
    const std::size_t ahead = out.size() - before;
    if (!layers_->edges.poll_output(id, ahead, out, now.steady))
      layers_->forwarder.poll_output(id, ahead, out, now.steady);
  } else {
    layers_->gateway_of(id).poll_output(id, out.size() - before, out, now.steady);
  }
  connection->bytes_sent += out.size() - before;
  connection->awake = out.size() > before;
  if (connection->awake) layers_->offload.count_system_call();
}

void Node::provide_spill(query_layer::OpenSpill open) {
  layers_->host.dataflow().open_spill = std::move(open);
}

query_layer::TaskPtr Node::poll_task(Instant now) {
  return layers_->host.dataflow().poll_task(now);
}

void Node::handle_task(query_layer::TaskPtr task, Duration took, Instant now) {
  layers_->offload.count_task(took);
  layers_->host.dataflow().finish(std::move(task), took, now);
}

std::unique_ptr<store::Job> Node::poll_job(Instant now) {
  return layers_->storage.poll(now);
}

void Node::handle_job(std::unique_ptr<store::Job> job, Instant now) {
  layers_->storage.finish(std::move(job), now);
}

std::string Node::status(Now now) {
  return admin::status_report(*layers_, now.steady);
}

std::string Node::unreadiness() const {
  return admin::unreadiness(*layers_);
}

}  // namespace plait::broker
