// The lanes that start at this broker, each with a sender for every destination.
//
// A batch's first sending goes to all its destinations at once, in one frame for each link, unless
// one of them is more than a window behind the others. Each destination has one backlog over all
// its lanes, which says when its publishers wait.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "qos/lanes/lane_sender.hpp"
#include "qos/lanes/lane_table.hpp"
#include "qos/lanes/shared_buffer.hpp"
#include "qos/links/forwarder.hpp"
#include "routing/interest/remote_summaries.hpp"

namespace plait::qos {

/// A change of a lane's first path, kept so that an operator can see what happened and why.
struct Reroute {
  Instant at;
  /// Of the lane's policy.
  std::string pattern;
  routing::Path old_path;
  routing::Path new_path;
  /// The old path as it was found then.
  routing::PathMeasure old_measure;
  Duration budget;
  /// The new plan's.
  std::string_view reason;
};

class Outbound {
 public:
  /// The messages of one lane to one broker, up to some point.
  struct Stretch {
    BrokerId destination;
    LaneId lane;
    std::uint32_t stream;
    std::uint64_t until;
  };
  using Fence = std::vector<Stretch>;
  /// The messages of one batch that each broker is sent, by ascending broker.
  using Recipients = boost::container::small_vector<std::pair<BrokerId, protocol::Selection>, 4>;
  /// One lane's traffic per second.
  struct Traffic {
    double bytes = 0;
    /// What relaying it takes, in seconds of the reference machine.
    double load = 0;
    /// Valid until the next turn. A lane that is routed `direct` has none.
    std::map<BrokerId, const Plan*> plans{};
  };

  Outbound(const Options& options, const overlay::Self& self, const LaneTable& table,
           routing::Router& router, const routing::RemoteSummaries& summaries, Forwarder& forwarder,
           const FlowMeter& meter, Memory& memory, Counters& counters)
      : options_(options),
        self_(self),
        table_(table),
        router_(router),
        summaries_(summaries),
        forwarder_(forwarder),
        meter_(meter),
        memory_(memory),
        counters_(counters),
        absent_(options.destination_buffer) {}

  /// Whether some destination is backed up, or waits for the store.
  [[nodiscard]] bool slowed() const { return !slow_.empty() || !spilling_.empty(); }
  /// Null unless that broker slows its publishers.
  [[nodiscard]] const Backlog* slow_backlog(BrokerId destination) const;
  /// Whether the lane's messages for that broker have to wait. Those of a lane that has little part
  /// in its backlog go on.
  [[nodiscard]] bool holds(LaneId lane, BrokerId destination) const;
  /// About how far that broker is behind. 0 while its backlog is under half a window.
  [[nodiscard]] std::size_t busy_with(BrokerId destination) const;
  /// Whether the lane has more for it than a `latest` subscription should wait behind.
  [[nodiscard]] bool behind(LaneId lane, BrokerId destination) const;
  /// Null unless the lane has messages for that broker that it has not consumed.
  [[nodiscard]] const LaneSender* owing(LaneId lane, BrokerId destination) const;
  /// Adds to the fence all that `destination` has yet to consume.
  void extend(Fence& fence, BrokerId destination) const;
  void extend(Fence& fence, BrokerId destination, LaneId id) const;
  /// If it is set, it is shown each parcel that enters a lane.
  std::function<void(BrokerId destination, const Parcel&)> on_owed;
  /// All that the destinations of one lane have yet to consume.
  [[nodiscard]] Fence fence_of(LaneId id) const;
  /// What `next` is given from now on waits at each destination for what `last` has been given.
  void chain(LaneId last, LaneId next, Instant now);
  /// Whether all of it has been consumed, was given up with a gap, or is for a broker that is away.
  [[nodiscard]] bool passed(const Fence& fence) const;
  /// The same for one stretch, even if its broker is away.
  [[nodiscard]] bool consumed(const Stretch& stretch) const;
  /// `hits` are the batch's matches in the remote summaries; those of groups count only if claimed.
  [[nodiscard]] Recipients recipients_of(const Arrival& arrival, std::span<const routing::Hit> hits,
                                         const ClaimsByBroker& claims) const;
  void push(LaneId id, const Arrival& arrival, const Recipients& recipients,
            const ClaimsByBroker& claims, Instant now);
  /// Has those brokers report a gap in the lane, for messages that never entered it. That takes the
  /// last of its side lanes, so it waits behind no backlog.
  void report_loss(LaneId id, const Recipients& recipients, Instant now);

