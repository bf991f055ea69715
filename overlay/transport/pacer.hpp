// When a link may send. Its token buckets hold the stream to what datagrams leave of the
// controller's rate, but to no less than an eighth, and hold both to the `bandwidth` setting.
//
// A thin stream of datagrams never waits for the rate: while little is in flight it cannot be what
// fills a queue, and a wrong estimate must not cost it its budget.
#pragma once

#include "overlay/transport/packet.hpp"
#include "overlay/transport/rate_controller.hpp"

namespace plait::overlay {

class Pacer {
 public:
  explicit Pacer(protocol::Bandwidth ceiling, bool narrow = false);

  RateController& controller() { return controller_; }
  [[nodiscard]] const RateController& controller() const { return controller_; }
  void handle_sample(const RateController::Sample& sample, Duration round_trip, Instant now);

  /// Counts bytes that have been sent, not including the headers below them.
  void charge(Carrier carrier, std::size_t bytes, Instant now);
  /// All that has been charged, with those headers.
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

  /// While only messages with a budget wait for the stream, it may go as fast as datagrams.
  void set_only_urgent(bool only) { only_urgent_ = only; }
  [[nodiscard]] Instant stream_at() const;
  /// How much to write at a time, which is the most that holds an urgent frame up.
  [[nodiscard]] std::size_t piece_size() const;
  struct Steering {
    protocol::Bandwidth most;
    bool loss_based = false;
  };
  /// What the kernel has to be told, if that has changed.
  std::optional<Steering> take_steering();
  /// Never while too much is in flight.
  [[nodiscard]] Instant datagram_at(std::size_t in_flight, Duration round_trip) const;
  /// A datagram waits for datagram_at().
  void note_datagram_waits();

 private:
  [[nodiscard]] protocol::Bandwidth stream_rate() const;

  protocol::Bandwidth ceiling_;
  RateController controller_;
  std::uint64_t bytes_ = 0;
  std::size_t thin_window_;
  bool datagram_waited_ = false;
  bool only_urgent_ = false;
  Steering steering_;
  /// When each bucket is out of debt.
  Instant ceiling_at_;
  Instant stream_at_;
  Instant stream_floor_at_;
  Instant datagram_at_;
};

}  // namespace plait::overlay
