// The settings of the overlay layer.
#pragma once

#include <string>
#include <vector>

#include "protocol/base/address.hpp"
#include "protocol/base/time.hpp"
#include "protocol/base/units.hpp"

namespace plait::overlay {

struct PeerOptions {
  std::string name;
  protocol::Address address;
  /// A ceiling, for both directions.
  protocol::Bandwidth bandwidth;
  bool datagrams = true;
  bool compress = false;
};

struct Options {
  std::string name = "local";
  std::string site;
  /// The brokers that this one dials.
  std::vector<PeerOptions> peers;
  /// It is outside link state, and its peers are its hubs.
  bool edge = false;
  /// Other brokers' paths may lead through it.
  bool transit = true;

  /// A link is down after this long without a byte.
  Duration down_after = 4s;
  /// For dialling and for the handshake, of brokers and clients alike.
  Duration handshake_timeout = 10s;
  /// How long a starting broker holds publishes and confirmations for a neighbour that has not
  /// turned up. Once one is linking, it waits up to `down_after` longer for the summaries.
  Duration join_wait = 1500ms;
  /// How long queries and shared groups wait for an unreachable broker.
  Duration forget_after = 10min;

  /// For the overlay of two that a hub keeps for each of its edges.
  bool serves_edge = false;

  [[nodiscard]] bool has_edge_links() const { return edge || serves_edge; }
};

}  // namespace plait::overlay
