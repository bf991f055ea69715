// The lanes that end at this broker. Each is put in order, handed to the subscribers, and
// acknowledged back along the path that it came by. A lane does not wait for a slow subscriber,
// whose publishers are slowed at their origin instead (remote_holds.hpp).
//
// What stored sessions take is acknowledged only once it is saved, together with the lane's
// position. After a restart the origin sends the rest again, and the position filters out repeats.
#pragma once

#include <map>
#include <set>

#include <boost/container/deque.hpp>

#include "qos/budgets/latency_book.hpp"
#include "qos/lanes/lane_receiver.hpp"
#include "qos/lanes/save_points.hpp"
#include "qos/lanes/stripes.hpp"
#include "qos/links/forwarder.hpp"

namespace plait::qos {

class Inbound {
 public:
  /// `latencies` may be null.
  Inbound(const Options& options, Duration forget_after, overlay::Overlay& overlay,
          Subscribers& subscribers, LatencyBook* latencies, SavePoints& saves, const Memory& memory,
          Counters& counters)
      : options_(options),
        buffer_(std::max({options.destination_buffer, options.lane_window,
                          options.edge_lanes ? edge_lane_custody : 0})),
        forget_after_(forget_after),
        overlay_(overlay),
        subscribers_(subscribers),
        latencies_(latencies),
        saves_(saves),
        memory_(memory),
        counters_(counters) {}

  /// Takes a frame whose destinations all end here. Throws WireError.
  void handle_data(const Transit& transit, Instant now);

  /// Delivers what is in order and not held back, and acknowledges it.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return wake_at_; }
  [[nodiscard]] std::size_t size() const { return lanes_.size(); }
  /// Whether subscribers have had all that is below `sequence` in that stream of the lane.
  [[nodiscard]] bool delivered(LaneKey key, std::uint32_t stream, std::uint64_t sequence) const;

  struct Position {
    BrokerId origin;
    std::uint32_t stream;
    std::uint64_t consumed;
  };
  /// The lanes that have fed stored sessions since the last call; with nothing if they have ended.
  std::map<LaneKey, std::optional<Position>> take_unsaved();
  void restore(LaneKey key, Position position) { saved_.emplace(key, position); }

 private:
  struct Lane {
    BrokerId origin;
    std::uint32_t stream;
    std::string pattern;
    LaneReceiver receiver;
    StripeAssembler stripes;
    LatencyBook::Page* page;
    Instant last_heard;
    bool timely = false;
    bool durable = false;
    bool ended = false;
    /// It was last found held, or at a barrier.
    bool waits = false;

    /// The newest transmission to arrive, and the way back from it.
    std::uint64_t transmission = 0;
    std::vector<BrokerId> way_back;
    /// The frames that further paths have brought first since then.
    int kept_from_others = 0;
    std::uint32_t ack_wait_us = 0;
    bool ack_owed = false;

    std::vector<BrokerId> trail_path;
    Trail trail;
    /// From `second` on, messages are acknowledged once `first` is reached. Oldest first.
    std::vector<std::pair<SavePoint, std::uint64_t>> unsaved{};
    /// The same, once the subscribers have settled `first` deliveries.
    boost::container::deque<std::pair<std::uint64_t, std::uint64_t>> unsettled{};

    void answer_by(const std::vector<BrokerId>& path) {
      way_back.assign(path.rbegin(), path.rend());
      way_back.push_back(origin);
    }
  };

  Lane* lane_for(const Transit& transit, const wire::EnvelopeT& envelope, Instant now);
  [[nodiscard]] std::uint64_t start_of(LaneKey key, const wire::EnvelopeT& envelope) const;
  void accept(Lane& lane, const Transit& transit, const wire::DestinationT& destination,
              const wire::EnvelopeT& envelope);
  void abandon(Incarnation origin, std::uint32_t last_stream, Instant now);
  Trail trail_of(Lane& lane, const std::vector<BrokerId>& path, const wire::EnvelopeT& envelope);
  /// Whether what waits in all lanes is over so many times its limit.
  bool is_over_limit(std::size_t times);
  /// Returns the number of its messages that have been delivered.
  std::size_t deliver(LaneKey key, Lane& lane, const Arrival& arrival, Slice& slice, Instant now);
  /// Returns whether anything moved.
  bool drain(LaneKey key, Lane& lane, Slice& slice, Instant now);
  /// Whether an earlier incarnation's messages wait in this lane.
  [[nodiscard]] bool is_held_before(LaneKey key, const Lane& lane) const;
  void report_lost(Lane& lane, Instant now);
  /// When a timely lane stops waiting for a hole or at a barrier.
  [[nodiscard]] static Instant timeout_at(const Lane& lane);
  [[nodiscard]] bool passed(LaneKey key, const Lane& lane, const wire::LaneBarrier& barrier) const;
  void acknowledge(LaneKey key, Lane& lane, Instant now);
  void forget_ended(Instant now);

  const Options& options_;
  std::size_t buffer_;
  /// No less than what waits in all lanes.
  std::size_t at_most_ = 0;
  Duration forget_after_;
  overlay::Overlay& overlay_;
  Subscribers& subscribers_;
  LatencyBook* latencies_;
  SavePoints& saves_;
  const Memory& memory_;
  Counters& counters_;
  std::map<LaneKey, Lane> lanes_;
  /// The last of the streams that each origin has given up.
  std::map<Incarnation, std::uint32_t> abandoned_;
  /// What the store has, and the lanes for which that is out of date.
  std::map<LaneKey, Position> saved_;
  std::set<LaneKey> unsaved_;
  /// The lanes with something to deliver or to acknowledge.
  std::set<LaneKey> busy_;
  std::vector<LaneKey> in_turn_;
  LaneKey last_served_{};
  Overdraft<LaneKey> overdraft_;
  /// The lanes that are held back in this pass, each with the first incarnation to be.
  std::map<std::pair<BrokerId, LaneId>, Incarnation> held_;
  Instant wake_at_ = never;
  Instant next_sweep_;
};

}  // namespace plait::qos
