// Floods retained messages. Each link has a cursor into the store's log and is sent a piece at a
// time, among the traffic that has no budget, so a slow link skips the values that were replaced
// before its turn came. A new link is sent only the buckets in which the two ends' digests differ.
#pragma once

#include <bitset>

#include "broker/clients/dispatcher.hpp"
#include "qos/forwarder.hpp"

namespace plait::broker::retained {

class Exchange {
 public:
  Exchange(Store& store, overlay::Overlay& overlay, overlay::Connections& connections,
           qos::Forwarder& forwarder, Dispatcher& dispatcher, qos::Counters& counters)
      : store_(store),
        overlay_(overlay),
        connections_(connections),
        forwarder_(forwarder),
        dispatcher_(dispatcher),
        counters_(counters) {}

  void handle_link_opened(BrokerId peer);
  void handle_closed(ConnectionId connection) { neighbours_.erase(connection); }
  /// Returns false for a frame that is not about retained messages. Throws WireError.
  bool handle_frame(const overlay::Link& from, const protocol::Frame& frame, Instant now);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Neighbour {
    /// This broker's as the link opened, until the other's has arrived.
    std::vector<std::uint64_t> digest;
    std::uint64_t opened_at;
    std::optional<std::bitset<std::tuple_size_v<Digest>>> differing{};
    std::uint64_t cursor = 0;
    Instant resting_until{};
  };

  static void handle_digest(Neighbour& neighbour, const wire::RetainedDigestT& theirs);
  void handle_update(const overlay::Link& from, const wire::RetainedUpdateT& update,
                     ByteView records, Instant now);
  [[nodiscard]] Instant due(ConnectionId connection, const Neighbour& neighbour) const;
  void send_piece(const overlay::Link& link, Neighbour& neighbour, Instant now);

  Store& store_;
  overlay::Overlay& overlay_;
  overlay::Connections& connections_;
  qos::Forwarder& forwarder_;
  Dispatcher& dispatcher_;
  qos::Counters& counters_;
  std::map<ConnectionId, Neighbour> neighbours_;
};

}  // namespace plait::broker::retained
