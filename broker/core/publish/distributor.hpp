// Sends a batch that its origin has admitted to all who want it. One pass matches it against the
// subscriptions here and the other brokers' summaries; the claims of shared groups follow from
// both.
#pragma once

#include "broker/core/deliver/live_delivery.hpp"
#include "broker/core/publish/gate.hpp"
#include "qos/lanes/newest_values.hpp"
#include "query_layer/cluster/watermarks.hpp"

namespace plait::broker {

class Distributor {
 public:
  struct Sent {
    /// The save that the batch's acknowledgement has to wait for.
    qos::SavePoint saved_at{};
    /// For the results of a query: the brokers whose subscribers wanted any.
    std::vector<BrokerId> audience{};
    /// For an edge's messages: they have arrived once this has been passed.
    qos::Outbound::Fence fence{};
  };

  Distributor(const overlay::Overlay& overlay, Subscriptions& subscriptions,
              routing::RemoteSummaries& summaries, Groups& groups, LiveDelivery& live,
              qos::Outbound& outbound, qos::SideLanes& side_lanes, qos::NewestValues& newest,
              retained::Store& retained, qos::LatencyBook& latencies,
              query_layer::Watermarks& watermarks, FieldSurveys& surveys, qos::SavePoints& saves,
              qos::Counters& counters)
      : self_(overlay.self()),
        at_edge_(overlay.is_edge()),
        subscriptions_(subscriptions),
        summaries_(summaries),
        groups_(groups),
        live_(live),
        outbound_(outbound),
        side_lanes_(side_lanes),
        newest_(newest),
        retained_(retained),
        latencies_(latencies),
        watermarks_(watermarks),
        surveys_(surveys),
        saves_(saves),
        counters_(counters),
        remote_(summaries.index()) {}

  /// Whether the broker is so short of time that the whole lane has to wait.
  [[nodiscard]] bool holds(LaneId lane) const { return live_.hold({self_.incarnation, lane}); }
  /// Divides a part among the side lanes of its lane.
  [[nodiscard]] qos::LaneParts split(LaneId lane, const qos::Arrival& part) const {
    return side_lanes_.split(lane, *part.batch, part.wanted);
  }
  /// Matches the first of those messages of the part, and all unless they take more than a slice.
  Routed route(LaneId lane, const qos::Arrival& part, const protocol::Selection& messages,
               qos::Slice& slice);
  struct Listened {
    /// The first of the requests, and all unless they take more than a slice.
    protocol::Selection asked;
    protocol::Selection heard{};
  };
  /// Finds the requests that a subscriber wants who is there, as far as this broker can tell.
  Listened find_listeners(const protocol::Batch& batch, const protocol::Selection& requests,
                          overlay::LinkStateDatabase& link_state, qos::Slice& slice);
  /// The part has just the routed messages. `prepare` is told the lane that they take in the end,
  /// and may relabel them.
  Sent send(const qos::LaneSpec& spec, LaneId lane, qos::Arrival& part, Routed routed,
            const std::function<void(LaneId)>& prepare, Instant now);
  /// Tells the subscribers of those messages of the part, here and at other brokers, of a gap.
  void report_overflow(LaneId lane, const qos::Arrival& part, protocol::Selection messages,
                       Instant now);
  /// The work that sending has made since the last call.
  qos::Work take_work() { return std::exchange(work_, {}) + live_.take_work(); }
  /// For a message that an earlier incarnation still owed that broker.
  void resend(BrokerId destination, LaneId lane, const qos::Parcel& parcel, Instant now) {
    outbound_.push_to(destination, lane, parcel, now);
  }
  void put_first(LaneId lane, BrokerId destination) { outbound_.put_first(lane, destination); }
  /// The log had the batch already, yet the broker may have died between storing it and retaining
  /// it. Returns whether it has retained any.
  bool retain_repeat(const qos::Arrival& part, Instant now);
  /// At an edge: whether the batch stays at the site, whatever the core wants.
  std::function<bool(const protocol::Batch&)> is_private;
  std::vector<qos::Arrival> take_unclaimed() { return live_.take_unclaimed(); }

 private:
  qos::LatencyBook::Page& page_of(const qos::LaneSpec& spec);
  void retain(const qos::Arrival& part, const qos::Outbound::Recipients& recipients, Instant now);

  const overlay::Self& self_;
  bool at_edge_;
  Subscriptions& subscriptions_;
  const routing::RemoteSummaries& summaries_;
  Groups& groups_;
  LiveDelivery& live_;
  qos::Outbound& outbound_;
  qos::SideLanes& side_lanes_;
  qos::NewestValues& newest_;
  retained::Store& retained_;
  qos::LatencyBook& latencies_;
  query_layer::Watermarks& watermarks_;
  FieldSurveys& surveys_;
  qos::SavePoints& saves_;
  qos::Counters& counters_;
  routing::Matches remote_;
  qos::Work work_;
  std::pair<LaneId, qos::LatencyBook::Page*> last_page_{};
};

}  // namespace plait::broker
