#include "overlay/transport/rate_controller.hpp"

#include <cmath>

namespace plait::overlay {
namespace {

using protocol::to_seconds;

// In bytes a second.
constexpr double first_rate = 500e3;
constexpr double least_rate = 2e3;
constexpr double greatest_rate = 100e9;

/// Long enough for a budgeted topic that is published to now and then.
constexpr Duration guard_time = 60s;
constexpr Duration measuring_span = 50ms;
/// The queue is the least delay of the samples in this time, which filters out jitter.
constexpr Duration filter_span = 12ms;
/// The share of the bandwidth at which it resumes.
constexpr double resume_share = 0.95;
/// Until the rate is this many times the last bandwidth, it grows by only so much in a round.
constexpr double plateau = 1.08;
constexpr double least_growth = 0.02;
constexpr double heavy_loss = 0.1;
/// As in CUBIC (RFC 9438).
constexpr double loss_backoff = 0.7;
constexpr std::uint64_t least_heavy_losses = 8;
constexpr int strikes_to_compete = 5;

}  // namespace

RateController::RateController(protocol::Bandwidth ceiling)
    : ceiling_(ceiling.limited() ? static_cast<double>(ceiling.bits_per_second) / 8
                                 : greatest_rate),
      rate_(ceiling.limited() ? ceiling_ : first_rate) {}

void RateController::guard(Duration slack, Instant now) {
  guarded_until_ = now + guard_time;
  if (slack == 0s || (slack > slack_ && now < slack_until_)) return;
  slack_ = slack;
  slack_until_ = now + guard_time;
}

void RateController::advance(Instant now) {
  const bool pacing = now < guarded_until_ && !competition_.holds(now);
  // TCP may have kept the queue full for so long that it passes for the path's own delay.
  if (pacing && !pacing_ && now < backlog_at_ + 1s) {
    drain_factor_ = 0.5;
    drained_at_ = now + 4 * measuring_span;
  }
  pacing_ = pacing;
  if (now >= drained_at_) drain_factor_ = 1;
}

Duration RateController::target() const {
  constexpr std::size_t two_packets = 3000;
  const Duration wanted = slack_ > 0s ? std::clamp<Duration>(slack_ / 5, 4ms, 25ms) : 25ms;
  return std::max(wanted, std::chrono::round<Duration>(1s * two_packets / rate_));
}

Duration RateController::record(const Sample& sample, Instant now) {
  const Duration delay = sample.arrived - sample.sent.time_since_epoch();
  // The two clocks may drift apart by this much.
  base_delay_ = base_delay_ ? std::min(delay, *base_delay_ + (now - sampled_at_) / 5000) : delay;
  // On a fast link, one point a millisecond is plenty.
  if (points_.size() > 2 && sample.sent - points_[points_.size() - 2].sample.sent < 1ms)
    points_.pop_back();
  points_.push_back({sample, delay, arrived_, lost_});
  while (points_.size() > 3 && sample.sent - points_[1].sample.sent >= measuring_span)
    points_.pop_front();

  Duration least = delay;
  for (auto point = std::next(points_.rbegin()); point != points_.rend(); ++point) {
    least = std::min(least, point->delay);
    if (sample.sent - point->sample.sent >= filter_span) break;
  }
  return std::max(0ns, least - *base_delay_);
}

double RateController::delivery() const {
  const Sample& first = points_.front().sample;
  const Sample& last = points_.back().sample;
  // Packets that were held up and then came together prove no more than the rate of sending.
  const Duration took =
      std::max<Duration>({last.arrived - first.arrived, (last.sent - first.sent) / 3, 1ms});
  return static_cast<double>(last.bytes - first.bytes) / to_seconds(took);
}

bool RateController::handle_sample(const Sample& sample, Duration round_trip, Instant now) {
  const Duration queue = record(sample, now);
  const Duration passed = now - std::exchange(sampled_at_, now);
  const Duration round = round_trip + 10ms;
  const bool limited = std::exchange(limited_, false);
  if (limited) backlog_at_ = now;
  const Point& first = points_.front();
  const bool measured = sample.sent - first.sample.sent >= measuring_span;
  const std::uint64_t lost = lost_ - first.lost;
  const double loss =
      static_cast<double>(lost) / static_cast<double>(lost + arrived_ - first.arrived + 1);
  const bool busy = now < backlog_at_ + 2 * round;
  const bool lossy = busy && lost >= least_heavy_losses && loss > heavy_loss;
  // Without a queue the bottleneck may have been idle, and the delivery then says too little.
  const double delivered = std::max(delivery() * (lossy ? 1 - loss : 1),
                                    lossy && queue <= target() ? loss_backoff * rate_ : 0);

  if (queue <= target() && !lossy) {
    congested_since_ = never;
    if (measured && bandwidth_ > 0 && !pacing_)
      bandwidth_ = std::max(bandwidth_, delivered * resume_share);
    if (measured && !pacing_) rate_ = std::clamp(delivered, rate_, ceiling_);
    if (limited && now >= drained_at_) grow(queue, round, passed);
    return false;
  }
  congested_since_ = std::min(congested_since_, now);
  if (!busy && delivered < rate_ / 4) {
    // So little cannot have made the queue. If it stays, the path has become longer.
    if (now >= congested_since_ + 1s) *base_delay_ += queue;
    return false;
  }
  // What was sent before the last cut had its effect says nothing new.
  if (!measured || first.sample.sent < drained_at_) return false;
  if (!pacing_ && !lossy) {
    bandwidth_ += (delivered - bandwidth_) / (bandwidth_ > 0 ? 4 : 1);
    last_full_ = rate_ = std::clamp(bandwidth_, least_rate, ceiling_);
    return false;
  }
  back_off(delivered, queue, round, now);
  return true;
}

void RateController::back_off(double delivered, Duration queue, Duration round, Instant now) {
  const bool in_vain = congested_since_ < drained_at_ || delivered < 0.97 * last_full_;
  strikes_ = in_vain && now < drained_at_ + 20 * (round + queue) ? strikes_ + 1 : 0;
  if (strikes_ == 0) rate_before_ = std::min(rate_, delivered);
  last_full_ = bandwidth_ = delivered;
  rate_ = std::clamp(resume_share * delivered, least_rate, ceiling_);
  const Duration drain_time = std::max(measuring_span, 2 * queue);
  drain_factor_ = 1 - (to_seconds(queue) / to_seconds(drain_time));
  drained_at_ = now + drain_time;
  if (strikes_ < strikes_to_compete || queue <= target()) return;
  strikes_ = 0;
  competition_.trip(now);
  last_full_ = bandwidth_ = rate_ = std::max(rate_, rate_before_);
  // Or else the path has become longer. If not, the base falls again when the queue does.
  *base_delay_ += queue;
}

void RateController::grow(Duration queue, Duration round,
                          Duration passed) {  // A round passes before an excess shows, and what
                                              // builds up meanwhile has to fit the slack.
  double growth = std::clamp(to_seconds(target()) / to_seconds(round), 0.22, 0.7);
  if (last_full_ > 0) {
    const double beyond = queue < target() / 4 ? (rate_ / last_full_) - plateau : 0;
    growth = std::min(growth, least_growth + std::max(0.0, beyond));
  }
  const double headroom = 1 - (to_seconds(queue) / to_seconds(target()) * 0.9);
  const double part = std::min(1.0, to_seconds(passed) / to_seconds(round));
  rate_ = std::min(rate_ * (1 + (growth * headroom * part)), ceiling_);
  if (bandwidth_ > 0) bandwidth_ = std::max(bandwidth_, std::min(rate_, delivery()) * resume_share);
}

void RateController::handle_outage() {
  points_.clear();
  congested_since_ = never;
}

protocol::Bandwidth RateController::rate() const {
  return {static_cast<std::uint64_t>(8 * rate_ * drain_factor_)};
}

protocol::Bandwidth RateController::bandwidth() const {
  return {static_cast<std::uint64_t>(8 * bandwidth_)};
}

}  // namespace plait::overlay
