// The parts of a node that its queries use. To them a query is a client without a connection.
#pragma once

#include "broker/clients/admission.hpp"
#include "broker/clients/switchboard.hpp"
#include "broker/history/followers.hpp"
#include "protocol/random.hpp"

namespace plait::broker::queries {

struct Services {
  const config::NodeOptions& options;
  protocol::Random& random;
  overlay::Effects& effects;
  overlay::Connections& connections;
  overlay::Overlay& overlay;
  routing::Router& router;
  routing::OwnSummary& summary;
  Admission& admission;
  Switchboard& switchboard;
  Intake& intake;
  Marks& marks;
  Subscriptions& subscriptions;
  const history::Followers& followers;
  store::Storage& storage;
  store::Keeper& keeper;

  [[nodiscard]] Session open_session(Edge& edge, RightsPtr rights, std::string name) const {
    return {&edge, PublisherId{random.next() | 1U}, std::move(rights), std::move(name),
            Outbox(options.clients, options.qos.minimum_pace)};
  }
};

}  // namespace plait::broker::queries
