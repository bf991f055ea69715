// One slow or absent broker must not stop an edge's lanes, so the hub then acknowledges messages
// that this broker still lacks. It tells the edge first. If the edge fails over meanwhile, its next
// hub warns that broker's subscribers before their streams go on.
#pragma once

#include "broker/edge/hub/edge_link.hpp"
#include "qos/lanes/outbound.hpp"

namespace plait::broker::edge {

class Arrears {
 public:
  Arrears(EdgeLink& link, const qos::Outbound& outbound) : link_(link), outbound_(outbound) {}

  /// Takes the stretch over. Returns whether the edge knows that its destination is behind.
  bool take_over(const qos::Outbound::Stretch& stretch);
  void handle(const wire::OwingT& answer) { known_ = std::min(answer.number, number_); }
  /// The edge is told again.
  void handle_link() { changed_ = number_ > 0; }
  /// The brokers that have just been warned are behind until they have had that, in case the edge
  /// moves on again.
  void handle_takeover();

  void advance(Instant now);
  [[nodiscard]] Instant next_deadline() const { return owed_.empty() ? never : review_at_; }

 private:
  struct Owed {
    /// The first Owing that names the broker.
    std::uint64_t since;
    std::map<LaneId, qos::Outbound::Stretch> lanes{};
  };

  EdgeLink& link_;
  const qos::Outbound& outbound_;
  std::map<BrokerId, Owed> owed_;
  std::uint64_t number_ = 0;
  std::uint64_t known_ = 0;
  bool changed_ = false;
  Instant review_at_;
};

}  // namespace plait::broker::edge
