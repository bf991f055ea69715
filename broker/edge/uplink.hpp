// An edge's way to the core. To the rest of the broker the core is one neighbour, the hubs, with
// ordinary lanes and a summary. This wires the parts of this folder together, and takes the frames
// that only hubs send.
#pragma once

#include "broker/core/deliver/live_delivery.hpp"
#include "broker/core/publish/intake.hpp"
#include "broker/core/queues/members.hpp"
#include "broker/core/restart/incarnation_history.hpp"
#include "broker/edge/crash_notices.hpp"
#include "broker/edge/first_backlog.hpp"
#include "broker/edge/hub_commands.hpp"
#include "broker/edge/mirror_copy.hpp"
#include "broker/edge/recalls.hpp"
#include "broker/edge/uploader.hpp"
#include "broker/gateways/query/client.hpp"
#include "protocol/wire/handler_table.hpp"
#include "query_layer/cluster/unit_manager.hpp"
#include "routing/interest/readiness.hpp"

namespace plait::broker::edge {

/// The parts of an edge that have to do with the core. Only the Uplink sees them all.
struct Site {
  overlay::Overlay& overlay;
  routing::RemoteSummaries& summaries;
  const routing::Readiness& readiness;
  qos::LaneTable& table;
  qos::Outbound& outbound;
  qos::Forwarder& forwarder;
  store::Storage& storage;
  protocol::Random& random;
  Subscriptions& subscriptions;
  LiveDelivery& live;
  Intake& intake;
  retained::Store& retained;
  retained::Delivery& retained_delivery;
  durable::LogDirectory& logs;
  const durable::LogStates& log_states;
  durable::LogWriter& log_writer;
  durable::LogCleaner& log_cleaner;
  queues::Members& members;
  restart::PeerArchive& archive;
  restart::IncarnationHistory& history;
  qos::SavePoints& saves;
  Distributor& distributor;
  query_layer::Catalog& catalog;
  query::Client& query_client;
  const query_layer::UnitManager& units;
};

class Uplink {
 public:
  /// Throws WireError if the store's records are malformed.
  Uplink(const Site& site, Now now);

  void handle_link_opened(BrokerId hub, Instant now);
  /// Returns false if the frame is one that any link has, and counts. Throws WireError.
  bool handle_frame(overlay::Link& link, protocol::Frame& frame, Instant now);

  /// Chooses a hub. It comes before the rest of the turn, which depends on that.
  void choose(Now now);
  /// It comes once the summary has been announced, and before subscriptions are confirmed.
  void ask(Now now);
  /// It comes before the lanes are sent.
  void send(Now now);
  [[nodiscard]] Instant next_deadline() const;
  /// The hub keeps what it sends from now on, for the next incarnation.
  void handle_shutdown() { stopping_ = true; }
  /// Tells the hubs that the edge is going, and whether it `owes` the core anything that is lost.
  void leave(bool owes);

  [[nodiscard]] const HubChoice& hubs() const { return hubs_; }
  /// Those of the hub that serves, or last did.
  [[nodiscard]] const wire::RefusalsT& refusals() const { return refusals_; }
  [[nodiscard]] bool retired() const { return retired_; }
  [[nodiscard]] const Uploader& uploader() const { return uploader_; }
  HubCommands& commands() { return commands_; }

 private:
  using Frames = protocol::HandlerTable<wire::ContentUnion, overlay::Link&, ByteView, Instant>;

  [[nodiscard]] wire::GreetingT greeting(Instant now) const;
  void take_view(const overlay::Link& link, const wire::ViewT& view, Instant now);
  void start(HubChoice::Start start, Instant now);
  /// As the store has it.
  [[nodiscard]] Bytes term() const { return std::to_string(fmt::underlying(hubs_.term())); }
  void save_term();
  /// A broker that was in the core has copies of others' logs.
  void drop_others_copies();
  /// The core may lack the site's retained messages: they were denied, or went with the edge's last
  /// incarnation, a hub's, or a log's retention. Those of durable topics wait for the upload.
  void offer_own_retained(Instant now);
  void offer_retained(bool durable, Instant now);
  void follow_refusals(const overlay::Link& hub, Instant now);
  void retire_if_done(Instant now);
  /// Gives the core's subscribers a gap.
  void report(const qos::Loss& loss, Instant now);
  /// A hub would drop what it has kept for queries that have yet to subscribe again.
  void wait_for_queries(Instant now);
  void tell_of_fields(const wire::FilterNoticeT& notice);

  Site site_;
  HubChoice hubs_;
  CoreView view_;
  CrashNotices crash_notices_;
  MirrorCopy mirror_;
  FirstBacklog first_backlog_;
  Uploader uploader_;
  Recalls recalls_;
  HubCommands commands_;
  /// The frames of any hub, and those that count only from the one that serves.
  Frames from_any_;
  Frames from_serving_;
  /// A term is stored only after the gaps that its beginning gave to stored sessions.
  Bytes saved_term_;
  std::optional<qos::SavePoint> term_saved_at_;
  Now now_;
  /// The link on which a hub was last seen to serve.
  ConnectionId served_on_{};
  /// When the edge is to serve its own work queues, unless a hub is back.
  Instant alone_at_;
  bool ever_served_ = false;
  /// An earlier incarnation may have lost messages, and no hub has told of that yet.
  bool crashed_ = false;
  bool had_messages_ = false;
  bool durable_offer_due_ = false;
  bool stopping_ = false;
  bool retiring_ = false;
  bool retired_ = false;
  std::map<std::string, wire::RefusalsT> refusals_by_hub_;
  wire::RefusalsT refusals_;
};

}  // namespace plait::broker::edge
