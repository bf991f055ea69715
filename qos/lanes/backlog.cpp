#include "qos/lanes/backlog.hpp"

#include <utility>

#include "protocol/base/limits.hpp"

namespace plait::qos {
namespace {

/// Long enough that a late grant of credit does not look like the end of a burst.
constexpr Duration calm_time = 1s;
constexpr std::size_t tight_backlog = 256 * KiB;
constexpr std::size_t crowded_backlog = 32 * KiB;

}  // namespace

void Backlog::add(std::size_t bytes, Instant now) {
  advance(now);
  if (bytes_ == 0) {
    largest_ = 0;
    // Having its messages dropped is no sign of life.
    if (!stuck_) earn(options_->stuck_after);
  }
  largest_ = std::max(largest_, bytes);
  bytes_ += bytes;
  if (backed_up_ || bytes_ < affordable(capacity_)) return;
  backed_up_ = true;
  allowance_ = bytes_;
  calm_since_ = now;
}

void Backlog::take(std::size_t bytes, Instant now) {
  advance(now);
  bytes_ -= bytes;
  allowance_ -= std::min(allowance_, bytes / 2);
  const auto pace = static_cast<std::int64_t>(options_->minimum_pace);
  earn(pace == 0 || !backed_up_ ? options_->stuck_after
                                : Duration(1s) * static_cast<std::int64_t>(bytes) / pace);
}

void Backlog::discard(std::size_t bytes, Instant now) {
  advance(now);
  bytes_ -= bytes;
  allowance_ -= std::min(allowance_, bytes);
}

void Backlog::excuse(Instant now) {
  advance(now);
  earn(options_->stuck_after);
}

void Backlog::give_up() {
  time_left_ = -grace();
  stuck_ = true;
}

void Backlog::handle_arrival(Instant now) {
  advance(now);
  largest_ = 0;
}

void Backlog::set_spilling(bool on) {
  spilling_ = on;
  capacity_ = buffer_ + (on ? options_->spill : spilled_);
}

bool Backlog::wants_to_spill(std::size_t in_flight, std::size_t mark) const {
  return spilled_ < options_->spill &&
         resident() - std::min(resident(), in_flight) >= spill_limit(mark) / 2;
}

std::size_t Backlog::room_for_store(std::size_t in_flight, std::size_t mark) const {
  if (!spilling_ || !wants_to_spill(in_flight, mark)) return SIZE_MAX;
  const std::size_t limit = spill_limit(mark);
  const std::size_t waiting = resident() - in_flight;
  return 4 * waiting < 3 * limit ? SIZE_MAX : limit - std::min(limit, waiting);
}

void Backlog::earn(Duration time) {
  time_left_ = std::min(options_->stuck_after, std::max(0ns, time_left_) + time);
  if (!stuck_ || (time_left_ < options_->stuck_after && bytes_ >= window_)) return;
  stuck_ = false;
  allowance_ = bytes_;
}

void Backlog::advance(Instant now) {
  const Instant since = std::exchange(updated_, std::max(updated_, now));
  if (backed_up_) {
    if (!calm()) calm_since_ = updated_;
    backed_up_ = updated_ < calm_since_ + calm_time;
  }
  if (bytes_ == 0) return;
  time_left_ = std::max(-grace(), time_left_ - (updated_ - since));
  stuck_ = stuck_ || time_left_ == -grace();
}

std::size_t Backlog::affordable(std::size_t bytes) const {
  if (!memory_->tight()) return bytes;
  return std::min(bytes, memory_->crowded() ? crowded_backlog : tight_backlog);
}

std::size_t Backlog::spill_limit(std::size_t mark) const {
  return memory_->tight() ? affordable(SIZE_MAX) : 2 * mark;
}

std::size_t Backlog::room() const {
  if (!slows_publishers()) return SIZE_MAX;
  const std::size_t level = std::max(affordable(window_), allowance_);
  return std::min(affordable(window_), level - std::min(level, bytes_));
}

/// Progress shows only when a whole message has been taken, so a large one is given longer to
/// travel.
Duration Backlog::grace() const {
  return Duration(1s) * static_cast<std::int64_t>(largest_ / MiB);
}

Instant Backlog::next_deadline() const {
  if (!slows_publishers()) return never;
  return std::min(calm() ? calm_since_ + calm_time : never,
                  bytes_ > 0 ? updated_ + time_left_ + grace() : never);
}

}  // namespace plait::qos