  /// Sends a notice of loss in that lane. If it goes `ahead`, all that any lane is given for the
  /// broker from now on waits for it.
  void send_loss(BrokerId destination, LaneId id, const wire::LossT& loss, bool ahead, Instant now);
  /// The lane for a notice that waits behind no backlog.
  static LaneId loss_lane(LaneId id) {
    return LaneId{static_cast<std::uint64_t>(id) ^ side_lane_bits};
  }
  /// The one whose notices others may wait for. It waits for nothing itself.
  static LaneId notice_lane() { return loss_lane(LaneTable::plain_lane()); }
  /// The lanes that have messages for that broker, which it has not consumed.
  [[nodiscard]] std::vector<const LaneSpec*> lanes_owing(BrokerId destination) const;
  /// Has no acknowledgement of what has been pushed so far wait any more.
  void hurry(Instant now);
  /// For a hub's lanes to an edge, whose subscribers' budgets are among those of `broker`. There
  /// they are less the `hop` to the edge.
  void take_budgets_of(BrokerId broker, Duration hop) {
    budgets_of_ = broker;
    hop_ = hop;
  }

  void handle_ack(BrokerId from, const wire::AckT& ack, Instant now);
  /// The latest `saved_ns` in its acknowledgements since the last call, or 0.
  std::int64_t take_saved_time(BrokerId broker);
  /// That broker has started again from its store, and is still owed what it was.
  void handle_restart(BrokerId broker, Incarnation incarnation);
  /// The broker is not expected back soon: nobody waits for it, and all such brokers share one
  /// buffer. Returns the parcels that its shared groups were to get, for handing back.
  std::vector<Parcel> handle_away(BrokerId broker);
  void handle_return(BrokerId broker) { away_.erase(broker); }
  /// As handle_away(), but also drops and counts all else that the broker is owed.
  std::vector<Parcel> handle_gone(BrokerId broker);

  /// What one broker has not accounted for.
  struct Debt {
    /// In the order of their publishing, and without those that a log has too.
    std::vector<Parcel> parcels;
    /// The parcels account for every earlier drop, and none of them can expire.
    bool whole = true;
  };
  [[nodiscard]] std::map<BrokerId, Debt> debts() const;
  /// Takes up a parcel that an earlier incarnation owed a broker whose summary is held. No buffer
  /// drops it before the next push.
  void push_to(BrokerId destination, LaneId id, Parcel parcel, Instant now);
  /// The table has changed. Topics under `moved` may be in other lanes now, and their next messages
  /// will wait at each destination for the last ones in the old lanes.
  void handle_table_change(std::span<const std::string> moved);

  [[nodiscard]] Traffic traffic_of(LaneId id) const;
  /// The brokers that the lane has sent to and has not lost.
  [[nodiscard]] std::vector<BrokerId> destinations_of(LaneId id) const;
  /// The most recent changes of path, oldest first.
  [[nodiscard]] const std::deque<Reroute>& reroutes() const { return reroutes_; }
  /// The lane takes that path whenever it is sound and fits the budget. An empty one ends that.
  void set_detour(LaneId id, BrokerId destination, routing::Path path);

  /// Runs timers, follows the router, and sends what can be sent.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;
  /// What a message in that lane would follow now.
  Plan plan_for(const LaneSpec& spec, BrokerId destination);
  // For backlogs that go on in the store.

