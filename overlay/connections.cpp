#include "overlay/connections.hpp"

#include "protocol/base/units.hpp"

namespace plait::overlay {

ConnectionId Connections::open(std::string remote, Instant now) {
  const ConnectionId id = effects_.new_connection();
  table_.emplace(
      id, std::make_unique<Connection>(Connection{.remote = std::move(remote), .last_heard = now}));
  handshakes_.set(id, now + handshake_timeout_);
  return id;
}

ConnectionId Connections::accept(std::string remote, Instant now) {
  const ConnectionId id = open(std::move(remote), now);
  waiting_room_.enter(id, find(id)->remote);
  return id;
}

void Connections::establish(ConnectionId id) {
  if (Connection* connection = find(id)) {
    handshakes_.set(id, never);
    waiting_room_.leave(id, connection->remote);
    connection->reader.set_limit(protocol::max_frame_size);
  }
}

Connection* Connections::find(ConnectionId id) const {
  const auto found = table_.find(id);
  return found == table_.end() || found->second->closed ? nullptr : found->second.get();
}

Bytes* Connections::output_of(ConnectionId id) {
  Connection* connection = find(id);
  if (connection == nullptr) return nullptr;
  if (connection->output.size() > max_output) {
    const std::string reason =
        fmt::format("it has left {} MiB of answers unread", max_output / MiB);
    effects_.log(Severity::warning, "closing the connection with {}: {}", connection->remote,
                 reason);
    close(id, wire::CloseCause::slow_consumer, reason);
    return nullptr;
  }
  wake(id);
  return &connection->output;
}

void Connections::send_encoded(ConnectionId id, ByteView frame) {
  if (Bytes* out = output_of(id)) *out += frame;
}

void Connections::wake(ConnectionId id) {
  Connection* connection = find(id);
  if (connection != nullptr && !std::exchange(connection->awake, true)) effects_.push(Writable{id});
}

void Connections::set_reading(ConnectionId id, bool on) {
  Connection* connection = find(id);
  if (connection != nullptr && std::exchange(connection->reading, on) != on) {
    effects_.push(Reading{id, on});
  }
}

void Connections::close(ConnectionId id, wire::CloseCause cause, std::string reason) {
  Connection* connection = find(id);
  if (connection == nullptr) return;
  Bytes farewell = std::move(connection->output);
  if (connection->framed) {
    protocol::append_frame(farewell, wire::CloseT{.cause = cause, .reason = reason});
  }
  effects_.push(Close{id, std::move(farewell)});
  lose(id, std::move(reason));
}

void Connections::close_all(wire::CloseCause cause, const std::string& reason) {
  for (const auto& [id, connection] : table_) close(id, cause, reason);
}

void Connections::lose(ConnectionId id, std::string reason) {
  if (Connection* connection = find(id)) {
    connection->closed = true;
    handshakes_.set(id, never);
    set_unfinished_input(*connection, 0);
    waiting_room_.leave(id, connection->remote);
    closed_.push_back({id, std::move(reason)});
  }
}

std::optional<Closed> Connections::pop_closed() {
  if (closed_.empty()) return std::nullopt;
  Closed closed = std::move(closed_.front());
  closed_.pop_front();
  table_.erase(closed.connection);
  return closed;
}

void Connections::advance(Instant now) {
  while (const std::optional<ConnectionId> id = handshakes_.pop(now)) {
    close(*id, wire::CloseCause::timeout,
          fmt::format("no handshake within {}", protocol::format_duration(handshake_timeout_)));
  }
}

std::optional<std::uint16_t> agree_version(Connections& connections, ConnectionId id,
                                           Versions offered, Versions spoken) {
  const std::uint16_t version = std::min(offered.newest, spoken.newest);
  if (version >= std::max(offered.oldest, spoken.oldest)) return version;
  const auto named = [](Versions range) {
    return range.oldest == range.newest
               ? fmt::format("version {}", range.oldest)
               : fmt::format("versions {} to {}", range.oldest, range.newest);
  };
  connections.close(id, wire::CloseCause::version,
                    fmt::format("no common protocol version: {} offered, {} spoken", named(offered),
                                named(spoken)));
  return std::nullopt;
}

}  // namespace plait::overlay
