// The parts of a node that its queries use. To them a query is a client without a connection.
#pragma once

#include "broker/admin/inquiries.hpp"
#include "broker/clients/admission.hpp"
#include "broker/clients/switchboard.hpp"
#include "broker/history/followers.hpp"
#include "protocol/random.hpp"
#include "protocol/refusal.hpp"
#include "protocol/text.hpp"
#include "routing/readiness.hpp"

namespace plait::broker::queries {

struct Services {
  const config::NodeOptions& options;
  protocol::Random& random;
  overlay::Effects& effects;
  overlay::Connections& connections;
  overlay::Overlay& overlay;
  routing::Router& router;
  routing::SummaryExchange& summaries;
  const routing::Readiness& readiness;
  qos::LaneTable& lanes;
  qos::Forwarder& forwarder;
  const qos::Outbound& outbound;
  qos::Counters& counters;
  Dispatcher& dispatcher;
  Admission& admission;
  Switchboard& switchboard;
  Intake& intake;
  Marks& marks;
  Subscriptions& subscriptions;
  const history::Followers& followers;
  store::Storage& storage;
  store::Keeper& keeper;
  admin::Inquiries& inquiries;

  /// What this broker's rules give a user who logged in elsewhere. Throws Refusal.
  [[nodiscard]] RightsPtr rights_of(const std::string& user, bool needs_password = false) const {
    const bool removed =
        needs_password && options.access.enforced() && !options.access.passwords.contains(user);
    RightsPtr rights = removed ? nullptr : admission.renew({user, {}});
    if (rights) return rights;
    throw protocol::Refusal(wire::RefusalCause::not_authorized,
                            fmt::format("broker {} does not admit the user {}", overlay.self().name,
                                        protocol::quote(user)));
  }

  [[nodiscard]] Session open_session(Edge& edge, RightsPtr rights, std::string name) const {
    return {&edge, PublisherId{random.next() | 1U}, std::move(rights), std::move(name),
            Outbox(options.clients, options.qos.minimum_pace)};
  }
};

}  // namespace plait::broker::queries
