// Tells an edge which of its topics wait at the hub for a consumer. The edge then keeps them back
// as any origin does, and they do not fill the lane that its other topics share.
#pragma once

#include "broker/edge/hub/edge_link.hpp"
#include "protocol/pattern_set.hpp"

namespace plait::broker::edge {

class HeldTopics {
 public:
  explicit HeldTopics(EdgeLink& link) : link_(link) {}

  /// `publisher` is as the edge knows it.
  void add(qos::LaneKey lane, PublisherId publisher, std::string_view topic);
  /// `waiting` gives the bytes of a lane that the hub has yet to pass on.
  void advance(const std::function<std::size_t(qos::LaneKey)>& waiting, Instant now);
  [[nodiscard]] Instant next_deadline() const { return lanes_.empty() ? never : repeat_at_; }

 private:
  struct Lane {
    protocol::PatternSet topics{16};
    std::set<PublisherId> publishers;
    /// As the edge was last told.
    std::size_t waiting = 0;
  };

  EdgeLink& link_;
  std::map<qos::LaneKey, Lane> lanes_;
  Instant repeat_at_;
};

}  // namespace plait::broker::edge
