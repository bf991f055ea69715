// Messages that are to be published only on a condition: that their id is new, or that somebody
// listens. On a topic that is not durable both are decided as the message is about to be sent, so
// one that waits or is refused takes no id. A log has its own ids (store/retries.hpp).
#pragma once

#include "broker/core/publish/distributor.hpp"
#include "broker/store/message_ids.hpp"
#include "protocol/base/generations.hpp"

namespace plait::broker {

class Conditions {
 public:
  /// An id is kept this long, unless that many others come first. Little memory keeps fewer.
  static constexpr Duration id_lifetime = 1h;
  static constexpr std::size_t max_ids = 800'000;

  struct Sorted {
    protocol::Selection duplicates;
    protocol::Selection unheard;
    /// May be sent now. Those that are in none of the three have to be sorted again afterwards.
    protocol::Selection passing;
  };

  Conditions(Distributor& distributor, overlay::LinkStateDatabase& link_state,
             const qos::Memory& memory)
      : distributor_(distributor), link_state_(link_state), memory_(memory) {}

  /// Call with each batch that a client publishes. Returns whether any message has a condition.
  bool handle_taken(const protocol::Batch& batch);
  /// False only if none of its messages has one.
  [[nodiscard]] bool may_concern(const qos::Arrival& part) const {
    return part.batch->provenance().first_offset() < end_ && !part.for_groups_only() &&
           !part.batch->holds_results();
  }
  Sorted sort(const protocol::Batch& batch, const protocol::Selection& messages, qos::Slice& slice,
              Instant now);
  /// For a durable topic: the requests among them that nobody wants.
  protocol::Selection unheard_among(const protocol::Batch& batch,
                                    const protocol::Selection& messages, qos::Slice& slice);
  void handle_sent(const qos::Arrival& part, qos::SavePoint saved_at, Instant now);
  /// By then, all that has been sent with an id is as safe as it will be.
  [[nodiscard]] qos::SavePoint saved_at() const { return saved_at_; }
  /// Frees the ids once all have expired.
  void advance(Instant now) {
    if (now >= last_expiry_) expiries_.reset();
  }

 private:
  Instant& expiry_of(const store::IdDigest& id);

  Distributor& distributor_;
  overlay::LinkStateDatabase& link_state_;
  const qos::Memory& memory_;
  /// No message from this offset on has a condition.
  std::uint64_t end_ = 0;
  std::optional<protocol::Generations<store::IdDigest, Instant>> expiries_;
  Instant last_expiry_;
  qos::SavePoint saved_at_{};
};

}  // namespace plait::broker
