#include "overlay/transport/rate_controller.hpp"

#include <cmath>

namespace plait::overlay {
namespace {

using protocol::to_seconds;

// In bytes a second.
constexpr double first_rate = 500e3;
constexpr double narrow_first_rate = 100e3;
constexpr double greatest_hoped_rate = 12.5e6;
constexpr double least_rate = 2e3;
constexpr double greatest_rate = 100e9;

/// Long enough for a budgeted topic that is published to now and then.
constexpr Duration guard_time = 60s;
/// The rate of datagrams doubles in each such time, after the first, in which the link is not full.
constexpr Duration hope_time = 2s;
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
constexpr int strikes_to_compete = 4;
constexpr double lost_share = 0.6;

}  // namespace

RateController::RateController(protocol::Bandwidth ceiling, bool narrow)
    : ceiling_(ceiling.limited() ? static_cast<double>(ceiling.bits_per_second) / 8
                                 : greatest_rate),
      rate_(ceiling.limited() ? ceiling_
            : narrow          ? narrow_first_rate
                              : first_rate),
      hoped_rate_(greatest_hoped_rate) {
  if (narrow) guarded_until_ = never;
}

void RateController::guard(Duration slack, Instant now) {
  guarded_until_ = std::max(guarded_until_, now + guard_time);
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
    congested_since_ = never;
    rate_before_ = rate_;
  }
  pacing_ = pacing;
  if (pacing_) unpaced_from_.reset();
  deep_queue_ = deep_queue_ && !competition_.forgotten(now);
  if (now >= drained_at_) drain_factor_ = 1;
  if (full_at_ == Instant::min()) return;
  const double doublings = std::min((to_seconds(now - full_at_) / to_seconds(hope_time)) - 1, 20.0);
  hoped_rate_ = doublings > 0 ? std::min(rate_ * std::exp2(doublings), greatest_hoped_rate) : 0;
}

Duration RateController::wanted_target() const {
  return slack_ > 0s ? std::clamp<Duration>(slack_ / 5, 4ms, 25ms) : 25ms;
}

Duration RateController::target() const {
  constexpr std::size_t two_packets = 3000;
  return std::max(wanted_target(), std::chrono::round<Duration>(1s * two_packets / rate_));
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
  return std::max(0ns, least - base_delay_.value_or(0s));
}

double RateController::delivery(const Point& first) const {
  const Sample& last = points_.back().sample;
  // Packets that were held up and then came together prove little more than the rate of sending.
  const Duration took = std::max<Duration>(
      {last.arrived - first.sample.arrived, (last.sent - first.sample.sent) / 3, 1ms});
  return static_cast<double>(last.bytes - first.sample.bytes) / to_seconds(took);
}

const RateController::Point& RateController::queue_began() const {
  const auto idle = std::find_if(points_.rbegin(), points_.rend(), [&](const Point& point) {
    return point.delay < base_delay_.value_or(0s) + (target() / 8);
  });
  return idle == points_.rbegin() ? *idle : *idle.base();
}

void RateController::follow_unpaced(const Sample& sample, bool congested) {
  const Sample from = unpaced_from_.value_or(sample);
  const bool over = sample.sent >= from.sent + 1s;
  unpaced_from_ = over ? sample : from;
  if (!over) return;
  const double delivered =
      static_cast<double>(sample.bytes - from.bytes) / to_seconds(sample.sent - from.sent);
  if (congested) last_full_ = bandwidth_ = delivered;
  if (bandwidth_ > 0) bandwidth_ = std::max(bandwidth_, delivered);
  set_rate(congested ? delivered : std::max(delivered, rate_));
}

