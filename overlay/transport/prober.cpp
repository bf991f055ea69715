#include "overlay/transport/prober.hpp"

namespace plait::overlay {
namespace {

constexpr int first_burst = 8;
constexpr int recheck_burst = 4;
constexpr Duration close_spacing = 10ms;
/// While messages go by a stream that is not paced.
constexpr Duration bulk_spacing = 200ms;
constexpr std::size_t bulk_per_close_probe = 4 * KiB;
/// Keeps an unused stream's place in NATs and firewalls.
constexpr Duration keep_alive_interval = 30s;
/// NATs forget a flow of datagrams after 30 s, and a stream after 5 minutes at the earliest.
constexpr Duration metered_datagram_interval = 25s;
constexpr Duration metered_stream_interval = 45s;
constexpr Duration metered_keep_alive_interval = 4min;
/// On a metered link, less than this is no reason to look for a queue.
constexpr std::size_t metered_bulk = 16 * KiB;

/// Longer than a busy host's stalls and a network's spells of loss. A second path bridges it.
constexpr Duration patience = 250ms;
constexpr protocol::BackOff retries{25ms, 200ms};
constexpr int stream_answers_to_fall_back = 3;
constexpr int size_checks_to_fall_back = 6;
constexpr Duration size_check_spacing = 1s;
constexpr Duration longest_trial_spacing = 5s;

/// What queued up in the kernel during a stall is read in the turn that notices it, or in the next.
/// A count of turns holds on a busy machine too, where a span of time would not.
constexpr int stall_shadow_turns = 2;

}  // namespace

Prober::Prober(const LinkTerms& terms, Instant now)
    : down_after_(terms.down_after),
      metered_(terms.metered),
      // Probes are about 100 bytes with their headers, and may take a twentieth of a narrow link.
      burst_spacing_(std::clamp(terms.ceiling.time_for(2000), close_spacing, bulk_spacing)),
      last_asked_(now),
      burst_(first_burst),
      last_probe_(now - burst_spacing_),
      stream_asked_(now),
      trial_at_(terms.datagrams ? now : never) {}

void Prober::handle_sent(Carrier carrier, const SentPacket& packet) {
  sent(carrier).add(packet);
  if (packet.answer_by == never) return;
  if (carrier == Carrier::stream) stream_asked_ = packet.at;
  if (carrier != carrier_) return;
  last_asked_ = packet.at;
  if (metered_ || packet.answer_by <= packet.at + bulk_spacing) bulk_since_asked_ = 0;
}

std::optional<SentPacket> Prober::handle_ack(Carrier carrier, const Acknowledgement& ack,
                                             Instant arrived, Instant now) {
  const std::optional<SentPacket> answered = sent(carrier).handle_ack(ack, arrived);
  if (!answered) return std::nullopt;
  const Duration sample = std::max(0ns, arrived - answered->at - ack.held);
  const bool tainted = ack.stalled || (in_stall() && answered->at < stalled_at_);
  if (!tainted || !round_trip_.known())
    peer_clock_.add(ack.arrived + std::chrono::floor<Stamp>(ack.held), sample, arrived);
  if (carrier != carrier_) {
    if (carrier == Carrier::datagram) handle_trial(*answered, now);
    if (carrier == Carrier::stream && answered->at >= silent_since_) ++stream_answers_;
    return std::nullopt;
  }
  if (suspect_) excused_ = tainted;
  if ((!tainted || !round_trip_.known()) && round_trip_.add(sample))
    burst_ = std::max(burst_, recheck_burst);
  stream_answers_ = 0;
  return answered;
}

void Prober::handle_trial(const SentPacket& answered, Instant now) {
  if (answered.cargo.padded) {
    carrier_ = Carrier::datagram;
    sent(Carrier::datagram).abandon();
    silent_since_ = trial_at_ = never;
    // A loss has held up the stream's answers, and they no longer count.
    if (!round_trip_.known()) burst_ = first_burst;
    stream_answers_ = 0;
  } else if (!std::exchange(small_trial_passed_, true)) {
    trial_at_ = now;
  }
}

void Prober::handle_datagram(Instant now) {
  // The first for a while shows that the way may have opened.
  if (trial_at_ != never && now > datagram_heard_ + 2 * longest_trial_spacing) {
    trial_at_ = std::max(now, fallbacks_.until());
    trial_spacing_ = 0s;
  }
  datagram_heard_ = now;
}

void Prober::handle_stall(Instant now) {
  stalled_at_ = now;
  shadow_turns_ = stall_shadow_turns;
}

void Prober::watch(const Urgency& urgency, Instant now) {
  if (urgency.duty != wire::Duty::exposed || urgency.slack == 0s) return;
  if (now < exposed_until_ && urgency.slack > exposed_slack_) return;
  exposed_slack_ = urgency.slack;
  exposed_until_ = now + 2s;
  exposed_ = true;
}

void Prober::handle_bulk(std::size_t bytes, bool paced) {
  bulk_since_asked_ += bytes;
  paced_ = paced;
}

void Prober::handle_stream_totals(std::uint64_t sent, std::uint64_t received, Instant now) {
  const bool wrote = sent != stream_totals_[0];
  const bool read = received != stream_totals_[1];
  if (wrote != read) one_sided_since_ = std::min(one_sided_since_, now);
  if (wrote != read && stream_asked_ <= one_sided_since_) return;
  stream_totals_ = {sent, received};
  one_sided_since_ = never;
}

void Prober::check_size(Instant now) {
  if (carrier_ != Carrier::datagram || size_check_ != SizeCheck::none ||
      now < size_checked_at_ + size_check_spacing)
    return;
  size_check_ = SizeCheck::due;
  size_checked_at_ = now;
}

void Prober::handle_size_check(bool arrived) {
  if (size_check_ == SizeCheck::none) return;
  size_checks_lost_ = arrived ? 0 : size_checks_lost_ + 1;
  size_check_ = arrived ? SizeCheck::none : SizeCheck::due;
}

void Prober::fall_back(Instant now) {
  size_check_ = SizeCheck::none;
  size_checks_lost_ = 0;
  carrier_ = Carrier::stream;
  sent(Carrier::datagram).abandon();
  fallbacks_.trip(now);
  trial_at_ = fallbacks_.until();
  trial_spacing_ = 0s;
  small_trial_passed_ = false;
  silent_since_ = never;
}

void Prober::advance(Instant now) {
  shadow_turns_ = std::max(0, shadow_turns_ - 1);
  exposed_ = now < exposed_until_;
  for (LossDetector& each : sent_) each.advance(now);
  if (carrier_ == Carrier::datagram && (stream_answers_ >= stream_answers_to_fall_back ||
                                        size_checks_lost_ >= size_checks_to_fall_back))
    fall_back(now);
  if (now < overdue_at()) {
    silent_since_ = never;
    retry_spacing_ = 0s;
  } else if (silent_since_ == never) {
    silent_since_ = now;
  }
  const bool suspect = now >= suspect_at();
  if (suspect && !suspect_) excused_ = false;
  suspect_ = suspect;
}

Instant Prober::overdue_at() const {
  const Instant answer_by = sent(carrier_).answer_by();
  if (!round_trip_.known() || answer_by == never) return never;
  const Duration expected = round_trip_.estimate();
  const Duration margin = std::max<Duration>({4 * round_trip_.deviation(), expected / 10, 8ms});
  return (suspect_ ? answer_by : std::max(answer_by, stalled_at_)) + expected + margin;
}

Instant Prober::suspect_at() const {
  if (silent_since_ == never) return never;
  if (suspect_) return silent_since_;
  if (!exposed_) return silent_since_ + round_trip_.estimate() + patience;
  // Where packets are lost, one missing answer means nothing.
  const bool lossy = sent(carrier_).meter().proven_loss() > 0;
  return silent_since_ + (lossy ? std::min(exposed_slack_, patience) : 0s);
}

Duration Prober::idle_interval() const {
  if (!metered_) return idle_wait();
  return carrier_ == Carrier::stream ? metered_stream_interval : metered_datagram_interval;
}

Duration Prober::idle_wait() const {
  // The stream repairs its own losses, so it can come closer to `down_after`.
  return std::min(down_after_ / (carrier_ == Carrier::stream ? 2 : 4), Packet::longest_wait);
}

Duration Prober::least_spacing() const {
  return std::max(burst_spacing_, round_trip_.estimate() / 8);
}

Instant Prober::urgent_probe_at() const {
  if (silent_since_ != never) return std::max(silent_since_, last_probe_ + retry_spacing_);
  Instant at = burst_ > 0 ? last_probe_ + least_spacing() : never;
  if (exposed_ && 2 * exposed_slack_ < idle_wait())
    at = std::min(at, last_asked_ + std::max(2 * exposed_slack_, least_spacing()));
  if (paced_ && bulk_since_asked_ >= bulk_per_close_probe)
    at = std::min(at, last_asked_ + burst_spacing_);
  return bulk_since_asked_ > (metered_ ? metered_bulk : 0)
             ? std::min(at, last_probe_ + bulk_spacing)
             : at;
}

Instant Prober::stream_probe_at() const {
  // One lost datagram is no reason to ask, so this waits for the second retry.
  if (silent_since_ != never)
    return std::max(silent_since_, stream_asked_) + std::max(retry_spacing_, retries.first);
  return std::min(
      stream_asked_ + (metered_ ? metered_keep_alive_interval : keep_alive_interval),
      one_sided_since_ == never || stream_asked_ > one_sided_since_
          ? never
          : one_sided_since_ + (metered_ ? metered_keep_alive_interval / 2 : idle_interval()));
}

std::optional<Prober::Probe> Prober::take_probe(Carrier carrier, Instant now) {
  if (carrier == carrier_) {
    if (size_check_ == SizeCheck::due) {
      size_check_ = SizeCheck::sent;
      return Probe{.padded = true};
    }
    if (now < urgent_probe_at()) {
      if (now < last_asked_ + idle_interval()) return std::nullopt;
      return Probe{.answer_within = idle_wait()};
    }
    const bool retry = silent_since_ != never;
    if (retry)
      retry_spacing_ = std::max(retries.after(suspect_ ? retry_spacing_ : 0s), least_spacing());
    burst_ = std::max(0, burst_ - 1);
    last_probe_ = now;
    return Probe{.retry = retry};
  }
  if (carrier == Carrier::stream)
    return now >= stream_probe_at() ? std::optional(Probe{}) : std::nullopt;
  if (now < trial_at_) return std::nullopt;
  trial_spacing_ = std::clamp(trial_spacing_ * 4 / 3, 2 * burst_spacing_,
                              metered_ ? metered_keep_alive_interval : longest_trial_spacing);
  trial_at_ = now + trial_spacing_;
  return Probe{.padded = small_trial_passed_};
}

std::optional<Duration> Prober::early_ask(Carrier carrier, Instant now) const {
  const bool soon = carrier == carrier_ && now >= last_asked_ + idle_interval() / 2;
  return soon ? std::optional(idle_wait()) : std::nullopt;
}

Instant Prober::next_deadline() const {
  if (size_check_ == SizeCheck::due) return last_asked_;
  return std::min({last_asked_ + idle_interval(), urgent_probe_at(),
                   carrier_ == Carrier::stream ? trial_at_ : stream_probe_at(),
                   sent(carrier_).next_deadline(), silent_since_ == never ? overdue_at() : never,
                   suspect_ ? never : suspect_at()});
}

Instant Prober::unheard_since(Instant stream_heard) const {
  const Instant heard = std::max(stream_heard, datagram_heard_);
  const Instant asked = sent(Carrier::stream).answer_by();
  const Instant unanswered = std::max(stream_heard, asked);
  if (!metered_) return std::min(heard, unanswered);
  const Instant due = std::min(sent(carrier_).answer_by(), last_asked_ + idle_interval());
  return std::min(std::max(heard, due), unanswered);
}

Duration Prober::latency(Instant now) const {
  const Instant asked = std::min(now, sent(carrier_).answer_by());
  return std::max(round_trip_.estimate(), suspect_ ? now - asked : 0ns) / 2;
}

}  // namespace plait::overlay