  /// The destinations whose backlogs have grown large since the last call.
  std::set<BrokerId> take_large() { return std::exchange(large_, {}); }
  /// Null if the broker is owed nothing any more.
  Backlog* backlog_of(BrokerId destination);
  [[nodiscard]] bool wants_to_spill(BrokerId destination) const;
  /// Those that keep any message for that broker which may be spilled or dropped.
  std::vector<LaneSender*> senders_to(BrokerId destination);
  /// They may have more to send.
  void wake(BrokerId destination);
  /// All that the lane has been given for that broker goes before what any lane is given next.
  void put_first(LaneId id, BrokerId destination);

  /// The stuck destination with the most in memory, and how much that is. Zero if there is none.
  [[nodiscard]] std::pair<BrokerId, std::size_t> largest_stuck() const;
  /// Drops the oldest messages of that destination, until it has lost `bytes` or all.
  void trim(BrokerId destination, std::size_t bytes, Instant now);
  /// Every destination that is not away has accounted for every message.
  [[nodiscard]] bool idle() const;

 private:
  struct Lane {
    LaneSpec spec;
    std::map<BrokerId, LaneSender> senders;
    /// The destinations whose plans are up to date. Idle ones are planned when next used.
    std::set<BrokerId> planned;
    std::map<BrokerId, routing::Path> detours;
    Heat bytes;
    Heat cost;
    /// The mean size of its latest frames, and what that was when its plans were made.
    double usual_size = 0;
    double planned_size = 0;
    bool touched = false;
    /// The lane table no longer has this lane, so it is erased once it is idle.
    bool retired = false;

    [[nodiscard]] bool idle() const;
  };

  /// Messages in a lane that their topics have left.
  using Leftover = Stretch;

  Lane& open(LaneId id);
  LaneSender& sender_for(Lane& lane, BrokerId destination, Instant now);
  /// The sendings are all of one parcel, or all polls.
  void send_frame(const LaneSpec& spec, std::span<Sending> sendings, Instant now);
  void update_plan(Lane& lane, BrokerId destination, LaneSender& sender, Instant now);
  /// How much may wait in memory for that broker, where a store takes the rest.
  [[nodiscard]] std::size_t spill_mark(BrokerId destination) const;
  /// Has the senders that are at the same parcel as one that has just sent go along with it.
  void send_along(Lane& lane, Instant now);
  /// Charges a pushed batch to the buffer of the brokers that are away, and enforces its limit.
  void enforce_shared_buffer(const protocol::Batch& added, Instant now);
  void send(Lane& lane, Instant now);
  /// The sender's messages wait for it, from that sequence on or else from the next.
  static void wait_for(const Leftover& leftover, const Lane& lane, LaneSender& sender,
                       std::optional<std::uint64_t> from = {});
  /// Senders that are yet to be made will wait for it.
  void add_leftover(const Leftover& leftover);
  void touch(Lane& lane);

  const Options& options_;
  const overlay::Self& self_;
  const LaneTable& table_;
  routing::Router& router_;
  const routing::RemoteSummaries& summaries_;
  Forwarder& forwarder_;
  const FlowMeter& meter_;
  Memory& memory_;
  Counters& counters_;

  BrokerId budgets_of_{};
  Duration hop_{};
  /// Each outlives its senders.
  std::map<BrokerId, Backlog> sites_;
  std::set<BrokerId> slow_;
  std::set<BrokerId> large_;
  /// Those whose publishers may have to wait for the store.
  std::set<BrokerId> spilling_;
  std::map<LaneId, Lane> lanes_;
  std::vector<Leftover> leftovers_;
  std::vector<LaneId> touched_;
  std::deque<Reroute> reroutes_;
  std::uint64_t parcels_ = 0;
  std::uint32_t streams_ = 0;
  /// The newest stream at the time that a destination was given up with messages on their way.
  /// An entry stays for good, one for each name: a broker that stood still may return at any time
  /// with those messages waiting, and would deliver them out of order.
  std::map<BrokerId, std::uint32_t> abandoned_;
  std::set<BrokerId> away_;
  SharedBuffer absent_;
  std::map<BrokerId, std::int64_t> saved_times_;
  /// The router's version that the plans were made with.
  std::uint64_t planned_ = 0;
  Instant wake_at_ = never;

  std::vector<Sending> sendings_;
};

}  // namespace plait::qos
