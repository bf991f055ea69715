#include "overlay/transport/ack_tracker.hpp"

#include <utility>

#include "overlay/transport/varint.hpp"

namespace plait::overlay {
namespace {

constexpr std::size_t most_unanswered = 16;
/// Acknowledgements are lost too, so each hole is told this often.
constexpr int tellings = 6;
constexpr Duration longest_overtaking = 1min;

}  // namespace

void AckTracker::add(const Packet& packet, Instant arrived, bool stalled) {
  const std::uint64_t expected = ranges_.empty() ? 0 : ranges_.back().end;
  std::uint64_t number = expand_number(packet.number, expected);
  // In a long silence the sender may have gone more than half way round its numbers.
  if (number < expected && arrived > largest_arrived_ + longest_overtaking) number += 1U << 16;
  if (!insert(number)) return;
  if (number >= expected) largest_arrived_ = arrived;
  fresh_ = true;
  stalled_ = stalled_ || stalled;
  if (!packet.answer_within) return;
  const bool pressing = number > expected || ++unanswered_ >= most_unanswered;
  due_ = std::min(due_, arrived + (pressing ? 0s : *packet.answer_within));
}

bool AckTracker::insert(std::uint64_t number) {
  const auto after = std::ranges::lower_bound(ranges_, number, {}, &Range::end);
  if (after != ranges_.end() && after->end == number) {
    const auto next = std::next(after);
    if (++after->end == (next != ranges_.end() ? next->first : 0)) {
      next->first = after->first;
      ranges_.erase(after);
    }
  } else if (after != ranges_.end() && after->first <= number + 1) {
    if (after->first <= number) return false;
    after->first = number;
  } else {
    ranges_.insert(after, {number, number + 1});
    if (2 * ranges_.size() > Acknowledgement::max_runs + 1) ranges_.pop_front();
  }
  return true;
}

Acknowledgement AckTracker::take(Instant epoch, Instant now) {
  Acknowledgement ack{.largest = static_cast<std::uint16_t>(ranges_.back().end - 1),
                      .arrived = std::chrono::floor<Stamp>(largest_arrived_ - epoch),
                      .held = now - largest_arrived_,
                      .stalled = std::exchange(stalled_, false)};
  // The sender has forgotten anything that lies further back than this.
  const auto add_run = [&](std::uint64_t run) {
    ack.runs.push_back(static_cast<std::uint32_t>(std::min<std::uint64_t>(run, 1U << 15)));
  };
  for (auto range = ranges_.rbegin(); range != ranges_.rend(); ++range) {
    if (range != ranges_.rbegin()) {
      add_run(std::prev(range)->first - range->end);
      ++range->told;
    }
    add_run(range->end - range->first);
  }
  while (ranges_.size() > 1 && ranges_.front().told >= tellings) ranges_.pop_front();
  due_ = never;
  unanswered_ = 0;
  fresh_ = false;
  taken_at_ = now;
  return ack;
}

}  // namespace plait::overlay
