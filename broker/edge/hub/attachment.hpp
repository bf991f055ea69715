// All that a hub keeps for one edge. It outlives the edge's links, so that messages wait for it. It
// wires the parts of this folder together, and gives each of the edge's frames to one of them. A
// frame that none takes closes the link.
#pragma once

#include <list>

#include "broker/edge/hub/fetch_proxy.hpp"
#include "broker/edge/hub/hold_proxy.hpp"
#include "broker/edge/hub/member_proxy.hpp"
#include "broker/edge/hub/mirror.hpp"
#include "broker/edge/hub/storeless_edges.hpp"
#include "broker/edge/hub/upstream.hpp"
#include "broker/gateways/command.hpp"
#include "protocol/wire/handler_table.hpp"

namespace plait::broker::edge {

/// The parts of a hub that its edges use. Only an Attachment sees them all.
struct Hub {
  const config::NodeOptions& options;
  overlay::Overlay& overlay;
  routing::Router& router;
  routing::SummaryExchange& summaries;
  qos::LaneTable& table;
  qos::Outbound& outbound;
  qos::RemoteHolds& remote_holds;
  qos::ControlStream& stream;
  qos::Barriers& barriers;
  qos::SavePoints& saves;
  qos::Memory& memory;
  qos::Counters& counters;
  protocol::Random& random;
  Subscriptions& subscriptions;
  SessionManager& manager;
  Holds& holds;
  LiveDelivery& live;
  Intake& intake;
  const retained::Store& retained;
  store::Storage& storage;
  durable::LogDirectory& logs;
  durable::Fetcher& fetcher;
  query_layer::Watermarks& watermarks;
  query_layer::Catalog& catalog;
  query::Client& query_client;
  /// It knows what the core wants, as it must to take publishes.
  std::function<bool()> ready;
  RunCommand run_command;
};

class Attachment final : private SessionListener {
 public:
  /// What the edges of one hub share.
  struct Shared {
    LinkSettings settings;
    Views views;
    PlacedQueries queries;
    Mirror mirror;
    StorelessEdges storeless;
    MarkedInterests marked{};
  };

  Attachment(const std::string& name, RightsPtr rights, Hub& hub, Shared& shared,
             std::function<void()> stir, Now now);
  ~Attachment() override;

  /// Each throws WireError.
  void handle_frame(ConnectionId id, protocol::Frame& frame, Now now);
  void handle_datagram(ConnectionId id, ByteView packet, Instant arrived, Now now);
  void handle_closed(const overlay::Closed& closed, Instant now);
  void handle_rights(RightsPtr rights, Instant now);
  void handle_mirror_change();
  void handle_shutdown();
  /// `policies` is whether those have changed, and not only the requested budgets.
  void handle_table_change(std::span<const std::string> moved, bool policies);
  /// Closes its link. If it is given up for good, what it may have owed the core is told as lost.
  void dismiss(const std::string& reason, bool for_good, Instant now);

  /// The two halves of a turn: before the Intake admits what was published, and after.
  void receive(Now now);
  void send(Now now);
  [[nodiscard]] Instant next_deadline();
  void poll_output(ConnectionId id, std::size_t ahead, Bytes& out, Instant now) {
    link_.forwarder.poll_output(id, ahead, out, now);
  }

  [[nodiscard]] EdgeLink& link() { return link_; }
  [[nodiscard]] const Session& session() const { return session_; }
  [[nodiscard]] bool serving() const { return downstream_.serving(); }
  [[nodiscard]] std::size_t backlog() { return downstream_.backlog(); }
  [[nodiscard]] const std::string& failure() const { return upstream_.failure(); }
  /// The edge's, as it last greeted.
  [[nodiscard]] Incarnation incarnation() const { return incarnation_; }
  [[nodiscard]] bool has_store() const { return greeting_.store != fmt::underlying(incarnation_); }
  [[nodiscard]] bool takes_queries() const { return greeting_.takes_queries; }
  /// Never while it is linked.
  [[nodiscard]] Instant away_since() const { return away_since_; }
  /// Nothing needs to be kept for the edge, and it has no connection.
  [[nodiscard]] bool over();
  /// The edge has said that it has uploaded all, and leaves for good.
  [[nodiscard]] bool retired() const { return retired_; }

