// Every part of a node, each after those that it uses. Nothing outside broker/node/ can include
// this: each part is given only the others that it needs.
#pragma once

#include "broker/core/deliver/reclaimer.hpp"
#include "broker/core/durable/log_reconciler.hpp"
#include "broker/core/durable/log_replicator.hpp"
#include "broker/core/durable/log_server.hpp"
#include "broker/core/publish/site_spill.hpp"
#include "broker/core/restart/metadata_store.hpp"
#include "broker/core/retained/exchange.hpp"
#include "broker/edge/hub/edges.hpp"
#include "broker/edge/uplink.hpp"
#include "broker/gateways/http/gateway.hpp"
#include "broker/gateways/mqtt/gateway.hpp"
#include "broker/gateways/native/gateway.hpp"
#include "broker/gateways/query/commands.hpp"
#include "broker/gateways/queue/commands.hpp"
#include "broker/gateways/queue/gateway.hpp"
#include "broker/node/admin/audit.hpp"
#include "broker/node/admin/commands.hpp"
#include "broker/node/admin/retirement.hpp"
#include "broker/node/admin/skews.hpp"
#include "broker/node/handlers.hpp"
#include "broker/node/saver.hpp"
#include "query_layer/cluster/job_tasks.hpp"

namespace plait::broker {

/// An edge's lanes have to fit what its hubs take.
inline config::NodeOptions in_role(config::NodeOptions options) {
  if (!options.overlay.edge) return options;
  options.qos.edge_lanes = true;
  options.qos.lane_window = std::min(options.qos.lane_window, qos::edge_lane_window);
  return options;
}

struct Layers {
  Layers(config::NodeOptions node_options, std::uint64_t seed, Now now,
         std::optional<store::Contents> contents)
      : options(in_role(std::move(node_options))),
        random(seed),
        started(now),
        storage(std::move(contents), effects, now) {}

  config::NodeOptions options;
  protocol::Random random;
  qos::Counters counters;
  qos::Memory memory{options.qos.memory.value_or(SIZE_MAX / 2)};
  Now started;
  overlay::Effects effects;
  store::Storage storage;
  qos::SavePoints saves{storage.present()};
  store::PageStore pages{storage, random};
  overlay::Connections connections{effects, options.overlay.handshake_timeout};
  overlay::Overlay overlay{options.overlay, connections, effects, random, started};

  routing::Router router{overlay.link_state()};
  routing::SummaryExchange summaries{overlay, connections};
  routing::Readiness readiness{options.overlay, overlay, summaries};
  qos::Confirmations confirmations{overlay, router, summaries};

  qos::LaneTable lanes;
  qos::FlowMeter meter{options.offload, started.steady};
  qos::Forwarder forwarder{options.qos, overlay, connections, router, meter, memory, counters};
  qos::LatencyBook latencies;
  qos::Outbound outbound{options.qos, overlay.self(), lanes,  router,  summaries.remote(),
                         forwarder,   meter,          memory, counters};
  qos::SideLanes side_lanes{options.qos, outbound};
  qos::NewestValues newest_values{lanes,   summaries.remote(), outbound, side_lanes, memory,
                                  counters};
  qos::RemoteHolds remote_holds;
  qos::ControlStream stream{overlay, router, forwarder, counters};

  FieldSurveys field_surveys{overlay.self(), summaries, stream, counters};
  FieldChecks field_checks{overlay.self().incarnation, overlay.link_state(), router,
                           summaries.own(), counters};

  durable::LogStates log_states{storage, started};
  restart::IncarnationHistory incarnation_history{overlay.self(), storage, log_states};
  retained::Store retained{options.clients.retained, incarnation_history.incarnations(), &memory};
  Subscriptions subscriptions{options.clients.subscriptions, summaries.own(), confirmations,
                              field_checks, memory};
  Groups groups{overlay.self().id, subscriptions, summaries.remote(), router,
                outbound,          remote_holds};
  Spill spill{subscriptions, connections, pages, counters};
  SiteSpill site_spill{overlay.self(), outbound, pages, counters};
  FanOut fan_out{subscriptions, retained, connections, spill, meter, counters};

  Holds holds{overlay, router, subscriptions, memory};
  retained::Delivery retained_delivery{retained, subscriptions, connections, counters};
  retained::Exchange retained_exchange{retained, overlay, forwarder, retained_delivery, counters};
  restart::MetadataStore metadata{storage, overlay, retained, incarnation_history.inherited(),
                                  started};

