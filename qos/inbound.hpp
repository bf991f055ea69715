// The lanes that end at this broker. Each is put in order, handed to the subscribers as fast as
// they take it, and acknowledged back along the path that it came by.
#pragma once

#include <map>
#include <set>

#include "qos/forwarder.hpp"
#include "qos/lane_receiver.hpp"

namespace plait::qos {

class Inbound {
 public:
  Inbound(const Options& options, Duration forget_after, overlay::Overlay& overlay,
          Subscribers& subscribers, Counters& counters)
      : buffer_(std::max(options.destination_buffer, options.lane_window)),
        forget_after_(forget_after),
        overlay_(overlay),
        subscribers_(subscribers),
        counters_(counters) {}

  /// Takes a frame whose destinations all end here. Throws WireError.
  void handle_data(const Transit& transit, Instant now);

  /// Delivers and acknowledges. Call it in every turn, after subscribers have let go of lanes.
  void advance(Instant now);

 private:
  struct Lane {
    BrokerId origin;
    std::uint32_t stream;
    std::string pattern;
    LaneReceiver receiver;
    Instant last_heard;

    /// The newest transmission to arrive, and the way back from it.
    std::uint64_t transmission = 0;
    std::vector<BrokerId> way_back;
    bool ack_owed = false;

    std::vector<BrokerId> trail_path;
    Trail trail;
  };

  Lane* lane_for(const Transit& transit, const wire::DestinationT& destination, Instant now);
  Trail trail_of(Lane& lane, const std::vector<BrokerId>& path);
  /// Returns whether anything moved.
  bool drain(LaneKey key, Lane& lane, Instant now);
  [[nodiscard]] bool passed(LaneKey key, const Lane& lane, const wire::Barrier& barrier) const;
  void acknowledge(LaneKey key, Lane& lane);
  void forget_ended_runs(Instant now);

  std::size_t buffer_;
  Duration forget_after_;
  overlay::Overlay& overlay_;
  Subscribers& subscribers_;
  Counters& counters_;
  std::map<LaneKey, Lane> lanes_;
  /// Those with something to deliver or to acknowledge.
  std::set<LaneKey> busy_;
  Instant next_sweep_;
};

}  // namespace plait::qos
