// Sends an edge what its session is given. While the hub serves the edge, a flow goes straight into
// a lane of that link, and only one that has filled its lane waits in the outbox. There it is a
// client's backlog: it goes to the store, and at last slows its publishers.
//
// While the hub stands by, all goes into the outbox, and leaves it when the edge shows by marks
// that its other hub has brought the same. What is left at a failover is sent, and the edge drops
// repeats.
#pragma once

#include "broker/core/publish/intake.hpp"
#include "broker/edge/hub/cover_check.hpp"
#include "broker/edge/hub/edge_link.hpp"
#include "protocol/base/generations.hpp"

namespace plait::broker::edge {

class Downstream final : public Relay {
 public:
  Downstream(EdgeLink& link, const LinkSettings& settings, BrokerId hub, Session& session,
             Subscriptions& subscriptions, qos::LaneTable& table, qos::Memory& memory,
             qos::Counters& counters, CoverCheck::Core core, std::uint64_t salt);

  /// The edge has started with that store. With another than before, nothing is kept for it.
  void handle_restart(Incarnation incarnation, std::uint64_t store, Instant now);
  /// Begins a term, which is the link's incarnation. Each of the two returns the parcels that
  /// groups at the edge may not have had.
  std::vector<qos::Parcel> serve();
  std::vector<qos::Parcel> stand_by();
  [[nodiscard]] bool serving() const { return lanes_ != nullptr; }
  /// The edge has been away for a while. Returns those parcels too.
  std::vector<qos::Parcel> handle_away();
  void handle_shutdown() { stopping_ = true; }
  void handle_table_change(std::span<const std::string> moved);
  /// Null while it stands by.
  qos::Outbound* outbound() { return lanes_ ? &lanes_->outbound : nullptr; }

  void handle(const wire::AckT& ack, Instant now);
  void handle(const wire::MarksQueryT& query, Instant now);
  /// Throws WireError.
  void handle(const wire::MarksT& marks, Instant now);
  /// Asks for marks as soon as it can, which shows the edge that a failover would lose nothing.
  void ask_for_marks() { first_question_ = true; }

  /// The brokers whose messages it has lately sent.
  [[nodiscard]] std::set<BrokerId> origins(Instant now) const;
  /// Whether the edge was sent that message for that group. It is so once for each sending.
  bool take_back(const protocol::Batch& batch, std::size_t index, GroupId group);
  [[nodiscard]] std::size_t backlog();

  /// `subscribed` is whether the core knows of the edge's interests at this hub.
  void advance(Instant now, bool subscribed);
  [[nodiscard]] Instant next_deadline() const;

  [[nodiscard]] ByteView own_via() const override { return via_; }
  bool take(QueuedDelivery queued, Instant now) override;
  [[nodiscard]] bool is_behind(LaneId lane, const protocol::Batch& batch) const override;
  bool tell(const qos::Loss& loss, Instant now) override;

 private:
  using Marks = std::map<qos::LaneKey, std::uint64_t>;
  /// Its marks are taken once the `check` is over. They hold once the outbox has given out
  /// `number`, and the edge has consumed the `fence`.
  struct Query {
    wire::MarksT answer;
    std::optional<CoverCheck> check;
    std::optional<std::uint64_t> number{};
    std::optional<qos::Outbound::Fence> fence{};
  };
  struct Lanes {
    Lanes(Downstream& owner, const LinkSettings& settings);

    qos::Outbound outbound;
    qos::SideLanes side_lanes;
    /// While they rest: the marks by which another hub will have brought all that is in them.
    Marks unconsumed;
    std::deque<Query> queries;
    /// The durable lanes that have left messages out, and have yet to say so.
    std::set<LaneId> skipped;
  };

  [[nodiscard]] bool has_room(LaneId lane, bool latest) const;
  [[nodiscard]] bool has_room(const QueuedDelivery& queued, const qos::LaneParts& parts) const;
  void send(const QueuedDelivery& queued, const qos::LaneParts& parts, bool inherited, Instant now);
  protocol::BatchPtr as_returned(const protocol::Batch& batch);
  void send_durable(const QueuedDelivery& queued, const qos::LaneParts& parts, Instant now);
  void send_gap(const wire::GapT& gap, Instant now);
  void send_loss(const wire::LossT& loss, Instant now);
  void tell_skipped(Instant now);
  void drain(Instant now);
  void answer_queries(Instant now);
  void rest();
  /// Whether the serving hub has brought the edge that lane's messages below the offset.
  [[nodiscard]] bool has_passed(qos::LaneKey lane, std::uint64_t end) const;
  void prune(Instant now);
  void ask_if_due(bool subscribed, Instant now);
  [[nodiscard]] std::uint64_t digest_of(const protocol::Batch& batch, std::size_t index,
                                        GroupId group) const;

  EdgeLink& link_;
  const LinkSettings& settings_;
  BrokerId hub_;
  Session& session_;
  Subscriptions& subscriptions_;
  qos::LaneTable& table_;
  qos::Memory& memory_;
  qos::Counters& counters_;
  CoverCheck::Core core_;
  std::uint64_t salt_;
  Bytes via_;
  /// It holds only the edge's incarnation, as the session has its interests.
  routing::RemoteSummaries destination_;
  Incarnation incarnation_{};
  std::unique_ptr<Lanes> lanes_;
  /// Those of the last term, until marks show that another hub has brought the same.
  std::unique_ptr<Lanes> resting_;

  /// How far it has been given each origin's lane.
  Marks marks_;
  /// The last item in the outbox of each flow that is behind.
  std::map<std::pair<qos::Producer, LaneId>, std::uint64_t> behind_;
  /// The version of the lane table that those are by. No flow overtakes items from before a change.
  std::uint64_t table_version_ = 0;
  std::uint64_t in_order_until_ = 0;
  /// Items up to this one are older than the term, or than the edge's incarnation.
  std::uint64_t inherited_until_ = 0;
  /// Older messages that come late were for the edge's last incarnation too.
  Instant restarted_at_;
  /// The next sequence for messages that go back to a group's member at their own edge.
  std::uint64_t next_returned_ = 1;
  /// The last slice ended before the outbox did.
  bool unfinished_ = false;
  bool stopping_ = false;
  std::map<BrokerId, Instant> origins_;
  protocol::Generations<std::uint64_t, std::uint32_t> claimed_;

  // While it stands by.
  Marks passed_;
  /// The outbox's size after the last marks, and what it had in the store when last looked at.
  std::size_t asked_bytes_ = 0;
  std::size_t spilled_ = 0;
  Instant ask_at_ = never;
  /// While it is not known to cover the edge it asks again, ever less often.
  Instant uncovered_since_ = never;
  bool asking_ = false;
  bool first_question_ = false;
};

}  // namespace plait::broker::edge
