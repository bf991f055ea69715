// Has an edge's hub carry out the commands that concern the whole overlay. The hub takes them as
// the edge's own, so its rules decide, whoever the edge lets give them.
#pragma once

#include "broker/edge/hub_choice.hpp"
#include "broker/gateways/command.hpp"

namespace plait::broker::edge {

class HubCommands {
 public:
  HubCommands(overlay::Connections& connections, const HubChoice& hubs)
      : connections_(connections), hubs_(hubs) {}

  /// Throws Refusal while no hub serves the edge.
  void forward(const Caller& caller, wire::RequestT request);
  void handle(const wire::ReplyT& reply, ByteView body);
  /// Fails those whose link has gone.
  void advance();

 private:
  struct Open {
    Caller caller;
    ConnectionId connection;
  };

  overlay::Connections& connections_;
  const HubChoice& hubs_;
  std::map<std::uint32_t, Open> open_;
  std::uint32_t last_id_ = 0;
};

}  // namespace plait::broker::edge