  // Durable topics.
  durable::LogDirectory logs{overlay};
  durable::Fetcher fetcher{overlay, router, forwarder, random};
  durable::LogCleaner log_cleaner{overlay, options.qos.policies, logs, storage, log_states};
  durable::LogWriter log_writer{overlay, router,     lanes,       logs,
                                storage, log_states, log_cleaner, random};
  durable::LogReconciler log_reconciler{overlay,    router,      logs,      storage,
                                        log_states, log_cleaner, log_writer};
  durable::LogServer log_server{overlay.self(), summaries.remote(), logs,   storage,
                                log_states,     log_writer,         fetcher};
  durable::LogReplicator log_replicator{overlay, logs, storage, log_states, fetcher};

  // Delivering and publishing.
  durable::DurableDelivery durable{overlay, summaries.own(), lanes,         logs,
                                   fetcher, metadata,        subscriptions, fan_out};
  Screening screening{subscriptions, fan_out, holds, durable, counters};
  LiveDelivery live{subscriptions, groups,  fan_out,  holds,
                    screening,     durable, retained, field_surveys,
                    meter,         saves,   counters, options.overlay.forget_after};
  qos::Inbound inbound{
      options.qos, options.overlay.forget_after, overlay, live, &latencies, saves, memory,
      counters};
  query_layer::Watermarks watermarks{overlay, summaries, router, outbound, inbound};
  Distributor distributor{overlay,  subscriptions, summaries.remote(), groups,
                          live,     outbound,      side_lanes,         newest_values,
                          retained, latencies,     watermarks,         field_surveys,
                          saves,    counters};
  Gate gate{overlay, subscriptions, summaries.remote(), holds, outbound, remote_holds};
  Intake intake{overlay,  lanes,   distributor, gate,   log_writer,
                retained, storage, saves,       memory, counters};
  Authenticator authenticator{options.access, connections, effects, counters};

  // Control between brokers.
  qos::Inquiries inquiries{overlay, router, random,
                           std::bind_front(admin::report_on, std::ref(*this))};
  qos::Membership membership{overlay, router, options.queries.voters};
  qos::Ownership ownership{overlay, router, stream, membership, metadata, random, counters};
  qos::Barriers barriers{summaries, outbound, stream, membership};
  qos::Succession succession{membership, ownership, readiness, options.overlay.down_after};

  // Sessions.
  queues::Catalog queue_catalog{overlay};
  queues::Members members{overlay, lanes,         stream,        membership, ownership, logs,
                          durable, queue_catalog, subscriptions, random,     counters};
  AbsentMembers absent_members{overlay, summaries.remote(), subscriptions, intake};
  SessionManager manager{
      subscriptions, retained_delivery, durable,
      spill,         screening,         intake,
      members,       absent_members,    [this] {
        return Outbox(options, memory, counters); }};

  // Queries.
  query::Client query_client{options, authenticator, manager,    intake,
                             live,    outbound,      watermarks, random};
  query_layer::Host host{options.queries, query_client, overlay, router, random};
  query_layer::Catalog catalog{overlay};
  Reclaimer reclaimer{memory, subscriptions, spill, outbound, overlay, [this](std::size_t least) {
                        return host.dataflow().fail_largest(
                            least, fmt::format("the broker has its limit of {} MiB of memory",
                                               memory.limit() / MiB));
                      }};
  query_layer::UnitManager unit_manager{overlay,    host,      catalog, stream,  barriers,
                                        membership, ownership, lanes,   storage, succession};
  query_layer::JobTasks job_tasks{host, stream, overlay.link_state()};
  query::Jobs jobs{query_client, options.queries, stream, membership};
  query::Commands query_commands{query_client, options.queries, catalog,
                                 membership,   ownership,       inquiries,
                                 metadata,     random,          overlay.is_edge()};

  // Gateways.
  query::Gateway queries{overlay, query_client, host, unit_manager, jobs};
  queue::Gateway work_queues{overlay,
                             router,
                             {membership, ownership, succession},
                             queue_catalog,
                             members,
                             logs,
                             metadata,
                             {manager, intake, lanes, stream, membership, memory, random, {}}};
  queue::Commands queue_commands{queue_catalog, membership, ownership, logs, inquiries, metadata};
  native::Sessions sessions{options,       overlay.self(), connections, effects,
                            authenticator, manager,        counters};
  mqtt::Wills wills{options, manager, authenticator, intake, storage, started};
  mqtt::Sessions mqtt_sessions{options, random, connections, effects, authenticator,
                               manager, intake, wills,       saves,   counters};
  native::Gateway native{sessions,
                         authenticator,
                         manager,
                         intake,
                         queries,
                         overlay,
                         counters,
                         {std::bind_front(&Handlers::take_link_frame, &handlers),
                          std::bind_front(&mqtt::Sessions::has, &mqtt_sessions)}};
  mqtt::Gateway mqtt{mqtt_sessions, authenticator, intake,  readiness,
                     connections,   effects,       counters};
  http::Gateway http{authenticator, manager, connections, random,
                     [this](const Caller& caller, const wire::RequestT& request, Now now) {
                       admin::answer(*this, caller, request, now);
                     }};
  std::array<Gateway*, 5> gateways{&native, &mqtt, &http, &queries, &work_queues};
  /// The connections that do not speak frames.
  boost::unordered_flat_map<ConnectionId, Gateway*> unframed;

