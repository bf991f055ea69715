// What the broker keeps for one MQTT connection, as opposed to the session that it serves.
#pragma once

#include <memory>

#include "broker/mqtt/aliases.hpp"
#include "broker/mqtt/codec/decoder.hpp"
#include "broker/mqtt/codec/encoder.hpp"
#include "overlay/connections.hpp"

namespace plait::broker::mqtt {

struct Client;

struct Will {
  std::string topic;
  Bytes record;
  Duration delay;
};

/// What a CONNECT asks of its session, kept while its password is checked.
struct Greeting {
  std::string client_id;
  bool clean_start;
  Duration session_expiry;
  std::unique_ptr<Will> will{};
  /// What the client sent without waiting for the CONNACK.
  Bytes early{};
};

struct Channel {
  /// Appends the client's next small packets by `encode`, which says whether they fit.
  template <class Encode>
  void send(overlay::Connections& connections, Encode encode) const {
    if (Bytes* out = connections.output_of(id); out != nullptr && !encode(*out)) {
      connections.close(id, wire::CloseCause::limit, "an answer is over its maximum packet size");
    }
  }

  ConnectionId id;
  Decoder decoder{};
  Encoder encoder{};
  std::unique_ptr<Greeting> greeting{};
  /// Null before the CONNACK, and once the connection is being closed.
  Client* client = nullptr;

  ClientAliases client_aliases{};
  BrokerAliases broker_aliases{};
  /// Zero for none.
  Duration keep_alive{};
  /// How many unacknowledged messages the client takes.
  std::size_t receive_maximum = 0;
  /// It has gone unread for a time, so its silence says nothing.
  bool was_paused = false;
  bool owes_acknowledgements = false;
  /// The log has a line about one of its publishes that was refused.
  bool refusal_logged = false;
};

}  // namespace plait::broker::mqtt
