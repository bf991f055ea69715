#include "wan/flow.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "lab/socket.hpp"

namespace plait::wan_bench {
namespace {

using Clock = std::chrono::steady_clock;

/// A fast publisher sends what fell due in this time together.
constexpr Duration shortest_sleep = 500us;
constexpr Duration longest_sleep = 5ms;
/// Messages published before the subscriber gets its turn.
constexpr int publish_batch = 2048;
/// What has not arrived after this much silence is lost.
constexpr Duration drain_timeout = 5s;

}  // namespace

std::string Tally::integrity() const {
  if (intact()) return "intact";
  return fmt::format("{} LOST, {} doubled or out of order{}{}", published - delivered, wrong,
                     failure.empty() ? "" : ": ", failure);
}

double Tally::share_on_time() const {
  return offered == 0 ? 0 : static_cast<double>(on_time) / static_cast<double>(offered);
}

Duration Tally::median_latency() const {
  if (samples.empty()) return 0s;
  std::vector<Sample> ranked = samples;
  const auto middle = ranked.begin() + std::ssize(ranked) / 2;
  std::ranges::nth_element(ranked, middle, {}, &Sample::latency);
  return middle->latency;
}

Flow::Flow(std::unique_ptr<Pipe> pipe, Offer offer, Duration budget, Instant start, Duration span)
    : pipe_(std::move(pipe)), offer_(offer), budget_(budget), start_(start), end_(start + span) {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    try {
      run(stop);
    } catch (const std::exception& error) {
      tally_.failure = error.what();
    }
  });
}

Tally Flow::finish() {
  thread_.join();
  const Duration interval = offer_.interval;
  tally_.offered = interval > 0s ? (end_ - start_ + interval - 1ns) / interval : tally_.published;
  return std::move(tally_);
}

void Flow::run(const std::stop_token& stop) {
  std::this_thread::sleep_until(start_);
  for (Instant next = start_; !stop.stop_requested();) {
    if (held_back_ || Clock::now() >= next) next = publish_due();
    pipe_->exchange([this](ByteView payload) { note(payload); });
    const Instant now = Clock::now();
    const bool given_up = now > std::max(end_, last_delivery_) + drain_timeout;
    if (next == never && (expected_ == tally_.published || given_up)) return;
    const Instant wake = std::clamp<Instant>(next, now, now + longest_sleep);
    std::vector<pollfd> sockets = pipe_->sockets();
    lab::poll_until(sockets, wake);
    tally_.stall = std::max<Duration>(tally_.stall, Clock::now() - wake);
  }
}

Instant Flow::publish_due() {
  const Instant now = Clock::now();
  if (now >= end_ && (held_back_ || offer_.interval == 0s)) return never;
  for (int count = 0; count < publish_batch; ++count) {
    const Instant due = start_ + offer_.interval * static_cast<Duration::rep>(tally_.published);
    if (due >= end_) return never;
    if (due > now) {
      held_back_ = false;
      return std::max<Instant>(due, now + shortest_sleep);
    }
    // A wait that the system imposed is part of the latency. This thread's own lateness is not.
    const Instant sent = held_back_ && offer_.interval > 0s ? due : now;
    payload_.clear();
    protocol::store(payload_, Stamp{tally_.published, sent - start_});
    while (payload_.size() < offer_.size) protocol::store(payload_, random_.next());
    payload_.resize(offer_.size);
    if (!pipe_->publish(payload_)) {
      held_back_ = true;
      return now + 2 * shortest_sleep;
    }
    ++tally_.published;
  }
  return now;
}

void Flow::note(ByteView payload) {
  // A probe that was still on its way.
  if (payload.size() < sizeof(Stamp)) return;
  const auto [number, sent] = protocol::load<Stamp>(payload);
  if (number < expected_ || number >= tally_.published || payload.size() != offer_.size) {
    ++tally_.wrong;
    return;
  }
  expected_ = number + 1;
  last_delivery_ = Clock::now();
  const Duration latency = last_delivery_ - start_ - sent;
  ++tally_.delivered;
  if (last_delivery_ <= end_) ++tally_.delivered_in_span;
  if (latency <= budget_) ++tally_.on_time;
  if (tally_.samples.size() < most_samples) tally_.samples.push_back({sent, latency});
}

}  // namespace plait::wan_bench