  // Restarts.
  mqtt::Archive mqtt_archive{mqtt_sessions, subscriptions, durable, spill, storage, saves, started};
  restart::DeliveryArchive delivery_archive{inbound, live, storage};
  restart::Peers peers{options.overlay, overlay, summaries, confirmations, outbound,
                       intake,          live,    storage,   pages,         incarnation_history,
                       saves,           random};
  Saver saver{saves, storage, metadata, mqtt_archive, pages, delivery_archive, peers};

  // Edges. Any broker of the core is a hub to those that dial it.
  edge::Edges edges{{options,
                     overlay,
                     router,
                     summaries,
                     lanes,
                     outbound,
                     remote_holds,
                     stream,
                     barriers,
                     saves,
                     memory,
                     counters,
                     random,
                     subscriptions,
                     manager,
                     holds,
                     live,
                     intake,
                     retained,
                     storage,
                     logs,
                     fetcher,
                     watermarks,
                     catalog,
                     query_client,
                     [this] { return readiness.ready() && !unit_manager.resuming(); },
                     [this](const Caller& caller, const wire::RequestT& request, Now now) {
                       admin::answer(*this, caller, request, now);
                     }},
                    confirmations,
                    authenticator,
                    started};
  /// Null unless this is an edge.
  std::unique_ptr<edge::Uplink> uplink =
      !overlay.is_edge() ? nullptr
                         : std::make_unique<edge::Uplink>(edge::Site{overlay,
                                                                     summaries.remote(),
                                                                     readiness,
                                                                     lanes,
                                                                     outbound,
                                                                     forwarder,
                                                                     storage,
                                                                     random,
                                                                     subscriptions,
                                                                     live,
                                                                     intake,
                                                                     retained,
                                                                     retained_delivery,
                                                                     logs,
                                                                     log_states,
                                                                     log_writer,
                                                                     log_cleaner,
                                                                     members,
                                                                     peers.archive(),
                                                                     incarnation_history,
                                                                     saves,
                                                                     distributor,
                                                                     catalog,
                                                                     query_client,
                                                                     unit_manager},
                                                          started);

  // Offload.
  offload::Load load{options.offload, overlay.link_state(), meter};
  offload::Moves moves{effects};
  offload::OutgoingMigrations outgoing{options, overlay,  load,   sessions, manager, live,
                                       intake,  outbound, stream, barriers, random,  counters};
  offload::UnconfirmedOrigins unconfirmed{overlay, sessions, live, barriers};
  offload::IncomingMigrations incoming{overlay, router, load,     sessions,    manager, live,
                                       intake,  stream, barriers, unconfirmed, counters};
  offload::ClientMover client_mover{options, overlay,  load,     moves,    sessions, mqtt_sessions,
                                    intake,  outbound, outgoing, incoming, counters};
  offload::UnitMover unit_mover{overlay, load, moves, unit_manager};
  offload::Rerouter rerouter{options, overlay, router, outbound, load, moves};
  offload::Offload offload{options,     overlay,      load,       moves,    incoming, outgoing,
                           unconfirmed, client_mover, unit_mover, rerouter, counters};

  admin::Audit audit{overlay};
  admin::Skews skews{overlay};
  admin::Retirement retirement{overlay,  logs,          storage,      log_writer,
                               metadata, mqtt_sessions, unit_manager, offload};
  Handlers handlers{*this};

  /// The processor time of each turn.
  protocol::Histogram turns;
  /// What the lane table was last made from: the versions of the registry and of all requested
  /// budgets.
  std::optional<std::uint64_t> lanes_basis;
  /// Set while the broker shuts down: when it stops waiting for deliveries.
  Instant stop_at = never;

  Gateway& gateway_of(ConnectionId id) {
    const auto found = unframed.find(id);
    return found != unframed.end() ? *found->second : native;
  }

  /// Null if there is no link, or it is closing.
  [[nodiscard]] const overlay::Connection* connection_of(const overlay::Link* link) const {
    return link != nullptr ? connections.find(link->connection) : nullptr;
  }
  [[nodiscard]] std::size_t clients() const {
    return sessions.connected() + mqtt_sessions.connected();
  }
};

/// Rebuilds the lane table if the settings, the registry's overrides or any subscriber's requested
/// budgets have changed. It is cheap otherwise.
void update_lanes(Layers& layers);

}  // namespace plait::broker
