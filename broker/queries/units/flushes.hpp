// Finds out when this broker has had everything that the others sent it before they knew of a
// backup's subscriptions. From then on, whatever it has not yet got goes to the backup too.
#pragma once

#include "broker/queries/units/liveness.hpp"
#include "broker/queries/units/post.hpp"

namespace plait::broker::queries {

class Flushes {
 public:
  Flushes(const Services& services, Post& post, const Liveness& liveness)
      : services_(services), post_(post), liveness_(liveness) {}

  /// Asks every broker. Those of one turn share their letters, and their ticket.
  std::uint64_t ask(const Holder& witness, std::uint64_t summary_version);
  [[nodiscard]] bool answered(const Holder& origin, const Holder& witness,
                              std::uint64_t ticket) const;

  void handle(const Holder& from, const letters::FlushT& flush) {
    orders_[{from, flush.witness}] = {flush, {}};
  }
  void handle(const Holder& from, const letters::FlushedT& flushed) {
    answers_[{from, flushed.witness}] = flushed.ticket;
  }

  /// Call late in every turn.
  void advance();
  /// Drops what concerns runs that have ended.
  void sweep();

 private:
  /// The other broker, and the witness.
  using Pair = std::pair<Holder, Holder>;
  struct Order {
    letters::FlushT flush;
    /// Set once the witness's summary is here.
    std::optional<qos::Outbound::Fence> fence;
  };

  [[nodiscard]] bool knows(const letters::FlushT& flush) const;

  const Services& services_;
  Post& post_;
  const Liveness& liveness_;
  std::uint64_t ticket_ = 1;
  std::map<Holder, std::uint64_t> versions_;
  std::set<Holder> wanted_;
  std::map<Pair, std::uint64_t> answers_;
  std::map<Pair, Order> orders_;
};

}  // namespace plait::broker::queries
