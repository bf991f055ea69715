// Moves Data frames over links by source routing. The origin chose the paths and the frame carries
// them, so this neither matches nor remembers anything: it groups destinations by their next broker
// and gives each branch one frame with the messages that the branch wants.
#pragma once

#include <map>

#include "overlay/overlay.hpp"
#include "qos/counters.hpp"
#include "qos/links/hop_watch.hpp"
#include "qos/links/link_queue.hpp"
#include "qos/links/reassembler.hpp"
#include "qos/load/flow_meter.hpp"
#include "qos/memory.hpp"
#include "qos/options.hpp"
#include "qos/terms.hpp"

namespace plait::qos {

/// A Data frame inside a broker.
struct Transit {
  /// Its `present` and `born_us` are set afresh for each link.
  wire::DataT header;
  /// Null in a poll, and beside a stripe.
  protocol::BatchPtr batch;
  /// When the origin took the batch, on this broker's clock.
  Instant born;
  Bytes stripe{};
  /// Where its lane starts, for a frame that has been received.
  BrokerId sender{};
};

inline LaneKey lane_of(const wire::DataT& header) {
  return {header.owner != Incarnation::none ? header.owner : header.provenance.incarnation(),
          header.lane};
}

Terms terms_of(const wire::DataT& header, const wire::DestinationT& destination);

class Forwarder {
 public:
  Forwarder(const Options& options, overlay::Overlay& overlay, overlay::Connections& connections,
            routing::Router& router, FlowMeter& meter, const Memory& memory, Counters& counters)
      : options_(options),
        overlay_(overlay),
        connections_(connections),
        router_(router),
        meter_(meter),
        memory_(memory),
        counters_(counters),
        hop_watch_(overlay, router, counters) {}

  /// Sends each destination's part to broker `header.hop` of its path.
  void send(Transit transit, Instant now);

  /// Bulk frames are those too large to go ahead of messages. They take turns with the lanes that
  /// have no budget. One that is sent only while takes_bulk() holds is never dropped. Another
  /// `flow` has turns of its own, and its frames are dropped from a full queue.
  [[nodiscard]] bool takes_bulk(ConnectionId connection) const;
  void send_bulk(const overlay::Link& link, Bytes frame, Instant now, LaneKey flow = {});

  /// Sends an encoded bulk frame one hop further along its path.
  void carry(const std::vector<BrokerId>& path, Bytes frame, LaneKey flow, Instant now) {
    if (const overlay::Link* link = overlay_.links().next_on(path))
      send_bulk(*link, std::move(frame), now, flow);
  }

  /// Takes a Fragment frame, and returns the encoded frame that it completes. Throws WireError.
  std::optional<Bytes> reassemble(const overlay::Link& from, const protocol::Frame& frame);
  /// Takes a Data frame, passes on what goes further, and returns what ends here.
  /// Throws WireError.
  std::optional<Transit> receive(const overlay::Link& from, protocol::Frame& frame, Instant now);

  /// `ahead` is the size of the control frames that went first.
  void poll_output(ConnectionId connection, std::size_t ahead, Bytes& out, Instant now);
  /// Sends what goes by datagrams, and wakes the streams that have something to write.
  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;
  /// When that connection's stream has something to write.
  [[nodiscard]] Instant next_poll(ConnectionId connection) const;
  void handle_closed(ConnectionId connection) { ends_.erase(connection); }

  [[nodiscard]] std::size_t queued_bytes(ConnectionId connection) const;

 private:
  struct LinkEnd {
    LinkQueue queue;
    Reassembler fragments;
  };

  LinkEnd& end_of(const overlay::Link& link);
  void send_branch(BrokerId next, Transit& branch, Instant now);

  const Options& options_;
  overlay::Overlay& overlay_;
  overlay::Connections& connections_;
  const routing::Router& router_;
  FlowMeter& meter_;
  const Memory& memory_;
  Counters& counters_;
  HopWatch hop_watch_;
  std::map<ConnectionId, LinkEnd> ends_;
};

}  // namespace plait::qos
