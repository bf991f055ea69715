#include "overlay/transport/loss_detector.hpp"

#include "overlay/transport/varint.hpp"

namespace plait::overlay {
namespace {

/// Packet numbers are sent as 16 bits.
constexpr std::size_t most_remembered = 1U << 15;
/// Also how long a lost packet is remembered, in case it turns up.
constexpr Duration longest_reordering = 50ms;

}  // namespace

void LossDetector::add(const SentPacket& packet) {
  if (packets_.size() == most_remembered) pop_front();
  packets_.push_back({packet});
  answer_by_ = std::min(answer_by_, packet.answer_by);
  if (packet.answer_by != never) in_flight_ += packet.size;
}

std::optional<SentPacket> LossDetector::handle_ack(const Acknowledgement& ack, Instant now) {
  const std::uint64_t largest = expand_number(ack.largest, end());
  if (largest < first_ || largest >= end() || ack.runs.empty()) return std::nullopt;
  std::uint64_t top = largest + 1;
  for (std::size_t i = 0; i < ack.runs.size() && top > first_; ++i) {
    const std::uint64_t bottom = top - std::min<std::uint64_t>(ack.runs[i], top - first_);
    mark(bottom, std::exchange(top, bottom), i % 2 == 0 ? State::arrived : State::missing, now);
  }
  if (largest < answered_) return std::nullopt;

  const SentPacket& newest = packets_[largest - first_].packet;
  latest_round_trip_ = std::max(0ns, now - newest.at - ack.held);
  answered_ = largest + 1;
  answer_by_ = never;
  for (std::size_t i = answered_ - first_; i < packets_.size(); ++i) {
    if (packets_[i].packet.at >= answer_by_) break;
    answer_by_ = std::min(answer_by_, packets_[i].packet.answer_by);
  }
  return newest;
}

void LossDetector::mark(std::uint64_t first, std::uint64_t end, State state, Instant now) {
  for (std::uint64_t number = first; number < end; ++number) {
    Entry& entry = packets_[number - first_];
    if (entry.state >= state) continue;
    if (entry.settled && entry.state == State::missing) {
      const Duration late = now - entry.packet.at - latest_round_trip_;
      reordering_ = std::clamp(late, reordering_, std::min(2 * reordering_, longest_reordering));
    }
    entry.state = state;
    if (state == State::arrived) settle(entry, true);
  }
}

void LossDetector::settle(Entry& entry, bool arrived) {
  if (!std::exchange(entry.settled, true) && entry.packet.answer_by != never)
    in_flight_ -= entry.packet.size;
  fates_.push_back({entry.packet.cargo, arrived});
}

void LossDetector::advance(Instant now) {
  for (; unsettled_ < answered_; ++unsettled_) {
    Entry& entry = packets_[unsettled_ - first_];
    if (entry.settled) continue;
    if (now < next_deadline()) break;
    settle(entry, false);
  }
  while (first_ < unsettled_ &&
         (packets_.front().state == State::arrived ||
          now > packets_.front().packet.at + latest_round_trip_ + longest_reordering))
    pop_front();
}

void LossDetector::pop_front() {
  Entry& entry = packets_.front();
  if (!entry.settled) settle(entry, false);
  if (entry.state != State::unknown) meter_.add(entry.packet.at, entry.state == State::missing);
  if (entry.state == State::missing) reordering_ -= (reordering_ - 1ms) / 16;
  packets_.pop_front();
  ++first_;
  unsettled_ = std::max(unsettled_, first_);
  answered_ = std::max(answered_, first_);
}

void LossDetector::abandon() {
  unsettled_ = answered_ = first_ = end();
  packets_.clear();
  answer_by_ = never;
  in_flight_ = 0;
}

Instant LossDetector::next_deadline() const {
  return unsettled_ < answered_
             ? packets_[unsettled_ - first_].packet.at + latest_round_trip_ + reordering_
             : never;
}

}  // namespace plait::overlay
