// Takes what this broker's clients publish. A batch gets its offsets on arrival and is split by
// lane. Producers take turns to have their parts admitted, and what a backed-up consumer is owed is
// parked until that has room. The publisher's acknowledgement, which is its credit, follows the
// last part. A durable part goes through the LogWriter first, and waits for no consumer. If a part
// is retained or goes to a stored session, the acknowledgement also waits until that is saved.
#pragma once

#include "broker/core/durable/log_writer.hpp"
#include "broker/core/publish/conditions.hpp"
#include "broker/core/publish/parked_parts.hpp"
#include "broker/core/publish/vetting.hpp"
#include "qos/budgets/latency_book.hpp"
#include "query_layer/cluster/pub_sub.hpp"

namespace plait::broker {

class Intake {
 public:
  Intake(overlay::Overlay& overlay, qos::LaneTable& table, Distributor& distributor, Gate& gate,
         durable::LogWriter& log_writer, retained::Store& retained, store::Storage& storage,
         qos::SavePoints& saves, qos::Memory& memory, qos::Counters& counters);

  /// The batch is acknowledged to the session's listener in a later step of the turn at the
  /// earliest, also if all of it is refused. Throws WireError, or may close the session's
  /// connection. `via` is for a publisher at an edge that has proof of its id.
  std::vector<Refused> handle_publish(Session& session, const wire::PublishT& header,
                                      ByteView records, Now now, ByteView via = {});
  /// The same for one message that an earlier incarnation may have taken from the session, as
  /// `former`. That publisher needs a departure of its own.
  std::vector<Refused> handle_repeat(Session& session, PublisherId former, std::uint64_t sequence,
                                     ByteView record, Now now);
  /// Sends other brokers what an earlier incarnation still owed them.
  void resend(std::vector<qos::Owed> owed, Instant now);
  using Published = query_layer::PubSub::Published;
  /// As PubSub::publish.
  void publish_results(const protocol::Batch& results, std::uint64_t epoch, Published done,
                       Now now);
  /// What became of a batch that is no client's.
  struct Outcome {
    Distributor::Sent sent{};
    /// The last reason for leaving any message out.
    std::string refusal{};
    /// Those that a log refused.
    protocol::Selection unstored{};
  };
  struct Tracker {
    /// It is called once, perhaps at once.
    std::function<void(const Outcome&)> done;
    /// If it is set, it hears of each topic that begins to wait for a consumer.
    std::function<void(std::string_view topic)> held{};
    /// If it is set, it says whether a log has refused earlier messages, which these must not pass.
    std::function<bool()> blocked{};
  };
  /// Takes a batch that was published at an edge, as from that edge's session. `arrival` has all
  /// else that is known of it.
  std::vector<Refused> relay(Session& session, const std::shared_ptr<protocol::Batch>& batch,
                             qos::Arrival arrival, Tracker tracker, Now now);
  /// Half as much waits here as may.
  [[nodiscard]] bool crowded() const { return 2 * waiting() > max_waiting(); }
  /// Called with each arrival before it is matched, unless it is for groups alone. That may be
  /// between turns.
  std::function<void(const qos::Arrival&)> on_taken;
  /// If it is set, it hears that a repeat has been retained, whose first copy is only in a log.
  std::function<void()> on_retained_again;
  /// Whether a client has ever published here.
  [[nodiscard]] bool had_publish() const { return had_publish_; }
  void note_publish() { had_publish_ = true; }
  /// Equal at two brokers that treat a publisher's messages alike. Never 0.
  [[nodiscard]] std::uint64_t policies_digest() const;
  Publishers& publishers() { return publishers_; }
  /// Whether handle_publish would take a batch of this session now.
  [[nodiscard]] bool has_room(const Session& session) const;
  /// Whether so much waits here that its gateway should read no more from it for now.
  [[nodiscard]] bool should_pause(const Session& session) const {
    return 2 * waiting_with(session) > max_waiting() &&
           publishers_.unacknowledged(session.publisher) > 0;
  }
  /// Offers messages again to the groups that `arrival` has claims for, and to nobody else.
  void hand_back(const qos::Arrival& arrival);
  void hand_back(qos::Arrival arrival, GroupId group);
  /// Whether the lane table may change now. If not, nothing more is stored until it has.
  bool settle() { return !(settling_ = log_writer_.storing()); }
  /// The lanes have changed. Topics under `moved` may be in others now.
  void handle_table_change(std::span<const std::string> moved);

  /// Admits one slice of what need not wait.
  void admit(Now now);
  [[nodiscard]] Instant next_deadline() const;
  void acknowledge() {
    has_news_ = false;
    publishers_.acknowledge();
  }
  [[nodiscard]] bool empty() const { return waiting_bytes_ == 0 && publishers_.saved(); }

 private:
  using Publisher = Publishers::Publisher;
  struct Tracked {
    Tracker tracker;
    std::size_t messages;
    Outcome outcome{};
  };

