// A barrier across the overlay, like the markers of Chandy and Lamport (1985). It finds out when
// this broker has had everything that the others sent it before they knew of the subscriptions at a
// third, the *witness*. From then on, whatever this broker has not yet got goes to the witness too.
#pragma once

#include "qos/control/control_stream.hpp"
#include "qos/control/membership.hpp"
#include "qos/lanes/outbound.hpp"
#include "routing/interest/summary_exchange.hpp"

namespace plait::qos {

class Barriers {
 public:
  Barriers(routing::SummaryExchange& summaries, const Outbound& outbound, ControlStream& stream,
           const Membership& membership)
      : summaries_(summaries), outbound_(outbound), stream_(stream), membership_(membership) {}

  /// The summary version that a barrier needs in order to have this broker as its witness.
  [[nodiscard]] std::uint64_t own_summary_version() const { return summaries_.own().version(); }
  /// The brokers that a barrier goes to.
  [[nodiscard]] std::vector<Instance> origins() const { return membership_.incarnations(); }
  /// Sends a barrier to every broker, and returns its request id. Calls in one turn share both.
  std::uint64_t ask(const Instance& witness, std::uint64_t summary_version);
  [[nodiscard]] bool answered(const Instance& origin, const Instance& witness,
                              std::uint64_t request_id) const;

  void handle(const Instance& from, const control::BarrierT& barrier) {
    Pending& pending = pending_[{from, barrier.witness}];
    (pending.fence ? pending.next.emplace() : pending.barrier) = barrier;
  }
  void handle(const Instance& from, const control::BarrierPassedT& passed) {
    answers_[{from, passed.witness}] = passed.request_id;
  }

  void advance();
  /// Drops what concerns incarnations that have ended.
  void sweep();

 private:
  /// The other broker, and the witness.
  using Pair = std::pair<Instance, Instance>;
  struct Pending {
    control::BarrierT barrier;
    /// Set once the witness's summary is here.
    std::optional<Outbound::Fence> fence;
    /// A later one does not move the fence, or a stream of them would never be answered.
    std::optional<control::BarrierT> next;
  };

  [[nodiscard]] bool knows(const control::BarrierT& barrier) const;

  routing::SummaryExchange& summaries_;
  const Outbound& outbound_;
  ControlStream& stream_;
  const Membership& membership_;
  std::uint64_t request_id_ = 1;
  std::map<Instance, std::uint64_t> versions_;
  std::set<Instance> wanted_;
  std::map<Pair, std::uint64_t> answers_;
  std::map<Pair, Pending> pending_;
};

}  // namespace plait::qos