 private:
  using Frames = protocol::HandlerTable<wire::ContentUnion, Attachment&, overlay::Link&,
                                        protocol::Frame&, Now>;
  using Notes = protocol::HandlerTable<wire::NoteUnion, Attachment&, Now>;
  static const Frames& frames();
  static const Notes& notes();

  void take_deferred(Now now);
  void take_outer(ConnectionId id, protocol::Frame& frame, Now now);
  void take(overlay::Link& link, protocol::Frame& frame, Now now);
  bool take_inner(ConnectionId id, protocol::Frame& frame, wire::Content wrapper, Now now);
  void follow_link(Instant now);
  void follow_latency();
  void tell_refusals();
  void greet(const overlay::Link& link, const wire::GreetingT& greeting, Instant now);
  void advertise(const wire::AdvertisementT& advertisement, Instant now);
  void tell_of_crash(Instant now);
  [[nodiscard]] bool may_send_view() const { return hub_.ready() && brief_at_ == never; }
  void remember();
  void follow_store();
  void follow_last_hub();
  void serve(const wire::ServeT& serve, Instant now);
  void run(const wire::RequestT& request, Now now);
  void send_mirror(std::optional<std::uint64_t> held);
  void hand_back(const std::vector<qos::Parcel>& claimed);
  void update_presence(Instant now);
  void pace_reading(Instant now);
  /// Runs `work`, and gives the edge up if the hub has no room for what it asks.
  void within_limits(const std::function<void()>& work);

  void handle_confirmed(Session& /*session*/, SubscriptionId id,
                        const std::vector<std::string>& unreachable) override {
    interests_.handle_confirmed(id, unreachable);
  }
  void handle_revoked(Session& /*session*/, SubscriptionId id,
                      const std::string& /*reason*/) override {
    interests_.handle_revoked(id);
  }
  bool handle_field_notice(Session& session, const wire::FieldNoticeT& notice) override;
  void handle_unattended(Session& /*session*/) override { link_.stir(); }

  Hub& hub_;
  Shared& shared_;
  EdgeLink link_;
  Session session_;
  Interests interests_;
  View view_;
  Downstream downstream_;
  LossReporter losses_;
  Upstream upstream_;
  HoldProxy holds_;
  FetchProxy fetches_;
  MemberProxy members_;
  /// Shows the edge that the hub still has what it has kept for it.
  std::uint64_t id_;

  /// The connection of the link that the parts know of, and whether the edge has greeted on it.
  ConnectionId connection_{};
  bool greeted_ = false;
  std::list<Bytes> deferred_;
  /// The edge has been sent a SummaryDigest on this link, which ends its wait to be ready.
  bool informed_ = false;
  Incarnation incarnation_{};
  wire::GreetingT greeting_;
  /// The one that this has taken over from, until the two meet.
  BrokerId last_hub_{};
  /// Neither end has a store, so the edge may be new or may have restarted.
  bool untraced_ = false;
  /// On this link, it has been sent a Crash if one is due.
  bool briefed_ = false;
  /// Set if its last incarnation has crashed.
  std::optional<std::vector<std::string>> told_of_crash_;
  std::optional<qos::SavePoint> crash_saved_at_;
  /// While the Crash waits for that save: when to look again.
  Instant brief_at_ = never;
  /// It shows the edge's next incarnation whether its store has gone back.
  wire::Sighting sighting_;
  Instant away_since_;
  bool handed_back_ = true;
  /// The hub has had no room for it.
  bool refused_ = false;
  bool retired_ = false;
  /// As the edge was last told on this link, and whether the first two may have changed since.
  wire::RefusalsT refusals_;
  bool refusals_stale_ = false;
  /// Set while the edge is told of changes.
  std::optional<std::uint64_t> mirrored_;
  /// Its commands that have not been answered. They may outlive it.
  std::shared_ptr<std::size_t> commands_ = std::make_shared<std::size_t>();
};

}  // namespace plait::broker::edge