  /// Whether it is among the `tracked_`: it holds results, or is from an edge.
  static bool is_tracked(const qos::Arrival& part) {
    return part.batch->holds_results() || (!part.batch->edge().empty() && !part.for_groups_only());
  }

  Tracked& tracked(const qos::Arrival& part) {
    return tracked_.at(part.batch->provenance().first_offset());
  }

  std::vector<Refused> take(Publisher& source, PublisherId publisher, const wire::PublishT& header,
                            ByteView records, ByteView via, Now now);
  [[nodiscard]] std::size_t max_waiting() const {
    return std::min(1024 * MiB, memory_.limit() / 4);
  }
  [[nodiscard]] std::size_t waiting() const;
  /// What is parked counts only against the publishers that have some of it.
  [[nodiscard]] std::size_t waiting_with(const Session& session) const;
  [[nodiscard]] std::string why_full() const;
  /// Gives the batch its time, which is past that of the retained messages that it replaces.
  void stamp(protocol::Batch& batch, Now now);
  void enqueue(const qos::Arrival& arrival);
  [[nodiscard]] bool must_wait(LaneId lane, const qos::Arrival& part) const;
  /// Takes some messages out of the part.
  void admit(LaneId lane, qos::Arrival& part, qos::Slice& slice, Now now);
  /// Sends the part's first messages and takes them out of it, unless a consumer holds some.
  std::optional<Gate::Held> offer(LaneId lane, qos::Arrival& part, bool overtakes,
                                  qos::Slice& slice, Now now);
  /// Takes out of the part those of `messages` whose conditions fail. Returns those to offer now.
  protocol::Selection apply_conditions(qos::Arrival& part, const protocol::Selection& messages,
                                       qos::Slice& slice, Instant now);
  /// Takes them out of the part.
  void refuse_unheard(qos::Arrival& part, const protocol::Selection& requests);
  void leave_out_duplicates(const qos::Arrival& part, qos::SavePoint saved_at);
  /// Offsets and times ascend within a lane, so a part that was overtaken is taken anew.
  void keep_order(LaneId lane, qos::Arrival& part, Now now);
  void store(const qos::LaneSpec& spec, qos::Arrival& part);
  void take_log_news(Instant now);
  void refuse_unstored(const qos::Arrival& part, const std::string& reason);
  /// Takes out of the part what it has passed on.
  void pass_on_stored(LaneId lane, qos::Arrival& part, qos::Slice& slice, Instant now);
  void pass_on(const qos::LaneSpec& spec, LaneId lane, qos::Arrival& part, Routed routed,
               const std::function<void(LaneId)>& prepare, Instant now);
  /// `first_offset` is the one that its batch was given on arrival.
  void finish(const qos::Arrival& part, std::uint64_t first_offset,
              const std::string& refusal = {});

  const overlay::Self& self_;
  overlay::Connections& connections_;
  qos::LaneTable& table_;
  Distributor& distributor_;
  Gate& gate_;
  durable::LogWriter& log_writer_;
  retained::Store& retained_;
  const store::Storage& storage_;
  store::MessageClock& clock_;
  qos::SavePoints& saves_;
  qos::Memory& memory_;
  qos::Counters& counters_;
  Publishers publishers_{self_, storage_, saves_, counters_};
  Vetting vetting_{retained_, storage_, publishers_};
  Conditions conditions_;
  qos::Trail trail_;
  /// By their offsets.
  std::map<std::uint64_t, Tracked> tracked_;
  /// Tracked batches have come since the turn's step that admits them.
  bool has_news_ = false;
  bool had_publish_ = false;
  /// The last slice ended before the work did.
  bool unfinished_ = false;

  /// A durable lane has one queue for all producers.
  using QueueKey = std::pair<LaneId, qos::Producer>;
  std::map<QueueKey, boost::container::deque<qos::Arrival>> queues_;
  /// The queues that have just begun go before those that have had a turn.
  std::deque<QueueKey> fresh_;
  std::deque<QueueKey> turns_;
  qos::Overdraft<QueueKey> overdraft_;
  ParkedParts parked_;
  /// One past the last offset that each lane was given.
  std::map<LaneId, std::uint64_t> lane_ends_;
  /// The same for retained messages in any lane, as the later offset replaces the earlier.
  std::uint64_t retained_end_ = 0;
  /// Of the messages that are queued, parked or being stored, and the number of queued parts.
  std::size_t waiting_bytes_ = 0;
  std::size_t queued_parts_ = 0;
  qos::Memory::Charge charge_;
  /// The time of the present call to admit().
  Instant now_;
  bool settling_ = false;
  std::uint64_t next_offset_ = 0;
  /// The next sequence for the messages that are handed back to groups.
  std::uint64_t next_handed_back_ = 1;
};

}  // namespace plait::broker
