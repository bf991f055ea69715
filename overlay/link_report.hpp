// What a broker tells the overlay about one neighbour. It outlives connections, to remember flaps.
//
// Flap damping (RFC 2439): a worsening is reported at once, and an improvement after a hold-down,
// which doubles with each flap and halves in ten calm seconds. A broker's stall is no flap of its
// links. Small changes are ignored, and moderate ones can wait.
#pragma once

#include <wire_generated.h>

#include "overlay/round_trip.hpp"
#include "protocol/base/damper.hpp"

namespace plait::overlay {

struct Measurement {
  RoundTrip round_trip;
  bool suspect = false;
  /// The last suspicion was a broker's stall.
  bool excused = false;
  bool datagrams = false;
  double loss = 0;
  double repair_share = 0;
  double bandwidth = 0;
};

class LinkReport {
 public:
  /// How much a change matters: one of a measurement may wait or not, and one of health is told to
  /// everybody by every way, at once if it is for the worse.
  enum class News : std::uint8_t { none, minor, major, better, worse };

  /// The default measurement is that of a link which is down.
  News update(const Measurement& measured, Instant now);
  [[nodiscard]] Instant next_deadline() const { return std::min(released_at_, settles_at_); }

  [[nodiscard]] wire::LinkHealth health() const { return health_; }
  [[nodiscard]] wire::AdjacencyT to_wire(BrokerId peer) const;

 private:
  static constexpr protocol::Damper::Policy damping{.hold_down = {1s, 30s}, .half_life = 10s};

  News follow_health(wire::LinkHealth health, bool excused, Instant now);
  News follow_latency(const RoundTrip& round_trip, Instant now);
  News follow_traffic(const Measurement& measured);
  void note_flap(Instant now);

  wire::LinkHealth health_ = wire::LinkHealth::down;
  Duration latency_{};
  Duration settled_{};
  bool held_down_ = false;
  bool datagrams_ = false;
  double loss_ = 0;
  double repair_share_ = 0;
  double bandwidth_ = 0;

  bool ever_down_ = false;
  /// It was held down before its present trouble began.
  bool held_before_ = false;
  Instant troubled_at_;
  protocol::Damper flaps_{damping};
  Instant released_at_ = never;
  Instant settles_at_ = never;
};

}  // namespace plait::overlay