bool RateController::handle_sample(const Sample& sample, Duration round_trip, Instant now) {
  // One from the other carrier may have been overtaken.
  if (!points_.empty() && sample.sent < points_.back().sample.sent) return false;
  const Duration queue = record(sample, now);
  least_drained_ = std::min(least_drained_, queue);
  const Duration passed = now - std::exchange(sampled_at_, now);
  const Duration round = round_trip + 10ms;
  const bool limited = std::exchange(limited_, false);
  if (limited) backlog_at_ = limited_at_ = now;
  const bool busy = now < backlog_at_ + 2 * round;
  const std::uint64_t lost = lost_ - points_.front().lost;
  const double loss = static_cast<double>(lost) /
                      static_cast<double>(lost + arrived_ - points_.front().arrived + 1);
  const bool lossy = (busy || delivery(points_.front()) > rate_) && lost >= least_heavy_losses &&
                     loss > heavy_loss;
  const bool queued = queue > target();
  if (!pacing_) follow_unpaced(sample, queued && busy);
  if (!pacing_ && queued && busy) full_at_ = now;

  if (!queued && !lossy) {
    congested_since_ = never;
    if (limited && now >= drained_at_) grow(queue, round, passed);
    // Datagrams have shown that more gets through.
    if (const Point& first = points_.front();
        hoped_rate_ > rate_ && loss == 0 && sample.sent - first.sample.sent >= measuring_span)
      set_rate(std::max(delivery(first), rate_));
    return false;
  }
  congested_since_ = std::min(congested_since_, now);
  const Point& first = queued ? queue_began() : points_.front();
  const double delivered = delivery(first) * (lossy ? 1 - loss : 1);
  if (!busy && delivered < rate_ / 4) {
    // So little cannot have made the queue. If it stays, the path has become longer.
    if (now >= congested_since_ + 1s) base_delay_ = points_.back().delay;
    return false;
  }
  // What was sent before the last cut had its effect says nothing new.
  if (sample.arrived - first.sample.arrived < measuring_span * 2 / 3 ||
      first.sample.sent < drained_at_ || (!pacing_ && !lossy))
    return false;
  // While TCP takes nothing, it sends what it was given before, which the samples do not show.
  if (queued && limited_at_ < first.sample.sent && delivered < rate_ / 2) {
    set_rate(rate_ / 2);
    hoped_rate_ = 0;
    full_at_ = drained_at_ = now;
    return true;
  }
  // Without a queue the bottleneck may have been idle, and the delivery then says too little.
  back_off(queued ? delivered : std::max(delivered, loss_backoff * rate_), queue, round, now);
  return true;
}

/// The target grows as the rate falls. So a path that has become longer could hold the rate down
/// for good, at the point where the target equals its added delay, with no cut being in vain.
void RateController::look_for_longer_path() {
  const Duration least = std::exchange(least_drained_, Duration::max());
  if (target() > wanted_target() && std::chrono::abs(least - target()) < target() / 4)
    base_delay_ = base_delay_.value_or(0s) + least;
}

void RateController::back_off(double delivered, Duration queue, Duration round, Instant now) {
  look_for_longer_path();
  const bool in_vain = congested_since_ < drained_at_ || delivered < 0.97 * last_full_;
  strikes_ = in_vain && now < drained_at_ + 20 * (round + queue) ? strikes_ + 1 : 0;
  const bool remembered = !competition_.forgotten(now);
  if (strikes_ == 0 && !remembered) rate_before_ = std::min(rate_, delivered);
  // Had the other flow gone, the link would not be full at less than what competing got.
  const bool still_there = remembered && delivered < lost_share * rate_before_;
  least_queue_ = strikes_ <= 2 ? queue : std::min(least_queue_, queue);
  full_at_ = now;
  hoped_rate_ = 0;
  last_full_ = bandwidth_ = delivered;
  set_rate(resume_share * delivered);
  const Duration drain_time = std::max(measuring_span, 2 * queue);
  drain_factor_ = 1 - (to_seconds(queue) / to_seconds(drain_time));
  drained_at_ = now + drain_time;
  if (!pacing_ || (strikes_ < strikes_to_compete && !still_there)) return;
  deep_queue_ = deep_queue_ || queue > 2 * (round - queue);
  strikes_ = 0;
  competition_.trip(now);
  // A longer path cannot be taken for such a queue, so the next trial can wait.
  if (deep_queue_) competition_.trip(now);
  last_full_ = bandwidth_ = rate_ = std::max(rate_, rate_before_);
  // Or else the path has become longer. If not, the base falls again when the queue does.
  base_delay_ = base_delay_.value_or(0s) + least_queue_;
}

void RateController::grow(Duration queue, Duration round, Duration passed) {
  // A round passes before an excess shows, and what builds up meanwhile has to fit the slack.
  double growth = std::clamp(to_seconds(target()) / to_seconds(round), 0.22, 0.7);
  if (last_full_ > 0) {
    const double beyond = queue < target() / 4 ? (rate_ / last_full_) - plateau : 0;
    growth = std::min(growth, least_growth + std::max(0.0, beyond));
  }
  const double headroom = 1 - (to_seconds(queue) / to_seconds(target()) * 0.9);
  const double part = std::min(1.0, to_seconds(passed) / to_seconds(round));
  set_rate(rate_ * (1 + (growth * headroom * part)));
  if (bandwidth_ > 0)
    bandwidth_ = std::max(bandwidth_, std::min(rate_, delivery(points_.front())) * resume_share);
}

void RateController::set_rate(double rate) {
  rate_ = std::min(std::max(rate, least_rate), ceiling_);
}

void RateController::handle_outage() {
  points_.clear();
  congested_since_ = never;
}

protocol::Bandwidth RateController::rate() const {
  return {static_cast<std::uint64_t>(8 * rate_ * drain_factor_)};
}

protocol::Bandwidth RateController::datagram_rate() const {
  return std::max(rate(), {static_cast<std::uint64_t>(8 * std::min(hoped_rate_, ceiling_))});
}

protocol::Bandwidth RateController::bandwidth() const {
  return {static_cast<std::uint64_t>(8 * bandwidth_)};
}

}  // namespace plait::overlay
