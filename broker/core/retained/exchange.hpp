// Floods retained messages. Each link has a cursor into the store's log and is sent a piece at a
// time, among the traffic that has no budget, so a slow link skips the values that were replaced
// before its turn came. A new link is sent only the buckets in which the two ends' digests differ
// (anti-entropy; Demers et al., 1987). Besides those, a broker without transit sends only its own.
#pragma once

#include <bitset>

#include "broker/core/retained/delivery.hpp"
#include "qos/links/forwarder.hpp"

namespace plait::broker::retained {

class Exchange {
 public:
  Exchange(Store& store, overlay::Overlay& overlay, qos::Forwarder& forwarder, Delivery& delivery,
           qos::Counters& counters)
      : store_(store),
        overlay_(overlay),
        forwarder_(forwarder),
        delivery_(delivery),
        counters_(counters) {}

  void handle_link_opened(BrokerId peer);
  void handle_closed(ConnectionId connection) { neighbours_.erase(connection); }
  void handle_digest(const overlay::Link& from, const wire::RetainedDigestT& theirs);
  /// Throws WireError.
  void handle_update(const overlay::Link& from, const wire::RetainedUpdateT& update,
                     ByteView records, Instant now);

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const;

 private:
  struct Neighbour {
    /// This broker's digest as the link opened, until the other's has arrived.
    std::vector<std::uint64_t> digest;
    std::uint64_t opened_at;
    std::optional<std::bitset<std::tuple_size_v<Digest>>> differing{};
    std::uint64_t cursor = 0;
    Instant resting_until{};
  };

  [[nodiscard]] Instant due(ConnectionId connection, const Neighbour& neighbour) const;
  void send_piece(const overlay::Link& link, Neighbour& neighbour, Instant now);

  Store& store_;
  overlay::Overlay& overlay_;
  qos::Forwarder& forwarder_;
  Delivery& delivery_;
  qos::Counters& counters_;
  std::map<ConnectionId, Neighbour> neighbours_;
};

}  // namespace plait::broker::retained
