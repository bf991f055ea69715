// Measures one link, notices when it stops answering, and chooses the carrier of its packets.
//
// Data and its acknowledgements are the probes. An idle link sends a packet a second each way, and
// each answers the last. When an answer is overdue it asks again and again, and only a silence that
// outlasts its patience makes it suspect. A lane that nothing else protects takes that patience
// away.
//
// A metered link asks far more seldom, and is down only once a question has gone unanswered.
//
// Packets go by the stream until a small datagram and then a full one have been answered. They go
// back to it when it keeps answering while datagrams, or full ones, do not. Datagrams are then
// tried with back-off.
#pragma once

#include <array>

#include "overlay/round_trip.hpp"
#include "overlay/transport/loss_detector.hpp"
#include "overlay/transport/urgency.hpp"
#include "protocol/base/damper.hpp"
#include "protocol/base/units.hpp"

namespace plait::overlay {

/// What both ends of a link have agreed on.
struct LinkTerms {
  protocol::Bandwidth ceiling;
  bool datagrams = true;
  bool compress = false;
  Duration down_after = 4s;
  /// It is an edge's, whose bytes may be paid for.
  bool metered = false;
};

class Prober {
 public:
  struct Probe {
    Duration answer_within{};
    bool padded = false;
    /// An answer is overdue.
    bool retry = false;
  };

  Prober(const LinkTerms& terms, Instant now);

  LossDetector& sent(Carrier carrier) { return sent_.at(static_cast<std::size_t>(carrier)); }
  [[nodiscard]] const LossDetector& sent(Carrier carrier) const {
    return sent_.at(static_cast<std::size_t>(carrier));
  }
  void handle_sent(Carrier carrier, const SentPacket& packet);
  /// Gives the packet that the answer is for, if it tells something new of the carrier in use.
  std::optional<SentPacket> handle_ack(Carrier carrier, const Acknowledgement& ack, Instant arrived,
                                       Instant now);
  void handle_datagram(Instant now);
  /// This broker's own loop stood still until `now`; what came late meanwhile is not the link's
  /// fault.
  void handle_stall(Instant now);
  /// Budgeted traffic is using the link.
  void watch(const Urgency& urgency, Instant now);
  /// Messages have gone by the stream. If it is `paced`, the queue behind them is followed closely.
  void handle_bulk(std::size_t bytes, bool paced);
  /// The totals of what the stream has carried besides packets.
  void handle_stream_totals(std::uint64_t sent, std::uint64_t received, Instant now);
  /// The path may have ceased to carry full datagrams, so padded probes find out (RFC 8899).
  void check_size(Instant now);
  void handle_size_check(bool arrived);

  /// Updates suspicion and the carrier.
  void advance(Instant now);
  /// The probe to send by that carrier, if one is due.
  std::optional<Probe> take_probe(Carrier carrier, Instant now);
  /// For a packet that goes anyway: the wait to ask for, if that saves a probe.
  [[nodiscard]] std::optional<Duration> early_ask(Carrier carrier, Instant now) const;
  [[nodiscard]] Instant next_deadline() const;

  [[nodiscard]] Carrier carrier() const { return carrier_; }
  [[nodiscard]] bool suspect() const { return suspect_; }
  /// The last suspicion was the stall of a broker at either end.
  [[nodiscard]] bool excused() const { return excused_; }
  [[nodiscard]] bool in_stall() const { return shadow_turns_ > 0; }
  /// How long an answer has been overdue.
  [[nodiscard]] Duration silence(Instant now) const { return now - std::min(now, silent_since_); }
  /// Since when the neighbour has given no sign of life by a carrier that should have shown some.
  [[nodiscard]] Instant unheard_since(Instant stream_heard) const;
  [[nodiscard]] const RoundTrip& round_trip() const { return round_trip_; }
  /// One way. While the link is suspect, the wait for an answer is the better measurement.
  [[nodiscard]] Duration latency(Instant now) const;
  [[nodiscard]] const PeerClock& peer_clock() const { return peer_clock_; }

 private:
  [[nodiscard]] Instant overdue_at() const;
  [[nodiscard]] Instant suspect_at() const;
  [[nodiscard]] Duration idle_interval() const;
  /// How long the answer to a probe of an idle link may wait.
  [[nodiscard]] Duration idle_wait() const;
  /// A long round trip may be a queue on a narrow link, which probes must not add to.
  [[nodiscard]] Duration least_spacing() const;
  /// For the carrier in use: when a probe is due that wants its answer at once.
  [[nodiscard]] Instant urgent_probe_at() const;
  [[nodiscard]] Instant stream_probe_at() const;
  void fall_back(Instant now);
  void handle_trial(const SentPacket& answered, Instant now);

  static constexpr protocol::Damper::Policy fallback_damping{.hold_down = {250ms, 30s},
                                                             .memory = 1min};

  Duration down_after_;
  bool metered_;
  Duration burst_spacing_;
  std::array<LossDetector, 2> sent_;
  RoundTrip round_trip_;
  PeerClock peer_clock_;
  Carrier carrier_ = Carrier::stream;
  Instant last_asked_;
  Instant datagram_heard_ = Instant::min();

  /// Probes still to send in quick succession, to measure a new link or check a surprising result.
  int burst_;
  Instant last_probe_;
  Instant silent_since_ = never;
  Duration retry_spacing_{};
  bool suspect_ = false;
  bool excused_ = false;
  Instant stalled_at_ = Instant::min();
  int shadow_turns_ = 0;

  /// The least slack of the lanes that have only this link's vigilance to protect them.
  Duration exposed_slack_{};
  Instant exposed_until_ = Instant::min();
  bool exposed_ = false;
  std::size_t bulk_since_asked_ = 0;
  bool paced_ = false;

  // While datagrams are in use.
  Instant stream_asked_;
  std::array<std::uint64_t, 2> stream_totals_{};
  /// Since when the stream has carried something one way, and nothing the other.
  Instant one_sided_since_ = never;
  int stream_answers_ = 0;
  enum class SizeCheck : std::uint8_t { none, due, sent };
  SizeCheck size_check_ = SizeCheck::none;
  Instant size_checked_at_ = Instant::min();
  int size_checks_lost_ = 0;

  // While they are not.
  Instant trial_at_;
  Duration trial_spacing_{};
  bool small_trial_passed_ = false;
  protocol::Damper fallbacks_{fallback_damping};
};

}  // namespace plait::overlay
