// Every part of a node, each after those that it uses.
#pragma once

#include "broker/admin/audit.hpp"
#include "broker/admin/retirement.hpp"
#include "broker/admin/skews.hpp"
#include "broker/api/gateway.hpp"
#include "broker/clients/sessions.hpp"
#include "broker/history/copier.hpp"
#include "broker/history/librarian.hpp"
#include "broker/history/steward.hpp"
#include "broker/mqtt/archive.hpp"
#include "broker/mqtt/gateway.hpp"
#include "broker/offload/offload.hpp"
#include "broker/queries/queries.hpp"
#include "broker/restart/saver.hpp"
#include "broker/retained/exchange.hpp"
#include "qos/inbound.hpp"
#include "routing/readiness.hpp"

namespace plait::broker {

namespace admin {
/// This broker's answer to an inquiry. Throws WireError.
boost::json::object report_on(Layers& layers, const wire::HostQueryT& asked, Instant now);
}  // namespace admin

struct Layers {
  Layers(config::NodeOptions node_options, std::uint64_t seed, Now now,
         std::optional<store::Contents> contents)
      : options(std::move(node_options)),
        random(seed),
        started(now),
        storage(std::move(contents), effects, now) {}

  config::NodeOptions options;
  protocol::Random random;
  qos::Counters counters;
  Now started;
  overlay::Effects effects;
  store::Storage storage;
  qos::SavePoints saves{storage.present()};
  overlay::Connections connections{effects, options.overlay.handshake_timeout};
  overlay::Overlay overlay{options.overlay, connections, effects, random, started};

  routing::Router router{overlay.roster()};
  routing::SummaryExchange summaries{overlay, connections};
  routing::Readiness readiness{options.overlay, overlay, summaries};
  routing::Confirmations confirmations{overlay, router, summaries};

  qos::LaneTable lanes;
  qos::FlowMeter meter{options.offload, started.steady};
  qos::Forwarder forwarder{options.qos, overlay, connections, router, meter, counters};
  qos::LatencyBook latencies;
  qos::Outbound outbound{options.qos,        overlay.self(), lanes, router,
                         summaries.remote(), forwarder,      meter, counters};

  history::LogStates log_states{storage, started};
  restart::RunHistory run_history{overlay.self(), storage, log_states};
  retained::Store retained{options.clients.retained, run_history.runs()};
  Subscriptions subscriptions{options.clients.subscriptions, summaries.own(), confirmations};
  Groups groups{overlay.self().id, subscriptions, summaries.remote(), router, outbound};
  Dispatcher dispatcher{subscriptions, groups, retained, connections,
                        meter,         saves,  counters, options.overlay.forget_after};
  qos::Inbound inbound{
      options.qos, options.overlay.forget_after, overlay, dispatcher, latencies, saves, counters};

  store::Keeper keeper{storage, overlay.registry(), retained, started};
  history::LogDirectory logs{overlay};
  history::Courier courier{overlay, router, forwarder, random};
  history::Retainer retainer{overlay, options.qos.policies, logs, storage, log_states, effects};
  history::Journal journal{overlay,    router,   lanes,  logs,   storage,
                           log_states, retainer, random, effects};
  history::Steward steward{overlay, router, logs, storage, log_states, retainer, journal};
  history::Librarian librarian{
      overlay.self(), summaries.remote(), logs, storage, log_states, journal, courier};
  history::Copier copier{overlay, logs, storage, log_states, courier};
  history::Followers followers{overlay, summaries.own(), lanes,         logs,
                               courier, keeper,          subscriptions, dispatcher};

  queries::Marks marks{overlay, summaries, router, outbound, inbound};
  Intake intake{overlay.self(), lanes,       summaries.remote(), outbound, dispatcher, groups,
                retained,       connections, latencies,          journal,  marks,      storage,
                saves,          counters};
  retained::Exchange retained_exchange{retained,  overlay,    connections,
                                       forwarder, dispatcher, counters};

  Admission admission{options.access, connections, effects, counters};
  Switchboard switchboard{subscriptions, dispatcher, intake};
  admin::Inquiries inquiries{overlay, router, random,
                             std::bind_front(admin::report_on, std::ref(*this))};
  queries::Queries queries{{options,  random,    effects,       connections, overlay,
                            router,   summaries, readiness,     lanes,       forwarder,
                            outbound, counters,  dispatcher,    admission,   switchboard,
                            intake,   marks,     subscriptions, followers,   storage,
                            keeper,   inquiries}};
  Sessions sessions{options,     overlay.self(), connections, effects, admission,
                    switchboard, subscriptions,  followers,   counters};
  mqtt::Wills wills{options, admission, intake, storage, started};
  mqtt::Sessions mqtt_sessions{options,     random, connections, effects, admission,
                               switchboard, intake, wills,       saves,   counters};
  mqtt::Gateway mqtt{mqtt_sessions, admission, intake, readiness, connections, effects, counters};
  mqtt::Archive mqtt_archive{mqtt_sessions, subscriptions, followers, storage, saves, started};
  restart::DeliveryArchive delivery_archive{inbound, dispatcher, storage};
  restart::Peers peers{options.overlay, overlay, summaries,   confirmations, outbound, intake,
                       dispatcher,      storage, run_history, saves,         random};
  restart::Saver saver{saves, storage, keeper, mqtt_archive, delivery_archive, peers};

  /// What the lane table was last made from: the versions of the registry and of all wishes.
  std::optional<std::uint64_t> lanes_basis;
  /// Set while the broker shuts down: when it stops waiting for deliveries.
  Instant stop_at = never;

  offload::Offload offload{*this};
  api::Gateway api{*this};
  admin::Audit audit{overlay, effects};
  admin::Skews skews{overlay};
  admin::Retirement retirement{*this};

  /// Null if there is no link, or it is closing.
  [[nodiscard]] const overlay::Connection* connection_of(const overlay::Link* link) const {
    return link != nullptr ? connections.find(link->connection) : nullptr;
  }
  [[nodiscard]] std::size_t clients() const {
    return sessions.connected() + mqtt_sessions.connected();
  }
};

}  // namespace plait::broker
