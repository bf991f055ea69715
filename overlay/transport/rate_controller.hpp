// Estimates a link's bandwidth, and finds the rate at which the network's queue stays short.
//
// The queue shows as one-way delay above the least that has been seen, as in LEDBAT (RFC 6817).
// While it is over its target, the bottleneck is busy, so the rate of delivery is the bandwidth, as
// in BBR. The controller then drains the queue, resumes a little below that rate, and grows again,
// slowly at first. Heavy loss counts like a long queue, even if it is repaired.
//
// A queue that returns however far the rate falls is another flow's. Yielding to it would starve
// this link and help no budget, so for a while TCP competes unpaced, as in Copa's competitive mode.
#pragma once

#include <deque>

#include "overlay/peer_clock.hpp"
#include "protocol/base/damper.hpp"
#include "protocol/base/units.hpp"

namespace plait::overlay {

class RateController {
 public:
  /// From one acknowledged packet.
  struct Sample {
    Instant sent;
    /// By the neighbour's clock.
    Stamp arrived;
    /// All that the link had sent by then.
    std::uint64_t bytes;
  };

  /// With a `ceiling` it starts there, and never goes above it. A link that may be `narrow` starts
  /// lower, and is guarded for good: a queue that has formed there takes long to drain.
  explicit RateController(protocol::Bandwidth ceiling, bool narrow = false);

  /// Traffic with that much slack is using the link, so its queue has to be kept short.
  void guard(Duration slack, Instant now);
  /// Something waits for the rate.
  void note_limited() { limited_ = true; }
  /// Much waits, for whatever reason.
  void note_backlog(Instant now) { backlog_at_ = now; }
  void handle_fate(bool arrived) { ++(arrived ? arrived_ : lost_); }
  /// Returns whether it has cut the rate.
  bool handle_sample(const Sample& sample, Duration round_trip, Instant now);
  /// The link was silent for a while, which says nothing about its bandwidth.
  void handle_outage();
  void advance(Instant now);

  [[nodiscard]] protocol::Bandwidth rate() const;
  /// Messages with a budget cannot wait for the rate to grow. So they may go faster than it, the
  /// more so the longer ago the link was full, until a queue or loss proves that wrong.
  [[nodiscard]] protocol::Bandwidth datagram_rate() const;
  /// Whether the stream is held to the rate.
  [[nodiscard]] bool paces_stream() const { return pacing_; }
  /// Another flow has lately kept a queue of several round trips.
  [[nodiscard]] bool faces_deep_queue() const { return deep_queue_; }
  /// The queueing delay that it allows.
  [[nodiscard]] Duration target() const;
  /// Unlimited until the link has been seen full.
  [[nodiscard]] protocol::Bandwidth bandwidth() const;

 private:
  struct Point {
    Sample sample;
    Duration delay;
    std::uint64_t arrived;
    std::uint64_t lost;
  };

  /// Returns the queueing delay.
  Duration record(const Sample& sample, Instant now);
  /// In bytes a second, over the points from `first` on.
  [[nodiscard]] double delivery(const Point& first) const;
  /// The first point from which on the bottleneck has been busy.
  [[nodiscard]] const Point& queue_began() const;
  /// Follows a stream that TCP alone controls. It takes bytes in bursts, so this is by seconds.
  void follow_unpaced(const Sample& sample, bool congested);
  /// The target, but for the time that packets take on a narrow link.
  [[nodiscard]] Duration wanted_target() const;
  void look_for_longer_path();
  void set_rate(double rate);
  void back_off(double delivered, Duration queue, Duration round, Instant now);
  void grow(Duration queue, Duration round, Duration passed);

  static constexpr protocol::Damper::Policy competition_damping{.hold_down = {4s, 16s, 4},
                                                                .memory = 20s};

  /// All in bytes a second.
  double ceiling_;
  double rate_;
  double bandwidth_ = 0;
  /// What was delivered when the link was last full.
  double last_full_ = 0;
  /// The rate before the present run of strikes.
  double rate_before_ = 0;

  std::deque<Point> points_;
  std::optional<Duration> base_delay_;
  std::uint64_t arrived_ = 0;
  std::uint64_t lost_ = 0;
  Instant sampled_at_;
  Instant full_at_ = Instant::min();
  double hoped_rate_;
  bool limited_ = false;
  Instant limited_at_ = Instant::min();
  Instant backlog_at_ = Instant::min();

  Duration slack_{};
  Instant slack_until_ = Instant::min();
  Instant guarded_until_ = Instant::min();
  bool pacing_ = false;
  /// The share of the rate that is used until the queue has drained.
  double drain_factor_ = 1;
  Instant drained_at_ = Instant::min();
  /// When the present spell of a long queue began.
  Instant congested_since_ = never;
  /// Back-offs in a row that did not help.
  int strikes_ = 0;
  /// The shortest queue that the later ones saw.
  Duration least_queue_{};
  /// The shortest queue since the last back-off, which should have emptied it.
  Duration least_drained_{};
  bool deep_queue_ = false;
  std::optional<Sample> unpaced_from_;
  protocol::Damper competition_{competition_damping};
};

}  // namespace plait::overlay
