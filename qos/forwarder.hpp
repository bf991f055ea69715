// Moves Data frames over links. The origin chose the paths and the frame carries them, so this
// neither matches nor remembers anything: it groups destinations by their next broker and gives
// each branch one frame with the messages that the branch wants.
#pragma once

#include <map>

#include "overlay/overlay.hpp"
#include "qos/counters.hpp"
#include "qos/link_queue.hpp"
#include "qos/options.hpp"
#include "qos/reassembler.hpp"

namespace plait::qos {

/// A Data frame inside a broker.
struct Transit {
  /// Its `present` and `born_us` are set afresh for each link.
  wire::DataT header;
  /// Null in a poll.
  protocol::BatchPtr batch;
  /// When the origin took the batch, on this broker's clock.
  Instant born;
};

class Forwarder {
 public:
  Forwarder(const Options& options, overlay::Overlay& overlay, overlay::Connections& connections,
            Counters& counters)
      : queue_limit_(options.link_queue),
        overlay_(overlay),
        connections_(connections),
        counters_(counters) {}

  /// Sends each destination's part to broker `header.hop` of its path.
  void send(Transit transit);

  /// Takes a Data or Fragment frame, passes on what goes further, and returns what ends here.
  /// Throws WireError.
  std::optional<Transit> receive(const overlay::Link& from, protocol::Frame& frame, Instant now);

  void poll_output(ConnectionId connection, Bytes& out);
  void handle_closed(ConnectionId connection) { ends_.erase(connection); }

  [[nodiscard]] std::size_t queued_bytes(ConnectionId connection) const;

 private:
  struct LinkEnd {
    LinkQueue queue;
    Reassembler fragments;
  };

  LinkEnd& end_of(const overlay::Link& link);
  std::optional<Transit> receive_data(const overlay::Link& from, protocol::Frame& frame,
                                      Instant now);
  void send_branch(BrokerId next, Transit& branch);

  std::size_t queue_limit_;
  overlay::Overlay& overlay_;
  overlay::Connections& connections_;
  Counters& counters_;
  std::map<ConnectionId, LinkEnd> ends_;
};

}  // namespace plait::qos
